//! `spvmin vulkan` and its scripts, on lavapipe and under the validation layers.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod amber;
mod archives;
mod bounds;
mod capture;
mod check;
mod compile;
mod cooperative;
mod culprit;
mod expressions;
mod floats;
mod foz;
mod inputs;
mod interpret;
mod judged;
mod meaning;
mod recording;
mod remote;
mod replay;
mod run;
mod script_input;
mod scripts;
mod stages;
mod steam;
mod together;
mod workaround;
mod workers;
mod wrong_result;

use std::path::{Path, PathBuf};
use std::process::Command;

use common::{Ran, Run, SPVMIN, Sandbox, project, tool};

/// The file that announces a driver or a layer to the Vulkan loader.
fn manifest(folder: &str, prefix: &str) -> PathBuf {
    let entries = std::fs::read_dir(Path::new("/usr/share/vulkan").join(folder))
        .into_iter()
        .flatten()
        .flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .collect();
    paths.sort_by_key(|entry| {
        !entry
            .file_name()
            .to_string_lossy()
            .contains(std::env::consts::ARCH)
    });
    paths
        .first()
        .unwrap_or_else(|| panic!("{prefix} is missing; tests/run.sh installs it"))
        .path()
}

impl Sandbox {
    /// A command that sees lavapipe alone.
    fn on_lavapipe(&self, program: impl AsRef<std::ffi::OsStr>, args: &str) -> Command {
        let mut command = self.command(program);
        command
            .args(shlex::split(args).unwrap())
            .env_remove("VK_DRIVER_FILES")
            .env_remove("SPVMIN_RUN_ARGS");
        command
            .env("VK_ICD_FILENAMES", manifest("icd.d", "lvp_icd"))
            .env("MESA_SHADER_CACHE_DISABLE", "true");
        command
            .env("XDG_RUNTIME_DIR", self.path(".."))
            .env("XDG_CACHE_HOME", self.path(".."));
        command
    }

    /// Runs `spvmin vulkan` with no layer.
    fn unchecked(&self, args: &str) -> Ran {
        self.on_lavapipe(SPVMIN, &format!("vulkan {args}")).run()
    }

    fn under_layers(&self, args: &str) -> Ran {
        manifest("explicit_layer.d", "VkLayer_khronos_validation");
        let mut command = self.on_lavapipe(SPVMIN, &format!("vulkan {args}"));
        command.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
        command
            .env(
                "VK_LAYER_ENABLES",
                "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
            )
            .run()
    }

    /// Runs `spvmin vulkan`, and asserts that it uses the API correctly.
    #[track_caller]
    fn vulkan(&self, args: &str) -> Ran {
        let ran = self.under_layers(args);
        assert!(
            !ran.out().contains("Validation Error"),
            "{args}: {}",
            ran.out()
        );
        ran
    }

    /// Compiles GLSL to a module with this name, whose extension gives the stage.
    fn glsl(&self, name: &str, body: &str) {
        self.glslang(name, &format!("#version 450\n{body}\n"), &[]);
    }

    fn glslang(&self, name: &str, text: &str, args: &[&str]) {
        let source = format!("../{name}");
        self.write(&source, text);
        let ran = self
            .command(tool("glslangValidator"))
            .args(["-V", &source, "-o", name])
            .args(args)
            .run();
        assert!(ran.status.success(), "{name}: {}{}", ran.out(), ran.log);
    }

    fn corpus(&self, name: &str) {
        std::fs::copy(project(&format!("corpora/{name}")), self.path(name)).unwrap();
    }

    fn floats(&self, name: &str) -> Vec<f32> {
        self.read(name)
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f32::from_le_bytes)
            .collect()
    }

    fn integers(&self, name: &str) -> Vec<u32> {
        self.read(name)
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes)
            .collect()
    }
}
