"""What the benchmarks share: finding programs, and measuring one."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The validator's flags, the stricter first.
ENVIRONMENTS: list[list[str]] = [["--target-env", "vulkan1.3", "--scalar-block-layout"], []]


@cache
def tool(name: str) -> str:
    """A program from $SPVMIN_TOOLS or PATH, as spvmin itself would choose."""
    found = shutil.which(name, path=os.environ.get("SPVMIN_TOOLS")) or shutil.which(name)
    return found or sys.exit(f"{name} was not found; install SPIRV-Tools, or set SPVMIN_TOOLS")


def output(command: list[str], stdin: bytes) -> bytes | None:
    done = subprocess.run(command, input=stdin, capture_output=True, check=False)
    return None if done.returncode else done.stdout


def is_valid(module: bytes, environment: list[str]) -> bool:
    return output([tool("spirv-val"), *environment, "-"], module) is not None


@dataclass(frozen=True)
class Usage:
    """Wall time, then the CPU time and peak memory of one process without its children."""

    seconds: float
    own_seconds: float
    megabytes: float


def usage(command: Sequence[str | Path], statuses: Sequence[int] = (0,)) -> Usage:
    """Runs a command in silence, and raises an error unless it ends with one of the statuses. Linux only."""
    start, peak = time.monotonic(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    folder = Path(f"/proc/{process.pid}")
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", (folder / "status").read_text()))])
        time.sleep(0.005)
    ticks = sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:13]))
    if process.wait() not in statuses:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(time.monotonic() - start, ticks / os.sysconf("SC_CLK_TCK"), peak / 1024)
