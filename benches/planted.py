#!/usr/bin/env python3
"""Plants faults in modules, and counts those on which `--wrong-result` starts with no other option.

A fault swaps one operation, such as an add for a subtract. It counts if it changes what the driver that
VK_ICD_FILENAMES chooses writes. A stand-in tool then makes the same swap, and spvmin is to find it wrong.
"""

import argparse
import random
import re
import shlex
import tempfile
from collections import Counter
from pathlib import Path

from interpreter import run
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


def write_tool(path: Path, spvmin: Path, result: str, operation: str) -> None:
    """The tool swaps the operation of the instruction with this result, such as %12."""
    edit = f"/^ *{result} = /s/ {operation} / {SWAPS[operation]} /"
    steps = [
        f'{shlex.quote(tool("spirv-dis"))} --raw-id "$1"',
        f"sed {shlex.quote(edit)}",
        f'{shlex.quote(str(spvmin))} apply - -o "$2"',
    ]
    path.write_text(f"#!/bin/sh\n{' | '.join(steps)}\n")
    path.chmod(0o755)


def starts(spvmin: Path, module: Path, each: int, scratch: Path) -> list[tuple[str, bool]]:
    """The stage of each visible fault, and whether a reduction starts on it."""
    text = (output([tool("spirv-dis"), "--raw-id", "-"], module.read_bytes()) or b"").decode(errors="replace")
    sites = re.findall(rf"(%\d+) =.*?({SITE.pattern})", text)
    stage = re.search(r"OpEntryPoint (\w+)", text)
    good, faulty, planter = scratch / "good", scratch / "faulty.spv", scratch / "tool"
    device: list[str | Path] = [spvmin, "vulkan", "run", "--nearest", "--timeout", "5"]
    if not sites or not stage or run(*device, module, "--save", good).status != 0:
        return []
    if run(*device, module, "--compare", good).status != 0:
        return []
    found = []
    for result, operation in random.Random(module.name).sample(sites, min(each, len(sites))):
        write_tool(planter, spvmin, result, operation)
        if run(planter, module, faulty).status != 0 or run(*device, faulty, "--compare", good).status != 4:
            continue
        with tempfile.TemporaryDirectory() as folder:
            options = ["-o", f"{folder}/out.spv", "-j1", "--step-limit", "1", "--wrong-result"]
            reduced = run(spvmin, module, *options, "--", planter, "{}", "{out}")
        found.append((stage[1], reduced.status == 0))
        if reduced.status != 0:
            why = reduced.text.rpartition("error: ")[2].partition("\n")[0]
            print(f"missed: {module.name}, {operation} at {result}: {why}", flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("modules", type=Path, help="a folder of .spv files")
    parser.add_argument("--spvmin", type=Path, default=ROOT / "target/release/spvmin")
    parser.add_argument("--each", type=int, default=2, help="the most faults to plant in one module")
    parser.add_argument("--sample", type=int, help="how many of the modules to take [default: all]")
    parser.add_argument("--seed", type=int, default=0, help="which sample to take")
    args = parser.parse_args()
    modules = sorted(args.modules.glob("*.spv"))
    random.Random(args.seed).shuffle(modules)
    counts: Counter[tuple[str, bool]] = Counter()
    for module in modules[: args.sample]:
        with tempfile.TemporaryDirectory() as scratch:
            for stage, has_started in starts(args.spvmin.resolve(), module, args.each, Path(scratch)):
                counts.update([(stage, has_started), ("All", has_started)])
    for stage in sorted({stage for stage, _ in counts}):
        started, total = counts[stage, True], counts[stage, True] + counts[stage, False]
        print(f"{stage}: it starts on {started} of {total} visible faults ({started / total:.1%})")


if __name__ == "__main__":
    main()
