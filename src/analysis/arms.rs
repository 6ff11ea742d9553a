//! Which arms of a branch structured control flow can do without.

use super::{BlockId, Cfg, Facts};

impl Facts {
    /// Whether a conditional branch or a switch can be made to take `arm` always, and does not yet.
    pub fn can_keep_only(&self, cfg: &Cfg, id: BlockId, arm: BlockId) -> bool {
        let (block, constructs) = (&cfg[id], cfg.constructs());
        let closes_loop = |to: BlockId| cfg[to].is_loop_header() && constructs.is_back_edge(id, to);
        let mut first_two = block.successors.iter().take(2);
        let loses_back_edge = first_two.any(|&other| other != arm && closes_loop(other));
        let condition = block.terminator.condition();
        let is_constant = condition.and_then(|id| self.def(id)?.constant_bits()) == Some(1);
        let skips = |merge| block.successors == [arm, merge];
        let is_plain = block.successors == [arm] || (is_constant && block.merge.is_some_and(skips));
        let must_stay =
            block.is_selection_header() && constructs.has_break(id) && block.merge != Some(arm);
        !(loses_back_edge || must_stay && is_plain)
    }
}
