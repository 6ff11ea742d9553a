#!/usr/bin/env python3
"""Sorts many distinct inputs into buckets, beside `xargs -P` running the same command on them.

    benches/triage.py target/release/spvmin FOLDER -- spirv-cross {} --hlsl --shader-model 62

The inputs are FOLDER's modules in turn, each with a generator word of its own so that no two are equal.
The command must not crash on them, since xargs stops at a signal.
"""

import argparse
import itertools
import os
import struct
import tempfile
from pathlib import Path

from tools import usage

GENERATOR = slice(8, 12)
NOTHING_NEW, NEW_BUGS, XARGS_SAW_FAILURES = 0, 3, 123


def write_inputs(modules: list[bytes], count: int, folder: Path) -> list[Path]:
    folder.mkdir()
    paths = [folder / f"{number}.spv" for number in range(count)]
    for number, (path, module) in enumerate(zip(paths, itertools.cycle(modules))):
        path.write_bytes(module[: GENERATOR.start] + struct.pack("<I", number) + module[GENERATOR.stop :])
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spvmin", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("command", nargs="+", help="the tool, with {} for the module")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--min-bytes", type=int, default=0, help="leave out smaller modules, to see the memory")
    args = parser.parse_args()
    modules = [path.read_bytes() for path in sorted(args.folder.glob("*.spv")) if path.stat().st_size >= args.min_bytes]

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        paths = write_inputs(modules, args.count, scratch / "inputs")
        print(f"{len(paths)} inputs, {sum(path.stat().st_size for path in paths) / 1e6:.0f} MB")
        xargs = ["xargs", "-a", str(scratch / "list"), "-P", str(os.cpu_count()), "-I", "{}", *args.command]
        (scratch / "list").write_text("".join(f"{path}\n" for path in paths))
        plain = usage(xargs, (0, XARGS_SAW_FAILURES))
        print(f"{'xargs':28}{plain.seconds:7.1f} s")
        for number, options in enumerate([["--no-validate"], []]):
            triage = [args.spvmin, "triage", scratch / "inputs", "-o", scratch / str(number), "--per-bucket", "0"]
            ours = usage([*triage, *options, "--", *args.command], (NOTHING_NEW, NEW_BUGS))
            ratio = ours.seconds / plain.seconds
            print(f"{' '.join(['triage', *options]):28}{ours.seconds:7.1f} s  x{ratio:.2f}  {ours.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
