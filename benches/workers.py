#!/usr/bin/env python3
"""Compares the time for each test run of two builds, on one reduction with one job.

    benches/workers.py OLD NEW [--rounds 5] -- ARGUMENTS...

ARGUMENTS are those of a reduction without -o; the word `spvmin` in them stands for each build itself.
The builds take turns, and the median of each is shown. A run's time is the whole reduction's over its runs.
"""

import argparse
import json
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools import usage


@dataclass(frozen=True)
class Reduction:
    seconds: float
    runs: int
    result: bytes


def reduce(binary: Path, arguments: list[str]) -> Reduction:
    words = [str(binary) if word == "spvmin" else word for word in arguments]
    with tempfile.TemporaryDirectory() as folder:
        output, figures = Path(folder, "out.spv"), Path(folder, "out.json")
        seconds = usage([binary, "-j1", "-o", output, "--json", figures, *words]).seconds
        return Reduction(seconds, json.loads(figures.read_text())["runs"], output.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binaries", type=Path, nargs=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("arguments", nargs="+")
    args = parser.parse_args()

    rounds = [[reduce(binary.resolve(), args.arguments) for binary in args.binaries] for _ in range(args.rounds)]
    medians = []
    for binary, own in zip(args.binaries, zip(*rounds, strict=True), strict=True):
        medians.append(statistics.median(it.seconds / it.runs for it in own))
        print(f"{binary}: {1000 * medians[-1]:.1f} ms a run, {own[0].runs} runs, {len(own[0].result)} bytes")
    results = {it.result for both in rounds for it in both}
    print(f"{medians[0] / medians[1]:.2f} times less, with {'the same' if len(results) == 1 else 'other'} bytes")


if __name__ == "__main__":
    main()
