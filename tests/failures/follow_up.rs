//! What a maintainer asks for next, and HLSL that is not legal yet.

use crate::common::*;

fn compile(sandbox: &Sandbox, name: &str, source: &str, flags: &str) {
    sandbox.write(name, source);
    let mut glslang = sandbox.command(tool("glslangValidator"));
    glslang.args(["-V", name, "-o", "in.spv"]);
    glslang.args(flags.split_whitespace()).run().succeeds();
}

/// It crashes on an `OpKill`, and with `-a` trips an assertion there.
#[cfg(target_os = "linux")]
const COMPILER: &str = r#"#include <assert.h>
#include <stdio.h>
int lower_kill(int *type, int asserts) { assert(type || !asserts); return *type; }
int walk_block(int asserts) { return lower_kill(0, asserts) + 1; }
int main(int count, char **args) {
    unsigned words[999], length = fread(words, 4, 999, fopen(args[count - 1], "rb"));
    while (length--) if (words[length] == 0x100fc) return walk_block(count > 2);
    return 0;
}"#;

#[test]
#[cfg(target_os = "linux")]
fn a_crash_has_its_backtrace_in_a_reduction_and_in_a_triage() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", COMPILER);
    sandbox.shell("cc a.c -o compiler").succeeds();
    let assert_has_stack = |folder: &str| {
        let stack = sandbox.text(&format!("{folder}/backtrace.txt"));
        let [inner, outer] = ["lower_kill (compiler+0x", "walk_block"].map(|it| stack.find(it));
        assert!(inner.is_some() && inner < outer, "{stack}");
        assert!(
            sandbox
                .text(&format!("{folder}/report.md"))
                .contains("walk_block")
        );
    };
    let reduce = "in.spv -o out.spv --step-limit 0 --report bug";
    sandbox
        .run(&format!("{reduce} --crash -- ./compiler -a"))
        .succeeds();
    assert_has_stack("bug");
    sandbox
        .run("triage in.spv -o night --per-bucket 0 -- ./compiler")
        .exits(3);
    assert_has_stack(&format!(
        "night/buckets/{}",
        sandbox.list("night/buckets")[0]
    ));

    sandbox.run(&format!("{reduce} ./kill.sh")).succeeds();
    assert!(!sandbox.has("bug/backtrace.txt"));
}

#[test]
fn the_source_that_an_error_points_into_is_kept_if_the_run_wrote_it() {
    let sandbox = Sandbox::new();
    sandbox
        .shell("echo 'void main() {}' >mine.glsl; touch -t 202001010000 mine.glsl")
        .succeeds();
    let report = |written: &str, named: &str| {
        let write = format!(r#"printf 'void main() {{\n  oops;\n}}\n' >"{written}""#);
        let fail = format!(r#"echo "error: {named}:2: undeclared"; exit 1"#);
        sandbox.script(
            "tool",
            &format!("./kill.sh \"$1\" || exit 0\n{write}\n{fail}"),
        );
        sandbox
            .run("in.spv -o out.spv -j1 --pass strip-debug --crash --report bug ./tool")
            .succeeds();
        sandbox.text("bug/report.md")
    };
    for file in ["$TMPDIR/tmp.x1", "made.glsl"] {
        assert!(report(file, file).contains(">   2    oops;"));
        assert!(
            sandbox
                .text("bug/generated-source.txt")
                .starts_with("void main")
        );
    }
    report("$TMPDIR/log", "mine.glsl");
    assert!(!sandbox.has("bug/generated-source.txt"));
}

#[test]
fn members_and_parameters_get_their_own_names_back() {
    let sandbox = Sandbox::new();
    let source = "#version 450
        layout(binding = 0) buffer Data { uint first; uint counter; uint last; };
        struct Pair { uint left; uint right; };
        uint bump(uint unused, uint amount) { return atomicAdd(counter, amount); }
        void main() { Pair pair = Pair(first, last); first = bump(pair.left, pair.right); }";
    compile(&sandbox, "a.comp", source, "");
    let passes = "strip-debug,remove-effects,value-to-undef,remove-unused,remove-struct-members";
    let wanted = r#"t=$($DIS {}); for w in OpAtomicIAdd OpFunctionParameter; do echo "$t" | grep -q $w || exit 1; done"#;
    let mut command = sandbox.spvmin(&format!("in.spv -o out.spv --readable --pass {passes}"));
    command.arg(wanted).run().succeeds();
    let listing = sandbox.disassemble("out.spv");
    assert!(
        listing.contains("OpMemberName %Data 0 \"counter\""),
        "{listing}"
    );
    assert!(
        listing.contains("%amount = OpFunctionParameter"),
        "{listing}"
    );
    assert!(!listing.contains("\"first\""), "{listing}");
}

#[test]
fn a_tools_wrong_output_is_kept_and_the_near_miss_has_one_element_fewer() {
    let sandbox = Sandbox::new();
    let source = "#version 450
        layout(binding = 0) buffer Data { uint table[19]; };
        void main() { table[0] += table[1]; }";
    compile(&sandbox, "a.comp", source, "");
    let edit = r#"$DIS --raw-id "$1" | sed "$edit" | spirv-as --target-env spv1.0 - -o "$2""#;
    let is_long = r#"$DIS "$1" | grep -q 'OpTypeArray.*_19' && edit=s/OpIAdd/OpISub/"#;
    sandbox.script("opt", &format!("{is_long}\n{edit}"));
    sandbox
        .run("in.spv -o out.spv --pass strip-debug --seed 0 --wrong-result --report bug -- ./opt {} {out}")
        .succeeds();
    assert!(
        sandbox
            .disassemble("bug/tool-output.spv")
            .contains("OpISub")
    );
    assert!(sandbox.text("bug/report.md").contains("OpISub"));
    let near_miss = sandbox.disassemble("bug/near-miss.spv");
    for part in ["OpTypeArray %uint %uint_18", "OpIAdd", "OpStore"] {
        assert!(near_miss.contains(part), "{near_miss}");
    }
}

/// No legalizer can take the images out of these structs, since the index is not known.
const MATERIALS: &str = "Texture2D a, b; SamplerState s;
struct Layer { Texture2D image; float gain; };
float4 look_up(Layer layer, float2 uv) { return layer.image.Sample(s, uv) * layer.gain; }
float4 main(float2 uv : UV, nointerpolation int n : N) : SV_Target {
    Layer layers[2];
    layers[0].image = a; layers[0].gain = 1;
    layers[1].image = b; layers[1].gain = 2;
    return look_up(layers[n], uv);
}";

#[test]
fn output_that_is_still_illegal_is_invalid_and_becomes_a_test_of_the_optimizer() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "a.frag", MATERIALS, "-D -e main -Od -g");
    let optimizer = tool("spirv-opt");
    let reduce = |options: &str| {
        let mut command = sandbox.spvmin(&format!(
            "in.spv -o out.spv --before-hlsl-legalization --breaks-validity --report bug {options} --"
        ));
        command.arg(&optimizer);
        command.args("--before-hlsl-legalization --legalize-hlsl {} -o {out}".split(' '));
        command.run().succeeds()
    };
    reduce("--pass strip-debug --scrub").never_says("OpUndef");
    assert!(!sandbox.is_valid("bug/tool-output.spv", "vulkan1.0"));
    let test = sandbox.text("bug/spirv-opt-test.cpp");
    for part in [
        &sandbox.text("bug/readable.spvasm"),
        r#"flags = {"--legalize-hlsl"};"#,
        "  rules.SetBeforeHlslLegalization(true);",
        ".Validate(",
    ] {
        assert!(test.contains(part), "no `{part}` in:\n{test}");
    }
    assert!(
        !test.contains("output_rules.Set") && !test.contains("Layer"),
        "{test}"
    );

    reduce("").says("has come to use an undefined value");
    assert!(
        sandbox
            .text("bug/report.md")
            .contains("something undefined")
    );
}
