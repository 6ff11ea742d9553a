#!/usr/bin/env python3
"""Checks a triage's buckets and reproducers against causes that are found in another way.

    benches/causes.py target/release/spvmin FOLDER naga

naga         `naga {} {}.wgsl`: the last cause that it prints
spirv-opt    22 passes: the last pass that `--print-all` reaches before a crash, or else the error
spirv-cross  `--hlsl`: its exception's text
spirv-remap, ocloc, mlir-translate-19
             the first error; or else the calls in which gdb finds the tool when it crashes or exits

Causes are compared without their quoted names, and without their numbers unless they are about a feature that one
of the last three tools lacks. The tools are those on PATH.
With `--cost MODULE`, it instead times a silent crash of the command with and without finding its place.
"""

import argparse
import contextlib
import json
import re
import resource
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from triage import write_inputs

PASSES = """--merge-return --inline-entry-points-exhaustive --eliminate-dead-functions --scalar-replacement=0
--ssa-rewrite --ccp --loop-invariant-code-motion --loop-unswitch --loop-peeling --loop-fission=2 --loop-fusion=50
--loop-unroll-partial=2 --code-sink --strength-reduction --if-conversion --vector-dce --eliminate-dead-members
--copy-propagate-arrays --relax-float-ops --convert-relaxed-to-half --simplify-instructions
--eliminate-dead-code-aggressive"""
COMMANDS = {
    "naga": ["naga", "{}", "{}.wgsl"],
    "spirv-opt": ["spirv-opt", *PASSES.split(), "{}", "-o", "/dev/null"],
    "spirv-cross": ["spirv-cross", "--hlsl", "{}"],
    "spirv-remap": ["spirv-remap", "--do-everything", "-i", "{}", "-o", "written"],
    "ocloc": ["ocloc", "compile", "-spirv_input", "-device", "tgllp", "-file", "{}", "-out_dir", "{}.out"],
    "mlir-translate-19": ["mlir-translate-19", "--deserialize-spirv", "{}", "-o", "/dev/null"],
}
UNDER_GDB = ("spirv-remap", "ocloc", "mlir-translate-19")
NOT_AN_ERROR = ("Compilation from IR", "Build failed", "Command was")
NOT_A_CAUSE = ("[WARN", "[ERROR", "Generating wgsl output requires")


def place_by_gdb(command: list[str]) -> str:
    """The first of the tool's own calls. gdb loads each module at the same address every time."""
    script = ["set breakpoint pending on", "break exit", "run", "backtrace 40"]
    options = [word for line in script for word in ("-ex", line)]
    done = subprocess.run(["gdb", "-q", "-batch", *options, "--args", *command], capture_output=True, check=False)
    frames = [line for line in done.stdout.decode(errors="replace").splitlines() if line.startswith("#")]
    own = [line.split()[1] for line in frames if not re.search(r"libc\.so|libstdc\+\+| at \.", line)]
    if len(frames) == 40 and len(set(own)) < 10:
        return "a recursion"
    return own[0] if own else "main"


def cause_of_other_tool(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, check=False)
    lines = (done.stderr + done.stdout).decode(errors="replace").splitlines()
    errors = [line for line in lines if line.strip() and not line.startswith(NOT_AN_ERROR)]
    if done.returncode == 0:
        return "passes"
    if done.returncode < 0 or not errors:
        return f"status {done.returncode} in {place_by_gdb(command)}"
    text = re.sub(r"(?<=type: )'.*|`[^']*'", "_", errors[0])
    is_about_feature = re.search(r"opcode|capability|extension|version", text)
    return text if is_about_feature else re.sub(r"\d+", "_", text)


def cause(tool: str, module: Path, scratch: Path) -> str:
    copy = scratch / "module.spv"
    copy.write_bytes(module.read_bytes())
    command = [word.replace("{}", str(copy)) for word in COMMANDS[tool]]
    if tool in UNDER_GDB:
        return cause_of_other_tool(command)
    if tool == "spirv-opt":
        command.append("--print-all")
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    lines = [line.strip() for line in done.stderr.decode(errors="replace").splitlines() if line.strip()]
    if done.returncode == 0:
        return "passes"
    if done.returncode < 0:
        passes = [line for line in lines if line.startswith("; IR ")]
        return f"signal {-done.returncode} {passes[-1] if passes else ''}"
    if tool == "naga":
        text = [line for line in lines if not line.startswith(NOT_A_CAUSE)][-1]
    else:
        text = next(line for line in lines if line.startswith(("error", "SPIRV-Cross")))
    return re.sub(r"(?<!\w)'[^']*'|\(name: [^)]*\)|\d+", "_", text)


def check(spvmin: Path, folder: Path, tool: str, per_bucket: int, scratch: Path) -> None:
    out = scratch / "out"
    options = ["-q", "-o", str(out), "--per-bucket", str(per_bucket), "--memory-limit", "1G"]
    subprocess.run([spvmin, "triage", folder, *options, "--", *COMMANDS[tool]], check=False)
    buckets = [bucket for bucket in json.loads((out / "summary.json").read_text())["buckets"] if bucket["inputs"]]
    signatures = defaultdict(list)
    mixed = kept = 0
    for bucket in buckets:
        causes = {name: cause(tool, folder / name, scratch) for name in bucket["inputs"]}
        for one in set(causes.values()):
            signatures[one].append(bucket["signature"])
        if len(set(causes.values())) > 1:
            mixed += 1
            print(f"mixed: {bucket['signature']}", *set(causes.values()), sep="\n    ")
        reduced = cause(tool, out / bucket["reduced"], scratch)
        if reduced == causes[bucket["origin"]]:
            kept += 1
        else:
            print(f"drifted: {bucket['origin']}: {causes[bucket['origin']]} -> {reduced}")
    split = {one: same for one, same in signatures.items() if len(same) > 1}
    for one, same in split.items():
        print(f"split: {one}", *same, sep="\n    ")
    failing = sum(len(bucket["inputs"]) for bucket in buckets)
    print(f"{failing} failing inputs, {len(signatures)} causes, {len(buckets)} buckets")
    print(f"{mixed} buckets mix causes, {len(split)} causes are split, {kept} reproducers keep their cause")


def seconds(commands: list[list[str]]) -> tuple[float, float]:
    """The wall time and the CPU time of the commands, one after the other."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, start_cpu = time.monotonic(), cpu()
    for command in commands:
        subprocess.run(command, capture_output=True, check=False)
    return time.monotonic() - start, cpu() - start_cpu


def cost(spvmin: Path, module: Path, tool: str, scratch: Path) -> None:
    paths = write_inputs([module.read_bytes()], 500, scratch / "inputs")

    def triage(folder: str, *options: str) -> list[list[str]]:
        sorting = ["-o", str(scratch / folder), "-j1", "--per-bucket", "0", "--no-validate", *options]
        return [[str(spvmin), "triage", str(scratch / "inputs"), *sorting, "--", *COMMANDS[tool]]]

    bare = seconds([[word.replace("{}", str(path)) for word in COMMANDS[tool]] for path in paths])
    # A failure that --status does not ask for is not traced.
    untraced = seconds(triage("untraced", "--status", "1"))
    traced = seconds(triage("traced"))
    [bucket] = json.loads((scratch / "traced/summary.json").read_text())["buckets"]
    print(f"{len(bucket['inputs'])} times {bucket['signature']}")
    for name, (wall, cpu) in [("bare", bare), ("triage, untraced", untraced), ("triage, traced", traced)]:
        print(f"{name:18}wall {wall:6.2f} s  x{wall / bare[0]:.2f}   CPU {cpu:6.2f} s  x{cpu / bare[1]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spvmin", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tool", choices=COMMANDS)
    parser.add_argument("--per-bucket", type=int, default=1)
    parser.add_argument("--cost", metavar="MODULE", help="a file in FOLDER")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    spvmin, folder = args.spvmin.resolve(), args.folder.resolve()
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        Path("written").mkdir()
        if args.cost:
            cost(spvmin, folder / args.cost, args.tool, Path(name))
        else:
            check(spvmin, folder, args.tool, args.per_bucket, Path(name))


if __name__ == "__main__":
    main()
