#!/usr/bin/env python3
"""Counts the failures for which --report finds a workaround, and what that costs.

    benches/workarounds.py target/release/spvmin --cases cases.toml -k crash- -k error-
    benches/workarounds.py target/release/spvmin --stand-in FOLDER [--count 24] [-- OPTION...]

The cases are those of reports.py. With --stand-in, the bugs of miscompile.py take turns, and each gets the next
module of the folder on which it shows. Each workaround is tested again here, with the plain command.
"""

import argparse
import itertools
import json
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from drift import changes, shows, tool
from miscompile import BUGS
from reports import reductions

# A name, the arguments that reduce it, and a command that must succeed with the workaround for `{}`.
Case = tuple[str, list[str], list[str]]


def cases_of_bug(args: argparse.Namespace, bug: str) -> Iterator[Case]:
    modules = sorted(args.stand_in.glob("*.spv"))
    random.Random(bug).shuffle(modules)
    options = ["--seed", "0", *args.command]
    for module in modules:
        with tempfile.TemporaryDirectory() as scratch:
            if module.stat().st_size > args.max_bytes or not changes(module, bug, Path(scratch)):
                continue
        if shows(args.spvmin, module, bug, options):
            check = [str(args.spvmin), "interpret", "{}", *options, *tool(bug)]
            yield f"{bug} {module.name}", [str(module), "--wrong-result", *options, *tool(bug)], check


def cases(args: argparse.Namespace) -> Iterator[Case]:
    for name, arguments in reductions(args):
        yield name, arguments, arguments[arguments.index("--") + 1 :]
    if args.stand_in:
        rows = itertools.zip_longest(*(cases_of_bug(args, bug) for bug in BUGS))
        yield from itertools.islice((case for row in rows for case in row if case), args.count)


def measure(spvmin: Path, case: Case, folder: Path) -> tuple[int | None, float]:
    """The edits of the workaround, if there is one, and its runs for each of the reduction's."""
    name, arguments, check = case
    figures = folder / "figures.json"
    options: list[str | Path] = ["-j1", "-o", folder / "out.spv", "--report", folder / "report", "--json", figures]
    done = subprocess.run([spvmin, *options, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"{name}: {done.stderr.splitlines()[-1]}", flush=True)
        return None, 0
    summary = json.loads(figures.read_text())
    edits, runs, before = (
        summary["workaround_edits"],
        summary["workaround_runs"],
        summary["runs"] - summary["report_runs"],
    )
    if edits:
        check[check.index("{}")] = str(folder / "report/workaround.spv")
        subprocess.run(check, capture_output=True, check=True)
    words = done.stderr.partition("workaround")[2].splitlines()
    print(
        f"{name:34}{edits or '-':>3} edits{runs:4} of{before:4} runs  {words[1 if edits else 0].strip()[:90]}",
        flush=True,
    )
    return edits, runs / before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spvmin", type=Path)
    parser.add_argument("--cases", type=Path)
    parser.add_argument("-k", action="append", metavar="TEXT", help="only cases whose name holds TEXT")
    parser.add_argument("--prelude", default="", help="shell code that runs before each case's command")
    parser.add_argument("--stand-in", type=Path, metavar="FOLDER")
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--max-bytes", type=int, default=30_000, help="pass over larger modules of the folder")
    parser.add_argument("command", nargs="*", metavar="OPTION", help="for every run of a shader, such as --size 4")
    parser.set_defaults(triage=None)
    args = parser.parse_intermixed_args()

    rows = []
    for case in cases(args):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(args.spvmin, case, Path(folder)))
    found = [edits for edits, _ in rows if edits]
    print(f"{len(found)} of {len(rows)} have a workaround, of {median(found or [0]):g} edits at the median")
    costs = [cost for _, cost in rows]
    print(f"its runs are {median(costs):.0%} of the reduction's at the median, and at most {max(costs):.0%}")


if __name__ == "__main__":
    main()
