//! The negative control: a case that the test rejects.
//!
//! A test that comes to accept everything can be found out only with such a case, and a device can
//! wedge at any moment. So the input is tested without its code, alongside the first candidates.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use super::gates::{Gates, Judgement, Verdict};
use super::{Failure, Rejection};
use crate::case::{Offer, Snapshot};
use crate::ir::Module;
use crate::oracle::{Answer, Care};

/// A control that may still be under test.
pub(super) type Pending = Receiver<Result<Control, Failure>>;

pub(super) enum Control {
    Rejected(Arc<Snapshot>),
    /// It is rejected only after a reset: the input has wedged the device, and so will every
    /// candidate that has the bug.
    NeedsReset,
    /// It has the bug too, or could not be made.
    None,
}

impl Control {
    pub fn find(gates: &Gates, input: &Snapshot) -> Result<Self, Failure> {
        if !gates.judge.is_external() {
            return Ok(Self::None);
        }
        match Self::without_code(gates, input)? {
            // The device may have gone down already, but not before the judge tried this.
            Self::None
                if gates.judge.has_passed_empty_shader() && input.case().pipelines.is_none() =>
            {
                let mut empty = input.case();
                empty.modules.fill(Module::empty_shader());
                Ok(Self::Rejected(
                    gates.setup.constraints.snapshot(empty).into(),
                ))
            }
            control => Ok(control),
        }
    }

    fn without_code(gates: &Gates, input: &Snapshot) -> Result<Self, Failure> {
        let constraints = &gates.setup.constraints;
        let Some(pass) = gates.setup.control_pass else {
            return Ok(Self::None);
        };
        let offer = Offer::of(pass, input, constraints);
        let hollow = offer.apply(input, constraints, &offer.edits);
        if hollow.measure >= input.measure || !constraints.allow(pass, input, &hollow) {
            return Ok(Self::None);
        }
        match gates.judgement(input, &hollow, gates.cancel) {
            Judgement::Failed(failure) => Err(failure),
            Judgement::Reached(
                _,
                Verdict::Rejected(Rejection::Answered(Answer::Boring | Answer::Other(_))),
            ) => Ok(Self::Rejected(hollow.into())),
            Judgement::Reached(digest, Verdict::Accepted) if gates.judge.can_reset() => {
                gates.judge.reset()?;
                let reply = gates.ask(&hollow.case().subject(), Care::Patient, gates.cancel)?;
                if reply.answer.is_interesting() || gates.cancel.is_set() {
                    return Ok(Self::None);
                }
                gates.ledger.forget(vec![digest])?;
                Ok(Self::NeedsReset)
            }
            Judgement::Reached(..) | Judgement::Cancelled => Ok(Self::None),
        }
    }
}
