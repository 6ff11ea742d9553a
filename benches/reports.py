#!/usr/bin/env python3
"""Measures reports: how readable their modules are, what that costs, and whether their GLSL reproduces.

    benches/reports.py target/release/spvmin --cases cases.toml -k crash- -k error-
    benches/reports.py target/release/spvmin --triage triage/ -- spirv-cross {} --hlsl

A case has a `name`, an `input` beside the file, a shell command to `run` on "$1", its exit `status`, and
patterns for its `output`. Of a triage, each bucket's original is reduced again, so that its runs can be counted.
Every figure but the runs is taken from the report's files, with SPIRV-Tools, glslang and reproduce.sh.
"""

import argparse
import json
import re
import shlex
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tools import output, tool


@dataclass(frozen=True)
class Measured:
    is_defined: bool
    growth: float
    extra_runs: float
    # Each is None where the report shows no GLSL.
    compiles: bool | None
    reproduces: bool | None


def reductions(args: argparse.Namespace) -> Iterator[tuple[str, list[str]]]:
    """Each case's name, with the arguments that reduce it."""
    for case in tomllib.loads(args.cases.read_text())["case"] if args.cases else []:
        if not args.k or any(text in case["name"] for text in args.k):
            patterns = [f"--match={pattern}" for pattern in case.get("output", [])]
            command = ["sh", "-c", f"{args.prelude}\n{case['run']}\nexit", "sh", "{}"]
            source = str(args.cases.parent / case["input"])
            yield case["name"], [source, f"--status={case['status']}", *patterns, "--", *command]
    for original in sorted(args.triage.glob("buckets/*/original.spv")) if args.triage else []:
        yield original.parent.name[-40:], [str(original), "--crash", "--", *args.command]


def status(report: Path, module: str) -> int:
    return subprocess.run(["./reproduce.sh", module], cwd=report, capture_output=True, check=False).returncode


def measure(spvmin: Path, arguments: list[str], folder: Path) -> Measured:
    report, figures = folder / "report", folder / "figures.json"
    options: list[str | Path] = ["-q", "-j1", "-o", folder / "out.spv", "--report", report, "--json", figures]
    subprocess.run([spvmin, *options, *arguments], check=True, capture_output=True)
    summary = json.loads(figures.read_text())
    smallest, readable = (report / "reduced.spv").read_bytes(), (report / "readable.spv").read_bytes()
    listing = output([tool("spirv-dis"), "-"], readable) or b"OpUndef"

    compiles = reproduces = None
    page = (report / "report.md").read_text()
    if shown := re.search(r"^glslang (.* reduced\.glsl .*)$", page, re.MULTILINE):
        compiler = [tool("glslangValidator"), *shlex.split(shown[1])]
        compiles = subprocess.run(compiler, cwd=report, capture_output=True, check=False).returncode == 0
        reproduces = "reduced.glsl` reproduces" in page and status(report, "compiled.spv") == status(
            report, "reduced.spv"
        )
    return Measured(
        is_defined=not re.search(rb"OpUndef|OpUnreachable", listing),
        growth=len(readable) / len(smallest),
        extra_runs=summary["report_runs"] / (summary["runs"] - summary["report_runs"]),
        compiles=compiles,
        reproduces=reproduces,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spvmin", type=Path)
    parser.add_argument("--cases", type=Path)
    parser.add_argument("-k", action="append", metavar="TEXT", help="only cases whose name holds TEXT")
    parser.add_argument("--prelude", default="", help="shell code that runs before each case's command")
    parser.add_argument("--triage", type=Path, help="the output folder of a triage with the command")
    parser.add_argument("command", nargs="*")
    args = parser.parse_intermixed_args()

    rows = []
    for name, arguments in reductions(args):
        with tempfile.TemporaryDirectory() as folder:
            row = measure(args.spvmin, arguments, Path(folder))
        glsl = "no GLSL" if row.compiles is None else "reproduces" if row.reproduces else "does not reproduce"
        kind = "defined" if row.is_defined else "UNDEFINED"
        print(f"{name:42}{kind:11}x{row.growth:.2f} bytes  +{row.extra_runs:4.0%} runs  {glsl}", flush=True)
        rows.append(row)
    shown = [row for row in rows if row.compiles is not None]
    print(f"{sum(row.is_defined for row in rows)} of {len(rows)} have nothing undefined")
    print(f"median size x{median(row.growth for row in rows):.2f}, runs +{median(row.extra_runs for row in rows):.0%}")
    compiling, reproducing = sum(bool(row.compiles) for row in shown), sum(bool(row.reproduces) for row in shown)
    print(f"{len(shown)} show GLSL: {compiling} compile, {reproducing} reproduce")


if __name__ == "__main__":
    main()
