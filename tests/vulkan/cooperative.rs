//! Cooperative matrices in the interpreter. Only a newer glslang compiles them.

use crate::common::{Ran, Sandbox, bytes};

/// Interprets statements in one subgroup of 4. `n` holds 0 to 15, and `A`, `B` and `C` are 2 by 4,
/// 4 by 2 and 2 by 2 elements of type `ty`.
fn interpret(ty: &str, code: &str) -> Ran {
    let sandbox = Sandbox::new();
    let text = format!(
        "#version 450
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        #define A coopmat<{ty}, gl_ScopeSubgroup, 2, 4, gl_MatrixUseA>
        #define B coopmat<{ty}, gl_ScopeSubgroup, 4, 2, gl_MatrixUseB>
        #define C coopmat<{ty}, gl_ScopeSubgroup, 2, 2, gl_MatrixUseAccumulator>
        #define ROWS gl_CooperativeMatrixLayoutRowMajor
        #define COLUMNS gl_CooperativeMatrixLayoutColumnMajor
        layout(local_size_x = 4) in;
        layout(binding = 0) readonly buffer In {{ {ty} n[16]; }}; layout(binding = 1) buffer Out {{ {ty} o[]; }};
        shared uvec2 pairs[2];
        void main() {{ A a; B b; C c = C(-100); {code} }}"
    );
    sandbox.glslang("a.comp", &text, &["--target-env", "vulkan1.3"]);
    let number = |n: u32| {
        if ty == "float" {
            (n as f32).to_bits()
        } else {
            n
        }
    };
    sandbox.write("n", bytes(&Vec::from_iter((0..16).map(number))));
    sandbox.run("interpret a.comp --input 0.0=n --subgroup-size 4 --values")
}

fn values(ran: Ran) -> String {
    let out = ran.succeeds().out();
    Vec::from_iter(out.lines().map(|line| line.splitn(3, ' ').last().unwrap())).join(",")
}

#[test]
fn newer_tools_matrices_are_loaded_multiplied_and_stored() {
    let product = "coopMatLoad(a, n, 0, 4, ROWS); coopMatLoad(b, n, 8, 4, COLUMNS); c = coopMatMulAdd(a, b, c);";
    let code = format!("{product} coopMatStore(c, o, 0, 2, ROWS);");
    assert_eq!(values(interpret("int", &code)), "-38,-14,114,202");
    let code = format!(
        "{product} for (int i = 0; i < c.length(); i++) c[i] = max(c[i], 0);
        coopMatStore(c * 0.5, pairs, 0, 1, COLUMNS); barrier();
        coopMatLoad(c, pairs, 0, 1, ROWS); coopMatStore(c, o, 0, 2, ROWS);"
    );
    assert_eq!(values(interpret("float", &code)), "0.0,57.0,0.0,101.0");
}

#[test]
fn newer_tools_who_holds_which_element_is_unspecified() {
    for code in ["c[0] = int(gl_LocalInvocationIndex);", "c = C(c.length());"] {
        let code = format!("{code} coopMatStore(c, o, 0, 2, ROWS);");
        assert_eq!(values(interpret("int", &code)), "unspecified");
    }
}

#[test]
fn newer_tools_a_whole_subgroup_must_agree_on_a_matrix_in_range() {
    for (code, reason) in [
        (
            "coopMatLoad(c, n, gl_LocalInvocationIndex, 2, ROWS);",
            "must be uniform",
        ),
        (
            "if (gl_LocalInvocationIndex > 0) coopMatLoad(c, n, 0, 2, ROWS);",
            "not active",
        ),
        ("coopMatLoad(c, n, 0, 15, ROWS);", "in no buffer"),
    ] {
        interpret("int", code).exits(5).says(reason);
    }
}
