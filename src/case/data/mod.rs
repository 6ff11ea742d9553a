//! Reduces a run's real data with its code.
//!
//! An application's dispatch has thousands of workgroups and megabytes of numbers, and its bug needs
//! one invocation and a few of those. So the launch is narrowed first (`launch`), which leaves most
//! of the buffers unread. Those are cut, and what is still read is made plain (`contents`).
//!
//! An edit is a [`Change`]. The interpreter runs its candidate first, like any other.

mod change;
mod contents;
mod launch;
mod weight;
mod words;

use std::sync::Arc;

pub use change::Change;
pub use weight::DataWeight;
pub use words::count_private_words;

use super::{Guide, Snapshot};
use crate::analysis::Facts;
use crate::opt::with_default;
use crate::passes::DataPass;
use crate::plan::RunSettings;
use crate::reflect::{Data, Source};

/// The edits of a pass. There are none unless the case has real data.
pub(super) fn changes(pass: DataPass, case: &Snapshot) -> Vec<Change> {
    let Some(guide) = &case.guide else {
        return Vec::new();
    };
    let Some(data) = &guide.settings.data else {
        return Vec::new();
    };
    match pass {
        DataPass::IsolateInvocation => launch::only_invocation(case, guide),
        DataPass::IsolateWorkgroup => launch::only_workgroup(case, guide),
        DataPass::RemoveWorkgroups => launch::fewer_workgroups(&guide.settings),
        DataPass::BakeValues => {
            Vec::from_iter(guide.settings.spec.iter().map(|it| Change::Bake(it.0)))
        }
        DataPass::ResetSettings => unusual_settings(&guide.settings, data),
        DataPass::TrimData => {
            let mut changes = contents::unread(case, guide, data);
            if guide.settings.entry.is_some()
                && case.facts().all(|it| it.only_entry_point().is_some())
            {
                changes.push(Change::OnlyEntry);
            }
            changes
        }
        DataPass::ShortenBuffers => contents::halves(data),
        DataPass::ZeroData => contents::nonzero_parts(data),
        DataPass::SimplifyData => contents::odd_parts(data),
    }
}

fn unusual_settings(settings: &RunSettings, data: &Data) -> Vec<Change> {
    let mut changes = Vec::new();
    if settings.robust || !data.features.is_empty() {
        changes.push(Change::NoRobustness);
    }
    if settings.subgroup_size.is_some() || data.has_full_subgroups {
        changes.push(Change::AnySubgroups);
    }
    changes
}

/// The guide after some changes, and the traced module if they change that too.
pub(super) fn apply(changes: &[&Change], guide: &Guide, facts: &Facts) -> (Guide, Option<Facts>) {
    let mut settings = guide.settings.clone();
    let mut data = settings.data.as_deref().cloned().unwrap_or_default();
    let mut edited: Option<Facts> = None;
    for change in changes {
        let facts = edited.as_ref().unwrap_or(facts);
        match **change {
            Change::OnlyInvocation(id) => {
                edited = launch::as_invocation(facts, &settings, id).or(edited);
                launch::set_workgroups(&mut settings, &mut data, [1; 3]);
            }
            Change::OnlyWorkgroup(id) => {
                edited = launch::as_workgroup(facts, &settings, id).or(edited);
                launch::set_workgroups(&mut settings, &mut data, [1; 3]);
            }
            Change::Workgroups(counts) => launch::set_workgroups(&mut settings, &mut data, counts),
            Change::Bake(id) => {
                edited = with_value_as_default(facts, &settings, id).or(edited);
                settings.spec.retain(|value| value.0 != id);
            }
            Change::OnlyEntry => {
                settings.entry = None;
                if let Some(draw) = &mut data.draw {
                    draw.vertex_entry = None;
                }
            }
            Change::NoRobustness => {
                settings.robust = false;
                data.features.clear();
            }
            Change::AnySubgroups => {
                settings.subgroup_size = None;
                data.has_full_subgroups = false;
            }
            _ => contents::apply(change, &mut data),
        }
    }
    contents::drop_unreachable(&mut data);
    // A buffer that has lost its view, or has moved to another binding, is as short as it can be.
    settings.buffer_size = Some(0);
    settings.data = Some(Arc::new(data));
    (guide.with_settings(settings), edited)
}

/// `None` if the module has lost the constant.
fn with_value_as_default(facts: &Facts, settings: &RunSettings, id: u32) -> Option<Facts> {
    let source = Source::new(String::new(), facts.module().clone()).ok()?;
    let source = source.with_values(&settings.spec).ok()?;
    let (_, bytes) = source.specialization.iter().find(|value| value.0 == id)?;
    Some(with_default(facts, id, bytes))
}
