//! Compiles the Vulkan layer in `layer/`, which `src/record/` embeds.
//!
//! `cargo install` installs no library, and cargo cannot make one target wait for another's file.
//! So this calls the compiler itself. Where there is no layer, the file is empty.

use std::env::{var, var_os};
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=layer");
    println!("cargo::rerun-if-changed=src/vulkan/registry");
    let setting = |name| var(name).unwrap_or_default();
    let library = PathBuf::from(var_os("OUT_DIR").expect("cargo sets it")).join("layer.so");
    if var_os("CARGO_FEATURE_CLI").is_some() && setting("CARGO_CFG_TARGET_OS") == "linux" {
        let mut rustc = Command::new(var_os("RUSTC").expect("cargo sets it"));
        rustc.args(["layer/lib.rs", "--crate-name=spvmin_layer"]);
        rustc.args(["--crate-type=cdylib", "--edition=2024", "--cap-lints=allow"]);
        rustc.args(["-Cpanic=abort", "-Cstrip=symbols", "-Ccodegen-units=1"]);
        // Its threads and its signal handler outlive an instance, after which the loader unloads it.
        rustc.arg("-Clink-arg=-Wl,-z,nodelete");
        rustc.arg(format!("--target={}", setting("TARGET")));
        rustc.arg(format!("-Copt-level={}", setting("OPT_LEVEL")));
        if let Ok(linker) = var("RUSTC_LINKER") {
            rustc.arg(format!("-Clinker={linker}"));
        }
        let output = rustc.arg("-o").arg(&library).output().expect("rustc runs");
        if output.status.success() {
            return;
        }
        // As with `cargo check` for a target that has no linker here, or with a static C library.
        println!("cargo::warning=`spvmin capture` will not work, as its layer does not build:");
        for line in String::from_utf8_lossy(&output.stderr).lines() {
            println!("cargo::warning={line}");
        }
    }
    std::fs::write(library, []).expect("OUT_DIR can be written");
}
