"""Where the benchmarks find the project and the SPIRV-Tools programs."""

import os
import shutil
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@cache
def tool(name: str) -> str:
    """A program from $SPVMIN_TOOLS or PATH, as spvmin itself would choose."""
    found = shutil.which(name, path=os.environ.get("SPVMIN_TOOLS")) or shutil.which(name)
    return found or sys.exit(f"{name} was not found; install SPIRV-Tools, or set SPVMIN_TOOLS")
