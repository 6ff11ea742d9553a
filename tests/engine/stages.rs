//! `--also`: modules that shrink together.

use std::collections::BTreeMap;

use regex::Regex;

use crate::*;

const VERTEX: &str = "layout(location = 0) in vec3 p;
    layout(location = 0) out vec2 uv;
    layout(location = 1) out vec3 normal;
    layout(location = 2) out float fog;
    layout(location = 3) out Extra { vec4 tint; float weight; } extra;
    void main() {
        uv = p.xy; normal = normalize(p); fog = mod(p.z, p.x); extra.tint = p.xyzz; extra.weight = p.y;
        gl_Position = vec4(p, 1);
    }";

const GEOMETRY: &str = "layout(triangles) in; layout(points, max_vertices = 1) out;
    layout(location = 0) in vec2 a[]; layout(location = 1) in vec3 b[]; layout(location = 2) in float c[];
    layout(location = 3) in Extra { vec4 tint; float weight; } d[];
    layout(location = 0) out vec2 uv; layout(location = 1) out vec3 normal; layout(location = 2) out float fog;
    layout(location = 3) out Extra { vec4 tint; float weight; } extra;
    void main() {
        uv = a[0]; normal = b[1]; fog = c[2]; extra.tint = d[0].tint; extra.weight = d[1].weight;
        gl_Position = gl_in[0].gl_Position; EmitVertex();
    }";

const FRAGMENT: &str = "layout(location = 0) in vec2 uv;
    layout(location = 1) in vec3 normal;
    layout(location = 2) in float fog;
    layout(location = 3) in Extra { vec4 tint; float weight; } extra;
    layout(location = 0) out vec4 color;
    void main() {
        if (uv.x > 0.5) discard;
        color = vec4(normal * fog, extra.weight) + extra.tint;
    }";

/// Has the three stages. `./test` wants the vertex shader to write a remainder to an output, and the
/// fragment shader, which comes last, to read its first input and discard. It keeps what it is given.
fn with_pipeline() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, body) in [
        ("a.vert", VERTEX),
        ("b.geom", GEOMETRY),
        ("c.frag", FRAGMENT),
    ] {
        sandbox.write(name, format!("#version 450\n{body}"));
        let args = ["-V", name, "-o", &format!("{name}.spv")];
        sandbox
            .command(tool("glslangValidator"))
            .args(args)
            .run()
            .succeeds();
    }
    let body = format!(
        r#"mkdir -p seen; cp "$@" "$(mktemp -d seen/XXXXXX)"
        for last; do :; done
        {} --eliminate-dead-code-aggressive "$1" -o "$TMPDIR/live.spv" && "$SCRIPTS/has-opcodes.sh" 141 "$TMPDIR/live.spv" &&
            ./kill.sh "$last" && "$DIS" "$last" | grep -q 'OpVariable.*v2float Input'"#,
        tool("spirv-opt").display()
    );
    sandbox.script("test", &body);
    sandbox
}

/// The type of each input or output by its location, as spirv-cross sees them.
fn varyings(sandbox: &Sandbox, module: &str, direction: &str) -> BTreeMap<u64, String> {
    let reflection = sandbox
        .command(tool("spirv-cross"))
        .args([module, "--reflect"])
        .run()
        .succeeds();
    let reflection: serde_json::Value = serde_json::from_slice(&reflection.stdout).unwrap();
    let describe = |variable: &serde_json::Value| {
        let name = variable["type"].as_str().unwrap();
        let members = reflection["types"][name]["members"].as_array();
        let members = members.map(|members| {
            String::from_iter(members.iter().map(|member| member["type"].to_string()))
        });
        (
            variable["location"].as_u64().unwrap(),
            members.unwrap_or(name.into()),
        )
    };
    reflection[direction]
        .as_array()
        .into_iter()
        .flatten()
        .map(describe)
        .collect()
}

#[test]
fn every_candidate_pair_matches_and_a_varying_goes_from_both_sides() {
    let sandbox = with_pipeline();
    let args = "a.vert.spv --also c.frag.spv -o small/ -j1 --fail-on-validation-error --json json --report bug";
    sandbox
        .run(&format!("{args} -- ./test {{}} {{2}}"))
        .succeeds();
    assert_eq!(sandbox.list("small"), ["a.vert.spv", "c.frag.spv"]);
    let outputs = varyings(&sandbox, "small/a.vert.spv", "outputs");
    assert_eq!(outputs, varyings(&sandbox, "small/c.frag.spv", "inputs"));
    assert_eq!(Vec::from_iter(outputs.values()), ["vec2", "float"]);
    let sizes = ["a.vert", "c.frag"].map(|name| sandbox.read(&format!("small/{name}.spv")).len());
    assert_eq!(sandbox.json("json")["output_bytes"], sizes[0] + sizes[1]);

    let stage = Regex::new(r"OpEntryPoint (\w+)").unwrap();
    for run in sandbox.list("seen") {
        // The second module's name ends in -2.spv, and so comes first.
        let [fragment, vertex] = [0, 1]
            .map(|index| format!("seen/{run}/{}", sandbox.list(&format!("seen/{run}"))[index]));
        assert_eq!(
            &stage.captures(&sandbox.disassemble(&fragment)).unwrap()[1],
            "Fragment"
        );
        assert_eq!(
            varyings(&sandbox, &vertex, "outputs"),
            varyings(&sandbox, &fragment, "inputs")
        );
    }
    assert_eq!(
        sandbox.read("bug/original-2.spv"),
        sandbox.read("c.frag.spv")
    );
    sandbox.command("bug/reproduce.sh").run().succeeds();
}

#[test]
fn stages_are_linked_in_pipeline_order_whatever_the_order_of_the_files() {
    let sandbox = with_pipeline();
    let args = "b.geom.spv --also c.frag.spv --also a.vert.spv -o small --fail-on-validation-error";
    sandbox.run(&format!("{args} -- ./test {{3}}")).succeeds();
    for (writer, reader) in [("a.vert", "b.geom"), ("b.geom", "c.frag")] {
        let outputs = varyings(&sandbox, &format!("small/{writer}.spv"), "outputs");
        assert_eq!(
            outputs,
            varyings(&sandbox, &format!("small/{reader}.spv"), "inputs")
        );
        assert_eq!(outputs.len(), 1, "{writer}");
    }
}

#[test]
fn a_folder_resumes_and_in_place_it_keeps_the_originals() {
    let sandbox = with_pipeline();
    sandbox
        .shell("mkdir own; cp a.vert.spv c.frag.spv own")
        .succeeds();
    sandbox
        .run("a.vert.spv --also c.frag.spv -o whole ./test")
        .succeeds();
    let args = "own/a.vert.spv --also own/c.frag.spv -o own";
    sandbox
        .run(&format!("{args} --step-limit 10 ./test"))
        .succeeds();
    sandbox
        .run(&format!("{args} ./test"))
        .succeeds()
        .says("carrying on");
    for name in ["a.vert.spv", "c.frag.spv"] {
        assert_eq!(
            sandbox.read(&format!("own/{name}")),
            sandbox.read(&format!("whole/{name}"))
        );
        assert_eq!(
            sandbox.read(&format!("own/{name}.orig")),
            sandbox.read(name)
        );
    }
}

#[test]
fn with_one_module_a_number_in_braces_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.script("test", r#"[ "$1" = 'a{2}{1}' ] && ./kill.sh "$2""#);
    sandbox
        .reduce("--step-limit 0 -- ./test a{2}{1}")
        .succeeds();
}

#[test]
fn an_output_that_cannot_hold_the_modules_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .shell("mkdir other; cp in.spv other; cp in.spv b.spv")
        .succeeds();
    for (args, cause) in [
        (
            "--also other/in.spv -o small",
            "two inputs are called in.spv",
        ),
        ("--also b.spv -o kill.sh", "the output is a folder"),
        ("--also b.spv -o -", "the output is a folder"),
        ("--also gone.spv -o small", "gone.spv"),
    ] {
        sandbox
            .run(&format!("in.spv {args} true"))
            .fails_with(cause);
    }
    assert!(!sandbox.has("small"));
}
