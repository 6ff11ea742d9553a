//! What a pass is, and how the driver holds one without knowing its types.

use std::hash::{BuildHasher, Hash};

use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Inst, InstId};

/// A family of edits. An edit is an instruction, its site, and a choice of what to do there.
/// Any subset of the edits found in a module, applied in order, must give a valid module.
pub trait Pass: Sync {
    type Choice: Hash + Send + Sync + 'static;

    /// The edits, in the order in which to try them.
    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Self::Choice)>;

    fn apply(&self, editor: &mut Editor, site: &Inst, choice: &Self::Choice);
}

/// The name of an edit. It stays the same while other edits change the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EditId(InstId, u64);

impl EditId {
    pub fn site(self) -> InstId {
        self.0
    }
}

/// A [`Pass`], whatever its choices are.
pub trait AnyPass: Sync {
    /// The edits whose site is allowed.
    fn edits(&'static self, facts: &Facts, is_allowed: &dyn Fn(&Inst) -> bool) -> Box<dyn Edits>;
}

/// The edits that a pass found in one module.
pub trait Edits: Send + Sync {
    fn ids(&self) -> Vec<EditId>;

    /// Applies the wanted edits. The editor must be over the module in which they were found.
    fn apply(&self, editor: &mut Editor, is_wanted: &dyn Fn(EditId) -> bool);
}

struct Found<P: Pass + 'static> {
    pass: &'static P,
    edits: Vec<(EditId, P::Choice)>,
}

impl<P: Pass + 'static> AnyPass for P {
    fn edits(&'static self, facts: &Facts, is_allowed: &dyn Fn(&Inst) -> bool) -> Box<dyn Edits> {
        let found = self
            .find(facts)
            .into_iter()
            .filter(|(site, _)| is_allowed(site));
        let edits = found.map(|(site, choice)| {
            (
                EditId(site.name(), rustc_hash::FxBuildHasher.hash_one(&choice)),
                choice,
            )
        });
        Box::new(Found {
            pass: self,
            edits: edits.collect(),
        })
    }
}

impl<P: Pass> Edits for Found<P> {
    fn ids(&self) -> Vec<EditId> {
        self.edits.iter().map(|&(id, _)| id).collect()
    }

    fn apply(&self, editor: &mut Editor, is_wanted: &dyn Fn(EditId) -> bool) {
        let facts = editor.facts;
        for (EditId(site, _), choice) in self.edits.iter().filter(|(id, _)| is_wanted(*id)) {
            self.pass.apply(
                editor,
                facts
                    .inst(*site)
                    .expect("the edit was found in this module"),
                choice,
            );
        }
    }
}

/// A pass that deletes each of the instructions that its function lists.
pub struct Delete(pub fn(&Facts) -> Vec<&Inst>);

impl Pass for Delete {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        self.0(facts).into_iter().map(|site| (site, ())).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        editor.delete(site);
    }
}

/// A pass from a function that lists sites and one that rewrites a site.
pub struct Rewrite(pub fn(&Facts) -> Vec<&Inst>, pub fn(&mut Editor, &Inst));

impl Pass for Rewrite {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        self.0(facts).into_iter().map(|site| (site, ())).collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (): &()) {
        self.1(editor, site);
    }
}
