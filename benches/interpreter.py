#!/usr/bin/env python3
"""Measures the interpreter against a Vulkan driver, which VK_ICD_FILENAMES chooses.

It counts the modules that are interpreted, names those that `vulkan check` does not pass, and compares times.
"""

import argparse
import os
import re
import resource
import statistics
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tools import ROOT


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("modules", type=Path, help="a folder of .spv files")
    parser.add_argument("--spvmin", type=Path, default=ROOT / "target/release/spvmin")
    args = parser.parse_args()
    coverage(args.spvmin, sorted(args.modules.glob("*.spv")))


if __name__ == "__main__":
    main()
