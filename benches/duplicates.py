#!/usr/bin/env python3
"""How many different results the inputs of one failure give.

    benches/duplicates.py target/release/spvmin modules -- spirv-cross {} --hlsl --shader-model 62

Triage sorts the modules into buckets. Every input of the ten largest is then reduced alone, and the
results are compared byte for byte.
"""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

BUCKETS = 10


def largest_buckets(spvmin: str, modules: Path, command: list[str], folder: Path) -> list[tuple[str, list[Path]]]:
    sort = [spvmin, "triage", str(modules), "-o", str(folder), "--per-bucket", "0", "--", *command]
    # Its exit status says whether there are new buckets.
    subprocess.run(sort, capture_output=True, check=False)
    buckets: dict[str, list[Path]] = defaultdict(list)
    for entry in json.loads((folder / "summary.json").read_text())["inputs"]:
        if entry.get("signature"):
            buckets[entry["signature"]].append(modules / entry["path"])
    return sorted(buckets.items(), key=lambda bucket: (-len(bucket[1]), bucket[0]))[:BUCKETS]


def reduced(spvmin: str, source: Path, command: list[str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "out.spv"
        reduce = [spvmin, "-q", "-j1", "--crash", str(source), "-o", str(result), "--", *command]
        subprocess.run(reduce, capture_output=True, check=True)
        return result.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spvmin")
    parser.add_argument("modules", type=Path)
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        buckets = largest_buckets(args.spvmin, args.modules.resolve(), args.command, Path(folder) / "triage")
    print("inputs  results  signature")
    counts = []
    for signature, sources in buckets:
        counts.append(len({reduced(args.spvmin, source, args.command) for source in sources}))
        print(f"{len(sources):6}{counts[-1]:9}  {signature[:90]}", flush=True)
    print(f"{mean(counts):.1f} results a bucket")


if __name__ == "__main__":
    main()
