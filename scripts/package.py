#!/usr/bin/env python3
"""Builds spvmin, and packs it with its licences, manual, completions and man pages. Prints the archive's path.

The archive and the folder in it are named spvmin-TARGET-vVERSION, which is where cargo-binstall looks by default.
The new program writes its own completions and man pages, so for another system cargo needs a runner: see tests/cross.sh.
Android has no use for those, and its archive has none. It is linked by the NDK in $ANDROID_NDK_HOME.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# For each shell, the name under which it loads a completion script.
COMPLETIONS = {"bash": "spvmin.bash", "zsh": "_spvmin", "fish": "spvmin.fish", "powershell": "_spvmin.ps1"}

# Android 9, the first with Vulkan 1.1.
ANDROID_API_LEVEL = 28


def output_of(*words: str) -> bytes:
    return subprocess.run(words, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout


def android_linker(target: str) -> Path:
    ndk = os.environ.get("ANDROID_NDK_HOME") or sys.exit(f"set ANDROID_NDK_HOME to the NDK that is to link {target}")
    pattern = f"toolchains/llvm/prebuilt/*/bin/{target}{ANDROID_API_LEVEL}-clang"
    return next(Path(ndk).resolve().glob(pattern), None) or sys.exit(f"ANDROID_NDK_HOME ({ndk}) holds no {pattern}")


def build(options: list[str]) -> Path:
    lines = output_of("cargo", "build", "--message-format=json-render-diagnostics", *options).splitlines()
    programs = [json.loads(line).get("executable") for line in lines]
    return Path(next(program for program in programs if program))


def run_spvmin(options: list[str], *args: str) -> bytes:
    return output_of("cargo", "run", "--quiet", *options, "--", *args)


def fill(folder: Path, program: Path) -> None:
    folder.mkdir()
    shutil.copy(program, folder)
    for name in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"]:
        shutil.copy(ROOT / name, folder)
    # The README's first command reduces a shader in corpora/.
    for name in ["corpora", "docs", "interestingness"]:
        shutil.copytree(ROOT / name, folder / name)


def add_manuals(folder: Path, options: list[str]) -> None:
    (folder / "completions").mkdir()
    for shell, name in COMPLETIONS.items():
        (folder / "completions" / name).write_bytes(run_spvmin(options, "completions", shell))
    run_spvmin(options, "man", str(folder / "man"))


def pack(folder: Path, out: Path, is_for_windows: bool) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    if is_for_windows:
        return Path(shutil.make_archive(str(out / folder.name), "zip", folder.parent, folder.name))
    path = out / f"{folder.name}.tgz"
    with tarfile.open(path, "w:gz") as archive:
        archive.add(folder, folder.name)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", help="Rust's name for the system [default: this one]")
    parser.add_argument("--profile", default="release", help="cargo's profile [default: release]")
    parser.add_argument("--out", type=Path, default=ROOT / "target" / "dist", help="[default: target/dist]")
    args = parser.parse_args()

    options = ["--locked", "--profile", args.profile]
    if args.target:
        options += ["--target", args.target]
    target = args.target or output_of("rustc", "--print", "host-tuple").decode().strip()
    is_for_android = target.endswith("-android")
    if is_for_android:
        options += ["--config", f"target.{target}.linker={json.dumps(str(android_linker(target)))}"]
    program = build(options)
    version = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]["version"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / f"spvmin-{target}-v{version}"
        fill(folder, program)
        if not is_for_android:
            add_manuals(folder, options)
        print(pack(folder, args.out.resolve(), "windows" in target))


if __name__ == "__main__":
    main()
