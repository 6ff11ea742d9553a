//! The interpreter answers or refuses, however much a small shader asks of it.

use crate::common::Sandbox;

#[test]
fn copies_of_large_arrays_count_towards_the_step_limit() {
    let sandbox = Sandbox::new();
    for code in [
        "uint a[LENGTH]; a[i] = i; return a[i];",
        "copy = table; return i;",
    ] {
        for (length, status) in [("16", 0), ("20000", 5)] {
            let body = format!(
                "layout(binding = 0) buffer B {{ uint sum; }}; uint table[LENGTH], copy[LENGTH];
                uint work(uint i) {{ {code} }}
                void main() {{ for (uint i = 0; i < 16; i++) sum += work(i); }}"
            );
            sandbox.glsl("a.comp", &body.replace("LENGTH", length));
            let ran = sandbox
                .run("interpret a.comp --max-steps 10000")
                .exits(status);
            assert_eq!(ran.log.contains("raise --max-steps"), status == 5);
        }
    }
}

#[test]
fn a_run_that_is_too_large_is_refused_before_it_starts() {
    let sandbox = Sandbox::new();
    sandbox.glsl(
        "a.frag",
        "layout(location = 0) out vec4 c; void main() { c = gl_FragCoord; }",
    );
    let ran = sandbox.run("interpret a.frag --size 4096").exits(2);
    ran.says("a run this large").says("lower --size");
    sandbox.glsl("a.comp", "void main() {}");
    let ran = sandbox
        .run("interpret a.comp --groups 60000,60000")
        .exits(2);
    ran.says("a run this long").says("--groups");
}

#[test]
fn an_array_that_specialization_leaves_empty_is_named() {
    let sandbox = Sandbox::new();
    let body =
        "layout(constant_id = 0) const uint WIDTH = 2; layout(binding = 0) buffer B { uint u; };
        void main() { uint part[WIDTH / 4]; part[u] = 1; u = part[0]; }";
    sandbox.glsl("a.comp", body);
    let ran = sandbox.run("interpret a.comp").exits(2);
    ran.says("a length below 1")
        .says("specialization constants");
}
