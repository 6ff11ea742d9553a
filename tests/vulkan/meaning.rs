//! The rewrites that claim to keep the meaning of a module leave its outputs as they were.

use std::collections::BTreeSet;

use crate::common::{Sandbox, project};

const PASSES: [&str; 6] = [
    "split-descriptors",
    "sroa",
    "wrap-opkill",
    "ccp",
    "inline",
    "mem2reg",
];

/// Applies each pass and then their chain, and asserts that `outputs` gives what it gave before.
/// Returns the passes that changed the module.
fn check(
    sandbox: &Sandbox,
    name: &str,
    outputs: impl Fn(&str) -> Vec<Vec<u8>>,
) -> BTreeSet<&'static str> {
    let before = outputs(name);
    // Chains of passes often give the same module.
    let mut compared = BTreeSet::from([sandbox.read(name)]);
    let mut changes = |passes: &str| {
        sandbox
            .run(&format!("apply {name} -o after.spv --pass {passes}"))
            .succeeds();
        let is_new = compared.insert(sandbox.read("after.spv"));
        assert!(
            !is_new || outputs("after.spv") == before,
            "{name} writes something else after {passes}"
        );
        sandbox.read("after.spv") != sandbox.read(name)
    };
    // `spirv-opt -O` has left nothing to rewrite in exec_scan.
    assert!(
        changes(&PASSES.join(",")) || name.starts_with("exec_scan"),
        "no pass changes {name}"
    );
    let mut effective: BTreeSet<_> = PASSES.into_iter().filter(|pass| changes(pass)).collect();
    // Constants do not propagate through variables, so ccp has work only after these.
    changes("inline,sroa,mem2reg");
    let without_ccp = sandbox.read("after.spv");
    changes("inline,sroa,mem2reg,ccp");
    effective.extend((sandbox.read("after.spv") != without_ccp).then_some("ccp"));
    effective
}

/// The storage buffers after two runs: on arbitrary bits, and on small numbers.
/// They are filled in order, since splitting an array gives its elements new bindings.
fn buffers(sandbox: &Sandbox, module: &str) -> Vec<Vec<u8>> {
    let listing = sandbox.unchecked(&format!("run {module}")).succeeds().out();
    let names: Vec<&str> = listing.lines().map(|line| &line[18..]).collect();
    let inputs: String = names
        .iter()
        .map(|name| format!(" --input {name}={name}"))
        .collect();
    let (mut random, mut outputs) = (fastrand::Rng::with_seed(1), Vec::new());
    for most in [u32::MAX, 40] {
        for name in &names {
            sandbox.write(
                name,
                Vec::from_iter((0..1024).flat_map(|_| random.u32(..=most).to_le_bytes())),
            );
        }
        sandbox
            .vulkan(&format!("run {module}{inputs} --save out"))
            .succeeds();
        let after = |name| sandbox.read(&format!("out/{name}.out"));
        assert!(
            names.iter().any(|name| after(name) != sandbox.read(name)),
            "{module} writes nothing"
        );
        outputs.extend(names.iter().map(after));
    }
    outputs
}

#[test]
fn compute_shaders_write_the_same_buffers() {
    let sandbox = Sandbox::new();
    let mut effective = BTreeSet::new();
    for entry in std::fs::read_dir(project("corpora")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.starts_with("exec_") && name.ends_with(".comp.spv") {
            sandbox.corpus(&name);
            effective.extend(check(&sandbox, &name, |module| buffers(&sandbox, module)));
        }
    }
    // Only a fragment shader can have an OpKill.
    assert_eq!(
        effective,
        PASSES
            .into_iter()
            .filter(|&pass| pass != "wrap-opkill")
            .collect()
    );
}

#[test]
fn a_fragment_shader_discards_the_same_pixels() {
    let sandbox = Sandbox::new();
    let body = "layout(location = 0) out uvec4 color;
        uint next(uint n) { if (n % 11 == 0) discard; return n / 2; }
        void main() {
            uint steps = 1;
            for (uint n = uint(gl_FragCoord.x) * 32 + uint(gl_FragCoord.y); n > 1; n = next(n)) steps += n;
            color = uvec4(steps);
        }";
    sandbox.glsl("a.frag", body);
    let effective = check(&sandbox, "a.frag", |module| {
        sandbox
            .vulkan(&format!("run {module} --save out"))
            .succeeds();
        let pixels = sandbox.integers("out/color0.out");
        assert!(pixels.contains(&0) && pixels.iter().any(|&steps| steps > 0));
        vec![sandbox.read("out/color0.out")]
    });
    assert!(effective.contains("wrap-opkill"));
}
