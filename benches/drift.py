#!/usr/bin/env python3
"""Measures whether a wrong result is reduced to the input's own bug.

    benches/drift.py target/release/spvmin FOLDER [--count 40] [-- OPTION...]

It triages the folder with all the bugs of miscompile.py switched on, and takes modules on which exactly one of them
shows, as evenly over the bugs as it can. Each is reduced with all bugs on, and its result is tried with that one alone.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from miscompile import BUGS

WRONG = 4


def tool(bugs: str) -> list[str]:
    return ["--", sys.executable, "-S", str(Path(__file__).with_name("miscompile.py")), bugs, "{}", "{out}"]


def shows(spvmin: Path, module: Path, bug: str, options: list[str]) -> bool:
    done = subprocess.run([spvmin, "interpret", module, *options, *tool(bug)], capture_output=True, check=False)
    return done.returncode == WRONG


def changes(module: Path, bug: str, scratch: Path) -> bool:
    subprocess.run([*tool(bug)[1:-2], module, scratch / "changed.spv"], check=True)
    return (scratch / "changed.spv").read_bytes() != module.read_bytes()


def sort(spvmin: Path, folder: Path, options: list[str], scratch: Path) -> dict[str, list[Path]]:
    """The modules that show only one bug, by that bug."""
    sorting = ["-q", "-o", str(scratch / "night"), "--per-bucket", "0", "--wrong-result", "--seed", "0", *options]
    subprocess.run([spvmin, "triage", folder, *sorting, *tool("all")], check=False)
    modules = defaultdict(list)
    signatures: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in json.loads((scratch / "night/summary.json").read_text())["inputs"]:
        if entry["outcome"] != "failed" or not entry["valid"]:
            continue
        module = folder / entry["path"]
        bugs = [bug for bug in BUGS if changes(module, bug, scratch) and shows(spvmin, module, bug, options)]
        if len(bugs) == 1:
            modules[bugs[0]].append(module)
            signatures[bugs[0]][entry["signature"]] += 1
    for bug, counts in signatures.items():
        print(f"{bug}: {len(counts)} buckets", *(f"{count:4} {name}" for name, count in counts.items()), sep="\n")
    return modules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spvmin", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("options", nargs="*", help="for every run of a shader, such as --size 4")
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        modules = sort(args.spvmin, args.folder, args.options, scratch)
        rows = itertools.zip_longest(*([(bug, module) for module in own] for bug, own in modules.items()))
        cases = [case for row in rows for case in row if case][: args.count]
        sizes, kept = [], 0
        for bug, module in cases:
            result = scratch / module.name
            reducing = [module, "-o", result, "-q", "--parallel-safe", "--wrong-result", "--seed", "0", *args.options]
            subprocess.run([args.spvmin, *reducing, *tool("all")], check=True)
            has_bug = shows(args.spvmin, result, bug, args.options)
            kept += has_bug
            sizes.append(result.stat().st_size)
            print(f"{module.name:20}{bug:9}{sizes[-1]:6} bytes  {'' if has_bug else 'another bug'}", flush=True)
    print(f"{kept} of {len(cases)} results show the input's bug, at a median of {statistics.median(sizes):.0f} bytes")


if __name__ == "__main__":
    main()
