//! Constant propagation, offered one value and one branch at a time.

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::Inst;
use crate::opt::ccp;

pub struct PropagateConstants;

impl Pass for PropagateConstants {
    type Choice = ccp::Folding;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ccp::Folding)> {
        ccp::sites(facts)
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, folding: &ccp::Folding) {
        ccp::rewrite(editor, site, folding);
    }
}
