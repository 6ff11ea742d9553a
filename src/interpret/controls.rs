//! Reads the float controls of an entry point, and the decorations that change them for one result.

use spirv::{Decoration, ExecutionMode, FPFastMathMode, FPRoundingMode};

use crate::analysis::Facts;
use crate::ir::{Id, Inst};
use crate::reflect::Shader;
use crate::semantics::{Controls, Denormals, Mode, Rounding};

pub fn of_shader(shader: &Shader) -> Controls {
    let (facts, mut controls) = (&shader.source.facts, Controls::default());
    let Some(function) = shader.function() else {
        return controls;
    };
    for inst in facts.annotations(function.id) {
        read_mode(facts, inst, &mut controls);
    }
    controls
}

/// Each of these execution modes starts with a width, or with a type that has one.
fn read_mode(facts: &Facts, inst: &Inst, controls: &mut Controls) -> Option<()> {
    let parameters = inst.mode_parameters();
    let first = parameters.first()?;
    let width = match first.id() {
        Some(ty) => facts.def(ty)?.width()?,
        None => first.value(),
    };
    let mode = &mut controls.0[Controls::index(width)];
    match inst.execution_mode()? {
        ExecutionMode::DenormPreserve => mode.denormals = Denormals::Preserve,
        ExecutionMode::DenormFlushToZero => mode.denormals = Denormals::Flush,
        ExecutionMode::RoundingModeRTE => mode.rounding = Some(Rounding::ToEven),
        ExecutionMode::RoundingModeRTZ => mode.rounding = Some(Rounding::ToZero),
        ExecutionMode::SignedZeroInfNanPreserve => {
            mode.keeps_signed_zeros = true;
            mode.keeps_infinities = true;
        }
        ExecutionMode::FPFastMathDefault => {
            allow_fast_math(mode, facts.index_value(*parameters.get(1)?)?);
        }
        _ => {}
    }
    Some(())
}

/// The controls for the instruction with this result.
pub fn of_result(facts: &Facts, result: Id, mut controls: Controls) -> Controls {
    if facts.annotations(result).is_empty() {
        return controls;
    }
    let fast_math = facts.decoration_value(result, Decoration::FPFastMathMode);
    let rounding = facts.decoration_value(result, Decoration::FPRoundingMode);
    for mode in &mut controls.0 {
        if let Some(flags) = fast_math {
            allow_fast_math(mode, flags);
        }
        if let Some(rounding) = rounding.and_then(FPRoundingMode::from_u32) {
            mode.rounding = Some(match rounding {
                FPRoundingMode::RTE => Rounding::ToEven,
                FPRoundingMode::RTZ => Rounding::ToZero,
                FPRoundingMode::RTP => Rounding::Up,
                FPRoundingMode::RTN => Rounding::Down,
            });
        }
        mode.keeps_order |= facts.is_decorated(result, Decoration::NoContraction);
    }
    controls
}

/// All that the flags do not allow is demanded.
fn allow_fast_math(mode: &mut Mode, flags: u32) {
    use FPFastMathMode as Flag;
    let flags = Flag::from_bits_retain(flags);
    let allows = |any: Flag| flags.intersects(any | Flag::FAST);
    mode.keeps_signed_zeros = !allows(Flag::NSZ);
    mode.keeps_infinities = !allows(Flag::NOT_INF | Flag::NOT_NAN);
    mode.keeps_order = !allows(
        Flag::ALLOW_RECIP | Flag::ALLOW_CONTRACT | Flag::ALLOW_REASSOC | Flag::ALLOW_TRANSFORM,
    );
}
