//! Input that is wrong or extreme gets a message that names the cause, and never a panic.

use std::fmt::Write;

use crate::common::*;

#[track_caller]
pub fn assert_refused(contents: impl AsRef<[u8]>, cause: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("bad", contents);
    sandbox
        .run("bad -o out.spv true")
        .fails_with("bad: ")
        .says(cause);
    sandbox.run("apply bad -o out.spv").fails_with(cause);
    assert!(!sandbox.has("out.spv"));
}

#[test]
fn cut_files_are_refused_with_the_offset_and_the_cause() {
    assert_refused(
        read("tests/edge/files/cut-in-function.spv"),
        "at word 47: the function that starts at word",
    );
    assert_refused(
        read("tests/edge/files/cut-in-instruction.spv"),
        "at word 37: the file ends inside OpConstant",
    );
    assert_refused(
        read("tests/edge/files/cut-in-string.spv"),
        "at word 24: the file ends inside OpName",
    );
    assert_refused(
        &read("corpora/lighting.frag.spv")[..10],
        "the file ends inside the header",
    );
}

#[test]
fn what_is_not_spirv_is_named() {
    assert_refused("", "the file is empty");
    assert_refused(read("corpora/lighting.frag"), "GLSL source");
    assert_refused(read("corpora/particles.comp.hlsl"), "shader source");
    assert_refused(b"\x7fELF\x02\x01\x01\0\0\0\0\0", "magic number");
    assert_refused("OpCapability Shader\nOpNonsense\n", "OpNonsense");
    assert_refused("{0x07230203, 0x00010000,\n0xzz}", "line 2: `0xzz`");
}

#[test]
fn a_missing_input_or_a_folder_is_named() {
    let sandbox = Sandbox::new();
    sandbox
        .run("gone.spv -o out.spv true")
        .fails_with("gone.spv: No such file");
    sandbox
        .run(". -o out.spv true")
        .fails_with(". is a folder with no Fossilize archive");
}

#[test]
fn input_past_the_size_limit_is_refused_even_if_endless() {
    Sandbox::new()
        .run("/dev/zero -o out.spv true")
        .fails_with("limit of 64 MiB");
}

const START: &str = "OpCapability Shader\nOpCapability Linkage\nOpMemoryModel Logical GLSL450\n";

fn nested_types(depth: usize) -> String {
    (1..=depth).fold(format!("{START}%t0 = OpTypeFloat 32\n"), |text, level| {
        text + &format!("%t{level} = OpTypeStruct %t{}\n", level - 1)
    })
}

fn nested_selections(depth: usize) -> String {
    let mut text = format!(
        "{START}%void = OpTypeVoid\n%bool = OpTypeBool\n%yes = OpConstantTrue %bool\n%f = OpTypeFunction %void\n\
         %main = OpFunction %void None %f\n%in0 = OpLabel\n"
    );
    for n in 1..=depth {
        writeln!(text, "OpSelectionMerge %out{n} None\nOpBranchConditional %yes %in{n} %out{n}\n%in{n} = OpLabel")
            .unwrap();
    }
    (1..=depth)
        .rev()
        .for_each(|n| writeln!(text, "OpBranch %out{n}\n%out{n} = OpLabel").unwrap());
    text + "OpReturn\nOpFunctionEnd\n"
}

#[test]
fn nesting_past_the_limit_is_refused() {
    assert_refused(nested_types(50_000), "types are nested more than 4096 deep");
    assert_refused(
        nested_selections(10_000),
        "control flow is nested more than 4096 deep",
    );
}

#[test]
fn nesting_within_the_limit_reduces() {
    let sandbox = Sandbox::new();
    for text in [nested_types(4000), nested_selections(4000)] {
        sandbox.assemble("deep.spv", &text);
        sandbox
            .run("deep.spv -o out.spv --no-validate true")
            .succeeds();
        assert!(sandbox.read("out.spv").len() < 1000);
    }
}

#[test]
fn a_bound_of_four_billion_is_not_allocated_for() {
    let sandbox = Sandbox::new();
    let mut module = words(&sandbox.read("in.spv"));
    module[3] = 4_000_000_000;
    sandbox.write("huge.spv", bytes(&module));
    // Even one bit for each id would not fit.
    sandbox
        .shell(r#"ulimit -v 400000; exec "$SPVMIN" huge.spv -o out.spv -j1 ./kill.sh"#)
        .succeeds();
    sandbox.assert_reduced("out.spv");
}

#[test]
fn mutated_modules_never_cause_a_panic() {
    let sandbox = Sandbox::new();
    let rounds = std::env::var("SPVMIN_MUTANTS").map_or(60, |count| count.parse().unwrap());
    let sources = [
        "control_flow",
        "decorations",
        "entry_points",
        "kernel",
        "pointers",
    ];
    let assemble = |name| {
        sandbox
            .spvmin("apply -o -")
            .arg(project(&format!("corpora/{name}.spvasm")))
            .run()
    };
    let originals = sources.map(|name| words(&assemble(name).succeeds().stdout));
    let list = sandbox.run("passes").succeeds().out();
    let mut passes: Vec<&str> = list
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    let mut reduced = 0;
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut module = random.choice(&originals).unwrap().clone();
        for _ in 0..random.usize(1..6) {
            let (at, other) = (random.usize(5..module.len()), random.usize(5..module.len()));
            module[at] = match random.u8(0..4) {
                0 => module[at] ^ 1 << random.u8(0..32),
                1 => module[at] & 0xffff_0000 | module[other] & 0xffff,
                2 if module[at] < 0x1_0000 => random.choice([0, u32::MAX, 1 << 31]).unwrap(),
                _ => module[at] & 0xffff_0000 | random.u32(0..module[3]),
            };
        }
        sandbox.write("mutant.spv", bytes(&module));
        random.shuffle(&mut passes);
        let apply = format!("apply mutant.spv -o out.spv --pass {}", passes.join(","));
        // Keeping one's size is a test that needs most of the module, so that the late passes run.
        let keep = format!("'test $(wc -c <{{}}) -gt {}'", module.len() * 3);
        for args in [
            apply,
            format!("mutant.spv -o out.spv --no-validate -q -j1 --step-limit 20 {keep}"),
        ] {
            let ran = sandbox.run(&args);
            assert!(
                matches!(ran.status.code(), Some(0 | 1)),
                "seed {seed}, {args}: {}",
                ran.log
            );
            reduced += u64::from(ran.status.success());
        }
    }
    assert!(reduced > rounds, "most mutants must get past the decoder");
}
