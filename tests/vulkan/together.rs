//! Two stages that shrink together, with the driver as the test.

use crate::common::*;

#[test]
fn two_stages_reduce_through_the_driver_and_the_layers_find_them_matched() {
    let sandbox = Sandbox::new();
    sandbox.glsl(
        "a.vert",
        "layout(location = 0) in vec3 p; layout(location = 0) out vec2 uv; layout(location = 1) out vec3 n;
        void main() { uv = p.xy; n = -p; gl_Position = vec4(p, 1); }",
    );
    sandbox.glsl(
        "b.frag",
        "layout(location = 0) in vec2 uv; layout(location = 1) in vec3 n; layout(location = 0) out vec4 c;
        void main() { if (uv.x > 0.5) discard; c = vec4(n, 1); }",
    );
    let wants = r#"./kill.sh "$2" && "$DIS" "$2" | grep -q 'OpVariable.*v2float Input'"#;
    sandbox.script(
        "test",
        &format!(r#"{wants} && "$SPVMIN" vulkan compile "$1" --with "$2""#),
    );
    sandbox
        .on_lavapipe(SPVMIN, "a.vert --also b.frag -o small -- ./test {} {2}")
        .run()
        .succeeds();
    for name in ["a.vert", "b.frag"] {
        assert!(2 * sandbox.read(&format!("small/{name}")).len() < sandbox.read(name).len());
    }
    sandbox
        .vulkan("compile small/a.vert --with small/b.frag")
        .succeeds();
    // The control: the layers do see an input that nothing writes.
    assert!(
        sandbox
            .under_layers("compile small/a.vert --with b.frag")
            .out()
            .contains("Validation Error")
    );
}
