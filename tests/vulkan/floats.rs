//! What the interpreter allows of floats: other orders, bits, infinities and float controls.

use crate::common::{Ran, Run, Sandbox, bytes, tool};

impl Sandbox {
    /// Compiles statements that read `x`, which holds these floats, and write `f`, `u` and `h`.
    /// `mode` is an execution mode with its width, such as `DenormPreserve 32`, or empty.
    fn float_shader(&self, name: &str, mode: &str, code: &str) {
        let body = format!(
            "layout(binding = 0) readonly buffer In {{ float x[]; }};
            layout(binding = 1) buffer Out {{ float f[4]; uint u[4]; float16_t h[4]; }};
            void main() {{ {code} }}"
        );
        self.modern_glsl("plain.comp", &body);
        let mut text = self
            .command(tool("spirv-dis"))
            .arg("plain.comp")
            .run()
            .succeeds()
            .out();
        if let Some((capability, _)) = mode.split_once(' ') {
            let declared = format!("OpCapability Shader\nOpCapability {capability}\n");
            text = text
                .replacen("OpCapability Shader\n", &declared, 1)
                .replacen(
                    "%1 = OpExtInstImport",
                    "OpExtension \"SPV_KHR_float_controls\"\n%1 = OpExtInstImport",
                    1,
                )
                .replacen(
                    "OpExecutionMode",
                    &format!("OpExecutionMode %main {mode}\nOpExecutionMode"),
                    1,
                );
        }
        self.write(name, text);
    }

    fn interpret_floats(&self, given: &[f32], args: &str) -> Ran {
        self.write(
            "x",
            bytes(&Vec::from_iter(given.iter().map(|x| x.to_bits()))),
        );
        self.run(&format!("interpret a.spvasm --input 0.0=x {args}"))
    }

    /// What each written number may be, separated by commas.
    fn allowed(&self, mode: &str, given: &[f32], code: &str) -> String {
        self.float_shader("a.spvasm", mode, code);
        let out = self.interpret_floats(given, "--values").succeeds().out();
        Vec::from_iter(out.lines().map(|line| line.splitn(3, ' ').last().unwrap())).join(",")
    }

    /// Whether what `other` writes is allowed for `code`.
    fn allows(&self, mode: &str, given: &[f32], code: &str, other: &str) -> bool {
        // A run with no known number is not compared at all.
        self.float_shader("a.spvasm", mode, &format!("{code} u[3] = 7;"));
        self.float_shader("b.spvasm", mode, &format!("{other} u[3] = 7;"));
        let ran = self.interpret_floats(given, "--against b.spvasm");
        assert!(matches!(ran.status.code(), Some(0 | 4)), "{}", ran.log);
        ran.status.success()
    }
}

const INFINITY: f32 = f32::INFINITY;

#[test]
fn another_order_is_allowed_unless_the_shader_forbids_it() {
    let sandbox = Sandbox::new();
    let (half, large, third) = (0.5f32, 16_777_216f32, 1.0f32 / 3.0);
    for (code, given, reordered) in [
        ("(x[0] - 0.5) + 0.001", [half, 0.0], half + (0.001 - 0.5)),
        ("(x[0] - x[1]) + 1.0", [large, large], (large + 1.0) - large),
        (
            "(x[0] - x[1]) * 0.1",
            [3.0, 3.0],
            3f32.mul_add(0.1, -(3.0 * 0.1)),
        ),
        (
            "(x[0] - x[1]) * 0.7",
            [third, 0.3332],
            third * 0.7 - 0.3332 * 0.7,
        ),
    ] {
        let other = format!("f[0] = {reordered:e};");
        assert!(
            sandbox.allows("", &given, &format!("f[0] = {code};"), &other),
            "{code}"
        );
        let precise = format!("precise float y = {code}; f[0] = y;");
        assert!(!sandbox.allows("", &given, &precise, &other), "{code}");
    }
}

#[test]
fn what_no_order_rounds_is_one_number() {
    let code = "float sum = 0; for (float i = 0; i < 100; i += 1) sum += i * x[0] - 0.25;
        f[0] = sum; f[1] = x[0] - 2; u[0] = floatBitsToUint(x[0] * 2);";
    assert_eq!(
        Sandbox::new().allowed("", &[0.5], code),
        "2450.0,-1.5,1065353216"
    );
}

#[test]
fn floats_are_compared_where_they_are_stored_as_bits() {
    let sandbox = Sandbox::new();
    for code in [
        "u[0] = floatBitsToUint(x[0] * 0.3 + ADDEND);",
        "f[0] = uintBitsToFloat(floatBitsToUint(x[0] * 0.3 + ADDEND)) * 2;",
        "u[0] = packHalf2x16(vec2(x[0] / 3, x[0] * 0.3 + ADDEND));",
        "f[0] = unpackHalf2x16(packHalf2x16(vec2(x[0] / 3, x[0] * 0.3 + ADDEND))).y;",
        "u[0] = packHalf2x16(vec2(x[0] / 3, 0)) & 0xffff | packHalf2x16(vec2(x[0] * 0.3 + ADDEND, 0)) << 16;",
        // The first field is halfway between two steps.
        "u[0] = packUnorm4x8(vec4(x[0], x[0] * 0.3 + ADDEND, 0, 1));",
    ] {
        let [right, same, wrong] =
            ["0.1", "0.05 + 0.05", "0.2"].map(|it| code.replace("ADDEND", it));
        assert!(sandbox.allows("", &[0.5], &right, &same), "{code}");
        assert!(!sandbox.allows("", &[0.5], &right, &wrong), "{code}");
        sandbox.vulkan("check a.spvasm --input 0.0=x").succeeds();
    }
    // Half of a float's bits, or one of them, are no range.
    let code = "u[0] = floatBitsToUint(x[0] / 3) >> 16; u[1] = floatBitsToUint(x[0] / 3) & 1;";
    assert_eq!(sandbox.allowed("", &[0.5], code), "unspecified,unspecified");
}

#[test]
fn an_infinity_is_known_where_no_folding_can_change_the_answer() {
    let sandbox = Sandbox::new();
    let given = [-INFINITY, 2.0];
    for (code, expected) in [
        (
            "f[0] = max(x[0], x[1]); f[1] = clamp(-x[0], 0, 5); u[0] = uint(x[0] < x[1]);",
            "2.0,5.0,1",
        ),
        ("f[0] = exp(x[0] * x[1] - x[1]);", "0.0 to 1.1754944e-38"),
        (
            "f[0] = x[0] + 1; f[1] = x[0] - x[0]; f[2] = x[1] / 0.0; f[3] = x[1];",
            "not finite,not finite,not finite,2.0",
        ),
        (
            "u[0] = uint(isinf(x[0])); u[1] = uint(x[0] == x[0]); u[2] = uint(isinf(x[1]));",
            "unspecified,unspecified,0",
        ),
    ] {
        assert_eq!(sandbox.allowed("", &given, code), expected, "{code}");
        sandbox.vulkan("check a.spvasm --input 0.0=x").succeeds();
    }
}

#[test]
fn an_infinity_in_place_of_a_number_is_wrong() {
    let sandbox = Sandbox::new();
    for other in [
        "f[0] = x[0] / 0.0;",
        "f[0] = x[0] / (x[0] - 2) + 1;",
        "f[0] = x[0] * 1e30 * 1e30;",
        "f[0] = min(x[0] / 0.0, 7);",
    ] {
        assert!(
            !sandbox.allows("", &[2.0], "f[0] = x[0] / 3;", other),
            "{other}"
        );
        assert!(
            sandbox.allows("", &[2.0], other, "f[0] = x[0] / 3;"),
            "{other}"
        );
    }
}

#[test]
fn float_controls_narrow_what_is_allowed() {
    let sandbox = Sandbox::new();
    let tiny = f32::from_bits(2);
    for (mode, given, code, expected, wrong) in [
        (
            "DenormPreserve 32",
            [tiny, tiny],
            "f[0] = x[0] + x[1];",
            "6e-45",
            "f[0] = 0;",
        ),
        (
            "DenormFlushToZero 32",
            [tiny, tiny],
            "f[0] = x[0] + x[1];",
            "0.0",
            "f[0] = x[0];",
        ),
        (
            "RoundingModeRTZ 16",
            [1.0009, 0.0],
            "h[0] = float16_t(x[0]);",
            "1.0",
            "h[0] = 1.001hf;",
        ),
        (
            "RoundingModeRTE 16",
            [1.0009, 0.0],
            "h[0] = float16_t(x[0]);",
            "1.0009766",
            "h[0] = 1.0hf;",
        ),
        (
            "RoundingModeRTE 32",
            [16_777_216.0, 3.0],
            "f[0] = x[0] + x[1];",
            "16777220.0",
            "f[0] = 16777218.0;",
        ),
        (
            "SignedZeroInfNanPreserve 32",
            [0.0, -2.0],
            "f[0] = x[0] * x[1];",
            "-0.0",
            "f[0] = 0;",
        ),
        (
            "SignedZeroInfNanPreserve 32",
            [0.0, -2.0],
            "f[0] = x[1] / x[0];",
            "-inf",
            "f[0] = 0;",
        ),
        (
            "SignedZeroInfNanPreserve 32",
            [f32::NAN, 1.0],
            "f[0] = x[0] + x[1];",
            "NaN",
            "f[0] = 1;",
        ),
        (
            "SignedZeroInfNanPreserve 32",
            [f32::NAN, 1.0],
            "u[0] = uint(isnan(x[0]));",
            "1",
            "u[0] = 0;",
        ),
    ] {
        assert_eq!(
            sandbox.allowed(mode, &given, code),
            expected,
            "{mode}: {code}"
        );
        assert!(sandbox.allows(mode, &given, code, code), "{mode}: {code}");
        assert!(!sandbox.allows(mode, &given, code, wrong), "{mode}: {code}");
        assert!(sandbox.allows("", &given, code, wrong), "{mode}: {code}");
    }
}

#[test]
fn decorations_narrow_what_one_instruction_may_give() {
    let sandbox = Sandbox::new();
    let half = "h[0] = float16_t(x[0]);";
    for (code, given, op, decoration, expected) in [
        (
            "f[0] = (x[0] - 0.5) + 0.001;",
            0.5,
            "OpFAdd",
            "FPFastMathMode None",
            "0.001",
        ),
        (
            "u[0] = floatBitsToUint(x[0] * 0);",
            -1.0,
            "OpFMul",
            "FPFastMathMode NotInf",
            "2147483648",
        ),
        (
            half,
            1.0001,
            "OpFConvert",
            "FPRoundingMode RTP",
            "1.0009766",
        ),
        (
            half,
            -1.0001,
            "OpFConvert",
            "FPRoundingMode RTN",
            "-1.0009766",
        ),
    ] {
        assert_ne!(sandbox.allowed("", &[given], code), expected, "{code}");
        let text = String::from_utf8(sandbox.read("a.spvasm")).unwrap();
        let line = text.lines().find(|line| line.contains(op)).unwrap();
        let id = line.split_whitespace().next().unwrap();
        let decorated = format!("OpDecorate {id} {decoration}\nOpDecorate");
        sandbox.write("a.spvasm", text.replacen("OpDecorate", &decorated, 1));
        let ran = sandbox.interpret_floats(&[given], "--values").succeeds();
        assert_eq!(
            ran.out().trim().splitn(3, ' ').last(),
            Some(expected),
            "{code}"
        );
    }
}
