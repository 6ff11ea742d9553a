#!/usr/bin/env python3
"""Reduces each case with spvmin and with spirv-reduce, and prints a Markdown table.

    benches/compare.py target/release/spvmin [--cases FILE] [--plot FILE.svg]

benches/corpora.toml, the default, explains the format of a case list. The plot needs matplotlib.
Exits 1 if a result of spvmin's is not interesting, or is invalid where the input was valid.
"""

import argparse
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from reduction import Case, Result, reduce
from tools import ROOT, tool


@dataclass(frozen=True)
class Row:
    """spvmin runs twice: with one job for the counts, and on all cores for the time."""

    case: Case
    serial: Result
    parallel: Result
    peer: Result

    def runs_to_match(self) -> tuple[int, int]:
        return self.serial.runs_to(self.peer.size), self.peer.runs_to(self.peer.size)

    def __str__(self) -> str:
        ours, peer = self.serial, self.peer
        cells = [
            self.case.name + ("" if peer.has_finished else " (unfinished)"),
            f"{self.case.input.stat().st_size:,}",
            f"{ours.size:,} / {peer.size:,}",
            f"{ours.runs:,} / {peer.runs:,}",
            "{:,} / {:,}".format(*self.runs_to_match()),
            f"{self.parallel.seconds:.1f} / {peer.seconds:.1f}",
        ]
        return f"| {' | '.join(cells)} |"


def print_means(rows: list[Row]) -> None:
    # A case that spirv-reduce does not finish would swamp every ratio.
    finished = [row for row in rows if row.peer.has_finished]
    ratios: list[Callable[[Row], float]] = [
        lambda row: row.peer.size / row.serial.size,
        lambda row: row.peer.runs / row.serial.runs,
        lambda row: row.runs_to_match()[1] / row.runs_to_match()[0],
        lambda row: row.peer.seconds / row.parallel.seconds,
    ]
    if finished:
        means = " | ".join(f"**{geometric_mean(map(ratio, finished)):.2f}**" for ratio in ratios)
        print(f"| **spirv-reduce over spvmin** | | {means} |")
    if floors := [row.serial.size / row.case.smallest for row in rows if row.case.smallest]:
        print(f"\nOver the smallest known modules: {geometric_mean(floors):.2f}, and {max(floors):.2f} at worst.")
    invalid, tried = sum(row.serial.invalid for row in rows), sum(row.serial.tried for row in rows)
    print(f"\n{invalid:,} of spvmin's {tried:,} candidates were invalid.")


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "font.size": 8})
    lines = -(-len(rows) // 4)
    figure, grid = pyplot.subplots(lines, 4, figsize=(10, 1.9 * lines + 0.5), squeeze=False, layout="constrained")
    for axes, row in zip(grid.flat, rows):
        for name, result in (("spvmin", row.serial), ("spirv-reduce", row.peer)):
            runs, sizes = zip(*result.steps, (result.runs, result.size))
            axes.step(runs, sizes, where="post", label=name, marker="o", markevery=[-1], markersize=3)
        axes.set(title=row.case.name, xscale="log", yscale="log")
        axes.minorticks_off()
    for axes in grid.flat[len(rows) :]:
        axes.remove()
    figure.legend(*grid.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel("test runs")
    figure.supylabel("bytes")
    figure.savefig(path, metadata={"Date": None})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spvmin", type=Path)
    parser.add_argument("--cases", type=Path, default=ROOT / "benches/corpora.toml")
    parser.add_argument("-k", metavar="TEXT", default="", help="only the cases whose name holds TEXT")
    parser.add_argument("--cap", type=float, default=240, help="seconds for one reduction (default 240)")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg")
    args = parser.parse_args()
    spvmin = args.spvmin.resolve()
    listed = tomllib.loads(args.cases.read_text(encoding="utf-8-sig"))["case"]

    print("| Case | Input | Bytes | Test runs | Runs to match | Seconds |\n|---|--:|--:|--:|--:|--:|")
    rows, faults = [], 0
    for case in (Case.of(entry, args.cases.parent) for entry in listed if args.k in entry["name"]):
        reducers = [[str(spvmin), "-j1", "--json", "figures.json"], [str(spvmin)], [tool("spirv-reduce")]]
        row = Row(case, *(reduce(reducer, case, spvmin, args.cap) for reducer in reducers))
        rows.append(row)
        print(row, flush=True)
        if not (row.serial.is_sound and row.parallel.is_sound):
            faults += 1
            print(f"{case.name}: spvmin's result is wrong", file=sys.stderr)
    print_means(rows)
    if args.plot and rows:
        plot(rows, args.plot)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
