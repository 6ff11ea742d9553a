//! A row of the table: a pass, and what the search must know about it.

use spirv::Op;

use super::parts::Work;
use super::pass::{AnyPass, Delete, EditId, Edits};
use crate::analysis::{Facts, Function};
use crate::edit::{Cascade, Editor};
use crate::ir::{Inst, MAX_BYTES, Module};

/// When a pass runs. A phase waits until those before it gain nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Large cuts, from the top.
    Coarse,
    /// Cuts in what those have left.
    Fine,
    /// Edits that seldom help, or gain a few bytes.
    Polish,
    /// Edits that move code or change its types, in a module that the others have finished with.
    Rearrange,
    /// Once, when nothing else helps.
    Last,
}

/// What `--keep-defined` does with a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safety {
    /// It leaves defined behaviour as it is.
    Safe,
    /// Each candidate is compared with the module that it was made from.
    Checked,
    /// It does harm that the comparison does not see, and is left out.
    Unsafe,
}

/// When a reduction uses a pass without being asked to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Always,
    /// With `--keep-defined`. Crashes seldom depend on a value, so they are spared its runs.
    KeepingDefined,
    /// With that, and also under the interpreter's guidance.
    ForWrongResults,
    Never,
}

pub struct Row {
    pub name: &'static str,
    pub about: &'static str,
    pub phase: Phase,
    /// Whether an edit only takes away, and puts nothing of use in its place.
    pub only_removes: bool,
    /// Whether an edit that makes the module larger is worth a transaction.
    pub may_grow: bool,
    pub usage: Usage,
    /// Whether it takes strings away. Under `--scrub` it goes first, whichever passes are chosen.
    pub scrubs: bool,
    /// The growing passes that this one can make possible.
    pub prepares: &'static [&'static str],
    pub safety: Safety,
    /// Whether an edit changes no function but its site's.
    is_local: bool,
    repeats: bool,
    cascade: Cascade,
    pub work: Work,
}

impl Row {
    pub fn edits_modules(&self) -> bool {
        matches!(self.work, Work::Modules(_))
    }

    /// In one module. The passes over other parts of a case have none.
    pub fn edits(&self, facts: &Facts, only_in: Option<&Function>) -> Box<dyn Edits> {
        let pass = match self.work {
            Work::Modules(pass) => pass,
            _ => &Delete(|_| Vec::new()),
        };
        let is_left_out = facts.rules.keep_defined && self.safety == Safety::Unsafe;
        // An entry point's function is in the interface for its signature, and its code may change.
        let is_pinned = |site: &Inst| {
            facts.rules.keep_interface && site.op() != Op::Function && facts.is_in_interface(site)
        };
        pass.edits(facts, &|site| {
            let is_inside = |only: &Function| {
                self.is_local
                    && facts
                        .function_of(site)
                        .is_some_and(|function| function.id == only.id)
            };
            !is_left_out && !is_pinned(site) && only_in.is_none_or(is_inside)
        })
    }

    /// The module with the wanted ones of this pass's edits applied.
    pub fn apply(
        &self,
        facts: &Facts,
        only_in: Option<&Function>,
        edits: &dyn Edits,
        is_wanted: &dyn Fn(EditId) -> bool,
    ) -> Module {
        let mut editor = Editor::new(facts);
        edits.apply(&mut editor, is_wanted);
        editor.finish(self.cascade, only_in)
    }

    /// The module with every edit of this pass applied. A rewrite that uncovers more sites of its
    /// own is repeated, for as long as the module is far from the size limit.
    pub fn apply_all(&self, facts: &Facts) -> Module {
        let once = |facts: &Facts| self.apply(facts, None, &*self.edits(facts, None), &|_| true);
        let mut module = once(facts);
        while self.repeats && module.size() < MAX_BYTES / 4 {
            let facts = Facts::new(module, facts.rules);
            module = once(&facts);
            if module.to_bytes() == facts.module().to_bytes() {
                break;
            }
        }
        module
    }

    /// A rewrite that keeps the meaning, and may grow the module.
    pub(super) const fn rewriting(self) -> Self {
        self.growing().safe()
    }

    pub(super) const fn growing(mut self) -> Self {
        self.may_grow = true;
        self.cascade = Cascade::Internal;
        self
    }

    pub(super) const fn safe(mut self) -> Self {
        self.safety = Safety::Safe;
        self
    }

    pub(super) const fn not_safe(mut self) -> Self {
        self.safety = Safety::Unsafe;
        self
    }

    /// A pass whose edits reach beyond the function that holds their site.
    pub(super) const fn module_wide(mut self) -> Self {
        self.is_local = false;
        self
    }

    pub(super) const fn used(mut self, usage: Usage) -> Self {
        self.usage = usage;
        self
    }

    pub(super) const fn scrubbing(mut self) -> Self {
        self.scrubs = true;
        self
    }

    pub(super) const fn repeating(mut self) -> Self {
        self.repeats = true;
        self
    }

    pub(super) const fn preparing(mut self, passes: &'static [&'static str]) -> Self {
        self.prepares = passes;
        self
    }

    pub(super) const fn removing(mut self) -> Self {
        self.only_removes = true;
        self
    }

    pub(super) const fn cascading(mut self, cascade: Cascade) -> Self {
        self.cascade = cascade;
        self
    }
}

pub(super) const fn row(
    phase: Phase,
    name: &'static str,
    pass: &'static dyn AnyPass,
    about: &'static str,
) -> Row {
    row_for(phase, name, Work::Modules(pass), about)
}

pub(super) const fn row_for(
    phase: Phase,
    name: &'static str,
    work: Work,
    about: &'static str,
) -> Row {
    Row {
        name,
        about,
        phase,
        only_removes: false,
        may_grow: false,
        usage: Usage::Always,
        scrubs: false,
        prepares: &[],
        safety: Safety::Checked,
        is_local: true,
        repeats: false,
        cascade: Cascade::All,
        work,
    }
}
