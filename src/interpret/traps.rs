//! The operations that may trap: an integer division, and a conversion to an integer.
//!
//! Where one has no result, its behaviour is undefined, and not just its value. So the run is
//! undefined even if nothing uses that value.

use spirv::Op;

use super::fault::{Fault, Halt};
use super::machine::{Invocation, Machine};
use crate::semantics::{Cause, Doubt, Operand, Operation, Value};

pub fn may_trap(operation: Operation) -> bool {
    use Op::*;
    matches!(
        operation,
        Operation::Core(UDiv | SDiv | UMod | SRem | SMod | ConvertFToU | ConvertFToS)
    )
}

impl Machine<'_> {
    /// For an operation that may trap, and has just been computed.
    pub fn check_trap(
        &mut self,
        own: &Invocation,
        operands: &[Operand],
        result: &[Value],
    ) -> Result<(), Halt> {
        // A constant's value matters only once it is used, and a helper's inputs may be anything.
        if own.next < self.program.start || own.is_helper {
            return Ok(());
        }
        if result.contains(&Value::UNSPECIFIED) {
            self.unsure_of_traps.insert(self.group);
        }
        // A tool that has folded an unspecified operand has not brought in the trap.
        if self
            .original
            .is_some_and(|original| original.unsure_of_traps.contains(&self.group))
        {
            return Ok(());
        }
        for divisor in operands.iter().skip(1) {
            if let Err(doubt @ Doubt::Undefined { .. }) =
                Doubt::among(divisor.values.iter().copied())
            {
                return Err(Halt::needing(doubt, "a divisor"));
            }
        }
        for value in result {
            // What comes from an operand has an origin already.
            if let &Value::Doubt(Doubt::Undefined {
                cause,
                origin: None,
            }) = value
                && matches!(
                    cause,
                    Cause::ZeroDivisor | Cause::Overflow | Cause::Conversion
                )
            {
                return Err(Halt::Fault(Fault::Operation(cause), None));
            }
        }
        Ok(())
    }
}
