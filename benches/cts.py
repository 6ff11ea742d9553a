#!/usr/bin/env python3
"""Runs the Vulkan CTS's Amber scripts under `spvmin interpret`, and counts those that hold.

    benches/cts.py target/release/spvmin VK-GL-CTS/external/vulkancts/data/vulkan/amber

A script is "compute" if all its pipelines are, "mixed" if only some are, and else "graphics".
One that has no expectation is counted apart, since nothing in it can hold.
Exits 1 if a script is called wrong, or fewer than 90% of the compute scripts hold.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

KINDS = ("compute", "mixed", "graphics")
OUTCOMES = {0: "hold", 2: "not judged", 4: "wrong", 5: "undefined"}
COMPUTE = re.compile(r"^\s*(PIPELINE\s+compute|\[compute shader)", re.MULTILINE)
OTHER = re.compile(r"^\s*(PIPELINE\s+(graphics|ray_tracing)|\[(vertex|fragment) shader)", re.MULTILINE)
EXPECTATION = re.compile(r"^\s*(EXPECT|(relative )?probe)\s", re.MULTILINE)


class Result(NamedTuple):
    path: Path
    outcome: str
    # Whether some expectation is met by only some of the values that Vulkan allows.
    is_narrow: bool
    reason: str


def kind_of(text: str) -> str:
    if not COMPUTE.search(text):
        return "graphics"
    return "mixed" if OTHER.search(text) else "compute"


def run(spvmin: str, path: Path, seconds: float) -> Result:
    command = [spvmin, "interpret", str(path)]
    try:
        ran = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return Result(path, "too slow", False, f"more than {seconds} seconds")
    message = ran.stderr.strip().partition("\n")[0].rpartition(str(path))[2]
    reason = re.sub(r"%?\b[0-9]+\b", "N", re.sub(r"^: line [0-9]+: ", "", message))[:110]
    outcome = OUTCOMES.get(ran.returncode, f"exit {ran.returncode}")
    return Result(path, outcome, "only for some" in ran.stdout, reason)


def summarize(kind: str, results: list[Result], is_verbose: bool) -> float:
    held = [result for result in results if result.outcome == "hold"]
    share = len(held) / max(len(results), 1)
    narrow = sum(result.is_narrow for result in held)
    print(f"{kind}: {len(held)} of {len(results)} hold ({share:.1%}), {narrow} of them narrowly")
    rest = [result for result in results if result.outcome != "hold"]
    print(f"  {dict(Counter(result.outcome for result in rest))}")
    for reason, count in Counter(result.reason for result in rest).most_common(8):
        print(f"  {count:4} {reason}")
    for result in rest:
        if is_verbose or result.outcome == "wrong":
            print(f"  {result.outcome}: {result.path}: {result.reason}")
    return share


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("spvmin")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kind", choices=KINDS, action="append", help="only these scripts")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=float, default=120, help="for each script, in seconds")
    parser.add_argument("--verbose", action="store_true", help="list each that does not hold")
    args = parser.parse_args()

    texts = {path: path.read_text(errors="replace") for path in args.folder.rglob("*.amber")}
    if not texts:
        parser.error(f"{args.folder} has no .amber files")
    is_good = True
    for kind in args.kind or KINDS:
        own = sorted(path for path, text in texts.items() if kind_of(text) == kind)
        paths = [path for path in own if EXPECTATION.search(texts[path])]
        with ThreadPoolExecutor(args.jobs) as pool:
            results = list(pool.map(lambda path: run(args.spvmin, path, args.timeout), paths))
        share = summarize(kind, results, args.verbose)
        print(f"  {len(own) - len(paths)} more have no expectation", flush=True)
        is_good &= all(result.outcome != "wrong" for result in results)
        is_good &= kind != "compute" or share >= 0.9
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
