//! Random expressions of floats: a correct driver is never blamed, and an error of 2% is seen.
//!
//! `SPVMIN_EXPRESSIONS` sets how many are tried, and `SPVMIN_TEST_DRIVER` names the manifest of a
//! driver to use in place of lavapipe.

use fastrand::Rng;

use crate::common::{Ran, Run, SPVMIN, Sandbox, bytes};

/// The expressions of one shader. Each has four inputs of its own in each invocation.
const BATCH: usize = 25;
const INVOCATIONS: usize = 40;

/// `$` stands for an expression, and `#` for a constant. Sums and products are what compilers rearrange.
const ARITHMETIC: &[&str] = &[
    "($ + $)",
    "($ - $)",
    "($ * $)",
    "($ + #)",
    "($ - #)",
    "(# - $)",
    "($ * #)",
    "($ / #)",
    "(($ - #) + #)",
    "(($ + #) * # + #)",
    "(-$)",
    "fma($, $, $)",
    "mix($, $, $)",
];
/// Every argument is in its function's domain.
const FUNCTIONS: &[&str] = &[
    "($ / (abs($) + 0.3))",
    "abs($)",
    "min($, $)",
    "max($, #)",
    "clamp($, 0.0, 1.0)",
    "($ < $ ? $ : $)",
    "fract($)",
    "(floor($) + $)",
    "mod($, 0.7)",
    "sqrt(abs($))",
    "inversesqrt(abs($) + 0.1)",
    "exp(clamp($, -8.0, 8.0))",
    "exp2(clamp($, -8.0, 8.0))",
    "log(abs($) + 0.01)",
    "pow(abs($) + 0.1, clamp($, -3.0, 3.0))",
    "sin(clamp($, -3.0, 3.0))",
    "cos(clamp($, -3.0, 3.0))",
    "tanh(clamp($, -8.0, 8.0))",
    "atan($)",
    "smoothstep(-1.0, 2.0, $)",
    "dot(vec3($, $, #), vec3($, #, $))",
    "length(vec2($, $))",
    "normalize(vec3($, $, #)).x",
];
const CONSTANTS: &[&str] = &[
    "0.5", "0.25", "1.0", "2.0", "3.0", "16.0", "0.001", "0.1", "0.3", "0.999", "1.7", "100.1",
];

fn expression(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return format!("v.{}", ["x", "y", "z", "w"][random.usize(..4)]);
    }
    let forms = if random.u32(..4) == 0 {
        FUNCTIONS
    } else {
        ARITHMETIC
    };
    let mut text = String::new();
    for character in forms[random.usize(..forms.len())].chars() {
        match character {
            '$' => {
                let inner = random.u32(depth.saturating_sub(2)..depth);
                text += &expression(random, inner);
            }
            '#' => text += CONSTANTS[random.usize(..CONSTANTS.len())],
            _ => text.push(character),
        }
    }
    text
}

/// A number that cancels with a constant, wholly or nearly; or one with few bits; or with all.
fn input(random: &mut Rng) -> u32 {
    let constant: f32 = CONSTANTS[random.usize(..CONSTANTS.len())].parse().unwrap();
    let sign = if random.bool() { 1.0 } else { -1.0 };
    let number = match random.u32(..5) {
        0 | 1 => sign * constant,
        2 => sign * constant + random.i32(-8..=8) as f32 / 1024.0,
        3 => random.i32(-1024..=1024) as f32 / 1024.0,
        _ => (random.f64() * 4.0 - 2.0) as f32,
    };
    number.to_bits()
}

fn shader(expressions: &[String], factor: &str) -> String {
    let mut text = format!(
        "layout(local_size_x = {INVOCATIONS}) in;
        layout(binding = 0) readonly buffer In {{ vec4 given[]; }}; layout(binding = 1) buffer Out {{ float made[]; }};
        void main() {{ uint i = gl_LocalInvocationIndex; vec4 v;"
    );
    for expression in expressions {
        text += &format!("v = given[i]; made[i] = {expression}{factor}; i += {INVOCATIONS};\n");
    }
    text + "}"
}

fn on_device(sandbox: &Sandbox, args: &str) -> Ran {
    let mut command = sandbox.on_lavapipe(SPVMIN, &format!("vulkan {args} --input 0.0=given"));
    if let Some(manifest) = std::env::var_os("SPVMIN_TEST_DRIVER") {
        command.env("VK_ICD_FILENAMES", manifest);
    }
    command.run()
}

/// The least and the greatest value of each number that `--values` prints, if it is known.
fn allowed_ranges(ran: &Ran) -> Vec<Option<(f32, f32)>> {
    let range = |line: &str| {
        let text = line.splitn(3, ' ').last().unwrap();
        let (low, high) = text.split_once(" to ").unwrap_or((text, text));
        low.parse().ok().zip(high.parse().ok())
    };
    ran.out().lines().map(range).collect()
}

#[test]
fn a_driver_is_never_blamed_and_an_error_of_two_percent_is_seen() {
    let count = std::env::var("SPVMIN_EXPRESSIONS").map_or(100, |text| text.parse().unwrap());
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(1));
    let (mut blamed, mut changed, mut unseen) = (Vec::new(), 0, Vec::new());
    for _ in 0..count / BATCH {
        let expressions =
            Vec::from_iter((0..BATCH).map(|index| expression(&mut random, 1 + index as u32 % 4)));
        let given = Vec::from_iter((0..4 * BATCH * INVOCATIONS).map(|_| input(&mut random)));
        sandbox.write("given", bytes(&given));
        sandbox.glsl("right.comp", &shader(&expressions, ""));
        let check = on_device(&sandbox, "check right.comp");
        if !check.status.success() {
            let text = check.out() + &check.log;
            let offset = text
                .split_once("at byte ")
                .and_then(|it| it.1.split(':').next()?.parse::<usize>().ok());
            let index = offset.unwrap_or_else(|| panic!("{text}")) / 4;
            let inputs = Vec::from_iter(
                given[4 * index..][..4]
                    .iter()
                    .map(|&bits| f32::from_bits(bits)),
            );
            blamed.push(format!(
                "{} at {inputs:?}: {text}",
                expressions[index / INVOCATIONS]
            ));
        }

        sandbox.glsl("wrong.comp", &shader(&expressions, " * 1.02"));
        on_device(&sandbox, "run wrong.comp --nearest --save out").succeeds();
        let judged = sandbox
            .run("interpret right.comp --compare out --values")
            .exits(4);
        let (allowed, made) = (allowed_ranges(&judged), sandbox.floats("out/0.1.out"));
        for (index, expression) in expressions.iter().enumerate() {
            let mut own = index * INVOCATIONS..(index + 1) * INVOCATIONS;
            // 2% of nothing is no error.
            if made[own.clone()].iter().all(|&number| number == 0.0) {
                continue;
            }
            changed += 1;
            if own.all(|at| allowed[at].is_none_or(|(low, high)| (low..=high).contains(&made[at])))
            {
                unseen.push(expression.clone());
            }
        }
    }
    println!(
        "{count} expressions; shaders blamed: {}; 2% seen in {} of {changed}",
        blamed.len(),
        changed - unseen.len()
    );
    assert_eq!(blamed.join("\n"), "");
    assert!(100 * unseen.len() <= changed, "{unseen:#?}");
}
