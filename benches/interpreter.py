#!/usr/bin/env python3
"""Measures the interpreter against a Vulkan driver, which VK_ICD_FILENAMES chooses.

`coverage` counts the modules that are interpreted, names those that `vulkan check` blames, and compares times.
`faults` plants one fault at a time in each module, and counts how many of the visible ones the interpreter sees.
"""

import argparse
import os
import random
import re
import resource
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tools import ROOT, output, tool

# Each keeps the module valid.
SWAPS = {
    "OpFAdd": "OpFSub",
    "OpFSub": "OpFAdd",
    "OpFMul": "OpFAdd",
    "OpFDiv": "OpFMul",
    "OpIAdd": "OpISub",
    "OpISub": "OpIAdd",
    "OpIMul": "OpIAdd",
    "OpBitwiseAnd": "OpBitwiseOr",
    "OpBitwiseOr": "OpBitwiseAnd",
    "OpShiftLeftLogical": "OpShiftRightLogical",
    "OpShiftRightLogical": "OpShiftLeftLogical",
    "OpIEqual": "OpINotEqual",
    "OpINotEqual": "OpIEqual",
    "OpSLessThan": "OpSGreaterThan",
    "OpULessThan": "OpUGreaterThan",
    "OpFOrdLessThan": "OpFOrdGreaterThan",
    "OpFOrdGreaterThan": "OpFOrdLessThan",
    "OpLogicalAnd": "OpLogicalOr",
    "FMax": "FMin",
    "FMin": "FMax",
    "Sin": "Cos",
}
SITE = re.compile(r"(?<= )(?:" + "|".join(SWAPS) + r")(?= %)")


@dataclass(frozen=True)
class Ran:
    status: int
    text: str
    seconds: float
    cpu_seconds: float


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(*command: str | Path) -> Ran:
    start, cpu = time.monotonic(), cpu_of_children()
    environment = {**os.environ, "MESA_SHADER_CACHE_DISABLE": "true"}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=environment, timeout=60, check=False
        )
        status, text = done.returncode, done.stdout + done.stderr
    except subprocess.TimeoutExpired:
        status, text = -1, "timed out"
    return Ran(status, text, time.monotonic() - start, cpu_of_children() - cpu)


def reason(text: str) -> str:
    """An error, without the particulars of its module."""
    line = text.partition("error: ")[2].partition("\n")[0].removeprefix("the run is undefined: ")
    return re.sub(r" (reaches|on) .*| \(.*?\)|%\d+ = | %.*", "", line)


def coverage(spvmin: Path, modules: list[Path]) -> None:
    statuses: Counter[int] = Counter()
    reasons: Counter[tuple[int, str]] = Counter()
    times: list[tuple[Ran, Ran]] = []
    for module in modules:
        on_device = run(spvmin, "vulkan", "run", "--timeout", "10", module)
        if on_device.status != 0:
            continue
        interpreted = run(spvmin, "interpret", module)
        statuses[interpreted.status] += 1
        times.append((interpreted, on_device))
        if interpreted.status != 0:
            reasons[interpreted.status, reason(interpreted.text)] += 1
        elif (checked := run(spvmin, "vulkan", "check", module)).status != 0:
            print(f"check exits {checked.status} for {module.name}: {checked.text.splitlines()[-1]}", flush=True)
    total, done = statuses.total(), statuses[0] + statuses[5]
    print(f"{total} modules run; {done} are interpreted ({done / total:.1%}), and {statuses[5]} of those undefined")
    for (status, why), count in sorted(reasons.items(), key=lambda item: (-item[0][0], -item[1])):
        print(f"{count:5}  exit {status}  {why}")
    for side, name in enumerate(["interpret", "vulkan run"]):
        wall = statistics.median(pair[side].seconds for pair in times)
        cpu = statistics.median(pair[side].cpu_seconds for pair in times)
        print(f"{name}: median {1000 * wall:.0f} ms, {1000 * cpu:.0f} ms of CPU")


def faults(spvmin: Path, modules: list[Path], each: int, scratch: Path) -> None:
    """A fault is visible if `vulkan run --compare` sees it, with its default tolerance."""
    visible, seen = 0, 0
    good, bad, faulty = scratch / "good", scratch / "bad", scratch / "faulty.spv"
    for module in modules:
        text = (output([tool("spirv-dis"), "--raw-id", "-"], module.read_bytes()) or b"").decode(errors="replace")
        sites = list(SITE.finditer(text))
        if not sites or run(spvmin, "interpret", module).status != 0:
            continue
        device: list[str | Path] = [spvmin, "vulkan", "run", "--nearest", "--timeout", "5"]
        if run(*device, module, "--save", good).status != 0:
            continue
        judge: list[str | Path] = [spvmin, "interpret", module, "--subgroup-size", "8", "--compare"]
        if run(*judge, good).status != 0:
            continue
        for site in random.Random(module.name).sample(sites, min(each, len(sites))):
            (scratch / "faulty.spvasm").write_text(text[: site.start()] + SWAPS[site[0]] + text[site.end() :])
            if run(spvmin, "apply", scratch / "faulty.spvasm", "-o", faulty).status != 0:
                continue
            if run(*device, faulty, "--compare", good, "--save", bad).status != 4:
                continue
            visible += 1
            if run(*judge, bad).status == 4:
                seen += 1
            else:
                print(
                    f"missed: {module.name}, {site[0]} in line {text.count(chr(10), 0, site.start()) + 1}", flush=True
                )
    print(f"{seen} of {visible} visible faults are seen ({seen / visible:.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["coverage", "faults"])
    parser.add_argument("modules", type=Path, help="a folder of .spv files")
    parser.add_argument("--spvmin", type=Path, default=ROOT / "target/release/spvmin")
    parser.add_argument("--each", type=int, default=4, help="the most faults to plant in one module")
    args = parser.parse_args()
    modules = sorted(args.modules.glob("*.spv"))
    if args.measure == "coverage":
        coverage(args.spvmin, modules)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            faults(args.spvmin, modules, args.each, Path(scratch))


if __name__ == "__main__":
    main()
