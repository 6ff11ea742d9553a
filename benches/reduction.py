"""One reducer on one case. The test itself counts its runs, so both reducers are measured alike."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tools import ENVIRONMENTS, is_valid

# Mesa's AMD driver compiles for a named GPU with none present.
TEST = """#!/bin/sh
echo run >>{log}
ulimit -c 0
radv() {{
    XDG_RUNTIME_DIR=. MESA_SHADER_CACHE_DISABLE=true RADV_FORCE_FAMILY=navi21 \\
    VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/radeon_icd.$(uname -m).json \\
    timeout 20 {spvmin} vulkan compile --force "$1"
}}
output=$({{ {run}; }} 2>&1)
[ $? = {status} ] || exit 1
for pattern in {patterns}; do printf %s "$output" | grep -aEq -- "$pattern" || exit 1; done
wc -c <"$1" >>{log}
"""


@dataclass(frozen=True)
class Case:
    name: str
    input: Path
    run: str
    status: int
    output: list[str]
    smallest: int | None

    @classmethod
    def of(cls, entry: dict[str, Any], folder: Path) -> Self:
        name, source = entry["name"], (folder / entry["input"]).resolve()
        return cls(name, source, entry["run"], entry["status"], entry.get("output", []), entry.get("smallest"))


@dataclass(frozen=True)
class Result:
    size: int
    runs: int
    seconds: float
    steps: list[tuple[int, int]]
    """The runs so far and the bytes, at each smallest module that the test has accepted."""
    has_finished: bool
    is_sound: bool
    tried: int
    invalid: int

    def runs_to(self, size: int) -> int:
        return next((runs for runs, reached in self.steps if reached <= size), self.runs)


def read_log(log: Path) -> tuple[int, list[tuple[int, int]]]:
    runs = 0
    steps: list[tuple[int, int]] = []
    for word in log.read_text().split():
        if word == "run":
            runs += 1
        elif not steps or int(word) < steps[-1][1]:
            steps.append((runs, int(word)))
    return runs, steps


def reduce(reducer: list[str], case: Case, spvmin: Path, cap: float) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        test, result, log, figures = (folder / file for file in ("test.sh", "out.spv", "log", "figures.json"))
        quoted = {"log": shlex.quote(str(log)), "spvmin": shlex.quote(str(spvmin)), "patterns": shlex.join(case.output)}
        test.write_text(TEST.format(run=case.run, status=case.status, **quoted))
        test.chmod(0o755)

        def passes(*command: str | Path) -> bool:
            return subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode == 0

        if not passes(test, case.input):
            sys.exit(f"{case.name}: the input is not interesting with the tools on this machine")
        log.write_text("")
        start = time.monotonic()
        has_finished = passes("timeout", str(cap), *reducer, case.input, "-o", result, "--", test)
        seconds, (runs, steps) = time.monotonic() - start, read_log(log)
        settings = [flags for flags in ENVIRONMENTS if is_valid(case.input.read_bytes(), flags)]
        is_sound = (
            has_finished and passes(test, result) and all(is_valid(result.read_bytes(), flags) for flags in settings)
        )
        # A reducer that was stopped, or has failed, is credited with the smallest module that the test accepted.
        size = result.stat().st_size if has_finished else min([case.input.stat().st_size, *(size for _, size in steps)])
        counts = json.loads(figures.read_text())["passes"] if figures.exists() else []
        tried, invalid = (sum(row[key] for row in counts) for key in ("tried", "invalid"))
        return Result(size, runs, seconds, steps, has_finished, is_sound, tried, invalid)
