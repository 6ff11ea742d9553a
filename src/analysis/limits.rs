//! Limits on nesting. The validator's time grows much faster than the depth, so past them a
//! reduction would only seem to hang.

use super::{Cfg, Facts};
use crate::ir::{Id, Map};

/// SPIR-V itself promises only 1,023 levels of control flow and 255 of structs.
const MAX_NESTING: usize = 4096;

#[derive(Debug, thiserror::Error)]
#[error("{0} nested more than {MAX_NESTING} deep, which is past the limit")]
pub struct LimitError(&'static str);

pub fn check_limits(facts: &Facts) -> Result<(), LimitError> {
    let mut depths: Map<Id, usize> = Map::default();
    for ty in facts.globals().filter(|inst| inst.is_type()) {
        let depth = ty
            .arg_ids()
            .filter_map(|part| depths.get(&part))
            .max()
            .map_or(0, |deepest| deepest + 1);
        if depth > MAX_NESTING {
            return Err(LimitError("types are"));
        }
        depths.extend(ty.result().map(|id| (id, depth)));
    }
    let long = facts
        .functions()
        .iter()
        .filter(|function| function.range.len() > MAX_NESTING);
    let is_too_deep = |cfg: &Cfg| {
        cfg.ids()
            .any(|block| cfg.constructs().place(block).depth > MAX_NESTING)
    };
    if long
        .filter_map(|function| facts.cfg(function))
        .any(is_too_deep)
    {
        return Err(LimitError("control flow is"));
    }
    Ok(())
}
