//! Lone modules that need more than a classic pipeline, and devices that offer less.

use serde_json::{Value, json};

use crate::common::{Ran, Run, SPVMIN, Sandbox, project};
use crate::foz::{APPLICATION, COMPUTE, GRAPHICS, RAY_TRACING, SET_LAYOUT};
use crate::manifest;

impl Sandbox {
    /// On AMD's compiler, which needs no GPU, and has ray tracing and mutable descriptors.
    pub fn on_radv(&self, args: &str) -> Ran {
        let mut command = self.on_lavapipe(SPVMIN, &format!("vulkan {args}"));
        command.env("VK_ICD_FILENAMES", manifest("icd.d", "radeon_icd"));
        command
            .env("RADV_FORCE_FAMILY", "navi21")
            .env("RADV_PERFTEST", "rt")
            .run()
    }

    fn extended_glsl(&self, name: &str, extension: &str, body: &str) {
        let text = format!("#version 460\n#extension {extension} : require\n{body}\n");
        self.glslang(name, &text, &["--target-env", "vulkan1.2"]);
    }

    fn assert_modules_are_valid(&self, archive: &str) {
        self.run(&format!("apply {archive} -o {archive}.d"))
            .succeeds();
        for module in self.list(&format!("{archive}.d")) {
            assert!(
                self.is_valid(&format!("{archive}.d/{module}"), "vulkan1.2"),
                "{archive}"
            );
        }
    }

    /// The stage bits of an archive's first pipeline.
    fn stage_bits(&self, archive: &str, tag: u32) -> Vec<u64> {
        let pipeline = self.objects(archive, tag).remove(0);
        let stages = pipeline["stages"].as_array().unwrap().iter();
        stages
            .map(|stage| stage["stage"].as_u64().unwrap())
            .collect()
    }
}

/// The archive is written before the device is asked, so this holds on one without mesh shaders too.
#[test]
fn mesh_and_task_shaders_get_valid_partners() {
    let sandbox = Sandbox::new();
    let payload = "struct P { uint ids[4]; vec2 at; }; taskPayloadSharedEXT P payload;";
    let mesh = format!(
        "layout(triangles, max_vertices = 3, max_primitives = 1) out; {payload}
        layout(location = 0) out vec2 uv[]; layout(location = 1) perprimitiveEXT out uint id[];
        void main() {{ SetMeshOutputsEXT(3, 1); uv[0] = payload.at; id[0] = payload.ids[1]; }}"
    );
    let task =
        format!("{payload} void main() {{ payload.at = vec2(1); EmitMeshTasksEXT(1, 1, 1); }}");
    let fragment =
        "layout(location = 0) in vec2 uv; layout(location = 1) perprimitiveEXT flat in uint id;
        layout(location = 0) out vec4 color; void main() { color = vec4(uv, id, 1); }";
    for (name, body, stages) in [
        ("a.mesh", &mesh[..], &[0x40, 0x80, 0x10][..]),
        ("a.task", &task, &[0x40, 0x80, 0x10]),
        ("a.frag", fragment, &[0x80, 0x10]),
    ] {
        sandbox.extended_glsl(name, "GL_EXT_mesh_shader", body);
        let ran = sandbox.vulkan(&format!("compile {name} --save {name}.foz"));
        assert!(
            ran.status.success() || ran.log.contains("lacks: capability MeshShadingEXT"),
            "{}",
            ran.log
        );
        assert_eq!(sandbox.stage_bits(&format!("{name}.foz"), GRAPHICS), stages);
        sandbox.assert_modules_are_valid(&format!("{name}.foz"));
    }
    sandbox.glsl("a.vert", "void main() { gl_Position = vec4(0); }");
    sandbox
        .vulkan("compile a.mesh --with a.vert")
        .exits(2)
        .says("has no vertex stages");
}

#[test]
fn each_ray_tracing_stage_builds() {
    let sandbox = Sandbox::new();
    let hit = "layout(location = 0) rayPayloadInEXT vec4 color; void main() { color = vec4(1); }";
    for (name, body, stages) in [
        ("a.rgen", "void main() {}", &[0x100][..]),
        (
            "a.rint",
            "void main() { reportIntersectionEXT(1.0, 0); }",
            &[0x100, 0x1000],
        ),
        ("a.rahit", hit, &[0x100, 0x200]),
        ("a.rchit", hit, &[0x100, 0x400]),
        ("a.rmiss", hit, &[0x100, 0x800]),
        (
            "a.rcall",
            "layout(location = 0) callableDataInEXT int n; void main() { n++; }",
            &[0x100, 0x2000],
        ),
    ] {
        sandbox.extended_glsl(name, "GL_EXT_ray_tracing", body);
        sandbox
            .on_radv(&format!("compile {name} --save {name}.foz"))
            .succeeds();
        assert_eq!(
            sandbox.stage_bits(&format!("{name}.foz"), RAY_TRACING),
            stages
        );
    }
    sandbox.assert_modules_are_valid("a.rmiss.foz");

    // Stages go one by one, and the groups follow.
    sandbox
        .on_radv("compile a.rgen --with a.rint --with a.rchit --with a.rmiss --save all.foz")
        .succeeds();
    sandbox
        .run(r#"all.foz -o few.foz --pass remove-stages -- grep -aq '"stage":1024'"#)
        .succeeds();
    assert_eq!(sandbox.stage_bits("few.foz", RAY_TRACING), [0x100, 0x400]);
    let groups = sandbox.objects("few.foz", RAY_TRACING).remove(0)["groups"].clone();
    assert_eq!(groups.as_array().unwrap().len(), 2);
    assert_eq!([&groups[1]["type"], &groups[1]["closestHitShader"]], [1, 1]);
    sandbox.on_radv("compile few.foz").succeeds();
}

#[test]
fn a_binding_with_several_types_is_mutable() {
    let sandbox = Sandbox::new();
    sandbox.extended_glsl(
        "heap.comp",
        "GL_EXT_samplerless_texture_functions",
        "layout(binding = 0) uniform texture2D textures[4]; layout(binding = 0, r32f) uniform image2D images[4];
        void main() { imageStore(images[1], ivec2(0), texelFetch(textures[0], ivec2(0), 0)); }",
    );
    sandbox
        .on_radv("compile heap.comp --save heap.foz")
        .succeeds();
    let set = sandbox.objects("heap.foz", SET_LAYOUT).remove(0);
    assert_eq!(set["bindings"][0]["descriptorType"], 1_000_351_000);
    assert_eq!(
        set["pNext"][0]["mutableDescriptorTypeLists"][0]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    sandbox
        .vulkan("run heap.comp")
        .exits(2)
        .says("no one descriptor fits");
}

#[test]
fn constants_and_the_subgroup_size_can_be_set() {
    let sandbox = Sandbox::new();
    sandbox.glsl(
        "a.comp",
        "layout(local_size_x_id = 0) in; layout(constant_id = 1) const bool B = false;
        layout(constant_id = 2) const float F = 1.0; layout(constant_id = 3) const int I = 1;
        layout(binding = 0) buffer Out { float x; }; void main() { x = B ? F : float(I); }",
    );
    sandbox
        .vulkan("compile a.comp --spec 0=16 --spec 1=true --spec 2=-2 --spec 3=-1 --save a.foz")
        .succeeds();
    let stage = sandbox.objects("a.foz", COMPUTE).remove(0)["stage"].clone();
    let info = &stage["specializationInfo"];
    let data = base64::Engine::decode(
        &base64::prelude::BASE64_STANDARD,
        info["data"].as_str().unwrap(),
    );
    let words = crate::foz::words(&data.unwrap());
    for entry in info["mapEntries"].as_array().unwrap() {
        let expected =
            [16, 1, (-2f32).to_bits(), u32::MAX][entry["constantID"].as_u64().unwrap() as usize];
        assert_eq!(
            words[entry["offset"].as_u64().unwrap() as usize / 4],
            expected
        );
    }
    assert_eq!(words.len(), 4);
    sandbox
        .vulkan("compile a.comp --spec 0=100000")
        .exits(2)
        .says("100000 invocations");
    sandbox
        .vulkan("compile a.comp --spec 3=0.5")
        .exits(2)
        .says("a signed integer of 32 bits");
    sandbox
        .vulkan("compile a.comp --spec 9=1")
        .succeeds()
        .says("no stage has a specialization constant 9");

    sandbox
        .on_radv("compile a.comp --subgroup-size 32 --robust --save a.foz")
        .succeeds();
    let features = sandbox.objects("a.foz", APPLICATION).remove(0)["physicalDeviceFeatures"].take();
    assert_eq!(features["robustBufferAccess"], 1);
    let mut chain = features["pNext"].as_array().unwrap().iter();
    assert!(chain.any(|own| own["pipelineFragmentShadingRate"] == 1));
    assert_eq!(
        sandbox.objects("a.foz", COMPUTE)[0]["stage"]["pNext"][0]["requiredSubgroupSize"],
        32
    );
    sandbox
        .on_radv("compile a.comp --subgroup-size 8")
        .exits(2)
        .says("subgroups of 8");
    sandbox
        .vulkan("compile a.comp --save a.comp")
        .exits(2)
        .says("would replace the input");
}

#[test]
fn a_vulkan_1_1_device_builds_and_runs() {
    let sandbox = Sandbox::new();
    let body =
        "#version 450\nlayout(binding = 0) buffer Out { float x; }; void main() { x = 1.0; }";
    sandbox.glslang("old.comp", body, &[]);
    sandbox.glslang("new.comp", body, &["--target-env", "vulkan1.2"]);
    let mut compiler = sandbox.command("cc");
    compiler
        .args(["-shared", "-fPIC", "-o", "older.so"])
        .arg(project("tests/vulkan/older.c"))
        .arg("-ldl")
        .run()
        .succeeds();
    let driver = json!({"library_path": sandbox.path("older.so"), "api_version": "1.1.0"});
    sandbox.write(
        "older.json",
        json!({"file_format_version": "1.0.0", "ICD": driver}).to_string(),
    );
    let real: Value =
        serde_json::from_slice(&std::fs::read(manifest("icd.d", "lvp_icd")).unwrap()).unwrap();
    let run = |args: &str| {
        let mut command = sandbox.on_lavapipe(SPVMIN, &format!("vulkan {args}"));
        command.env("VK_ICD_FILENAMES", sandbox.path("older.json"));
        command.env("REAL_DRIVER", real["ICD"]["library_path"].as_str().unwrap());
        let ran = command
            .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
            .run();
        assert!(!ran.out().contains("Validation Error"), "{}", ran.out());
        ran
    };
    assert!(run("devices").succeeds().out().contains("Vulkan 1.1."));
    run("compile in.spv").succeeds();
    run("run old.comp").succeeds();
    run("compile new.comp").exits(2).says("SPIR-V 1.5");
}

#[test]
fn images_that_no_one_image_fits_are_not_run() {
    let sandbox = Sandbox::new();
    sandbox.glsl(
        "aliased.frag",
        "layout(binding = 0) uniform sampler2D one; layout(binding = 0) uniform sampler2DMS many;
        layout(location = 0) out vec4 color;
        void main() { color = texelFetch(one, ivec2(0), 0) + texelFetch(many, ivec2(0), 1); }",
    );
    sandbox
        .vulkan("run aliased.frag")
        .exits(2)
        .says("no one image fits");

    // Some versions of lavapipe can read this, and the layer objects if another is made to.
    sandbox.extended_glsl(
        "formatless.comp",
        "GL_EXT_shader_image_load_formatted",
        "layout(binding = 0) uniform uimage2D image; void main() { imageStore(image, ivec2(0), imageLoad(image, ivec2(1))); }",
    );
    let ran = sandbox.vulkan("run formatless.comp");
    assert!(
        ran.status.success() || ran.log.contains("without a stated format"),
        "{}",
        ran.log
    );
}

#[test]
fn the_driver_says_why_it_refuses_a_module() {
    let sandbox = Sandbox::new();
    sandbox.assemble(
        "odd.spv",
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %main = OpFunction %void None %type
        %start = OpLabel
        %sum = OpIAdd %void %type %type
        OpReturn
        OpFunctionEnd"#,
    );
    sandbox
        .unchecked("compile odd.spv")
        .exits(3)
        .says("SPIR-V parsing FAILED");
}

#[test]
fn a_size_below_one_is_no_fault_of_the_driver() {
    let sandbox = Sandbox::new();
    let body = "layout(local_size_x_id = 0) in; layout(constant_id = 1) const int N = 5;
        layout(binding = 0) buffer B { int i; }; void main() { int a[N - 1]; a[i] = 1; i = a[0]; }";
    sandbox.glsl("a.comp", body);
    sandbox.vulkan("compile a.comp --spec 1=2").succeeds();
    for (value, cause) in [
        ("1=1", "a length below 1"),
        ("1=-3", "a length below 1"),
        ("0=0", "a size of 0"),
    ] {
        let ran = sandbox.vulkan(&format!("compile a.comp --spec {value} --save a.foz"));
        ran.exits(2).says(cause);
        let skipped = sandbox.vulkan("compile a.foz").exits(2).out();
        assert!(skipped.contains(cause), "{skipped}");
    }
}
