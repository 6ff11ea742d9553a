#!/usr/bin/env python3
"""Reduces a Fossilize archive that crashes a command, alone and then buried among many pipelines.

    benches/archives.py target/release/spvmin ARCHIVE [--pipelines 10000] -- COMMAND...

The added pipelines are copies of those that do not crash, each with modules of its own.
Exits 1 if the two reductions do not end in the same failure.
"""

import argparse
import json
import random
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

from tools import usage

START = b"\x81FOSSILIZEDB\0\0\0\x06"
MODULE, GRAPHICS = 4, 6

# The payload of each entry, by its tag and its hash.
Entries = dict[tuple[int, str], bytes]


def read(path: Path) -> Entries:
    data, at, entries = path.read_bytes(), len(START), {}
    while at < len(data):
        size, packing = struct.unpack_from("<II", data, at + 40)
        stored = data[at + 56 : at + 56 + size]
        key = int(data[at : at + 24], 16), data[at + 24 : at + 40].decode()
        entries[key] = zlib.decompress(stored) if packing == 2 else stored
        at += 56 + size
    return entries


def write(path: Path, entries: Entries) -> None:
    with path.open("wb") as file:
        file.write(START)
        for (tag, name), payload in entries.items():
            packed = zlib.compress(payload, 1)
            sizes = struct.pack("<4I", len(packed), 2, zlib.crc32(packed), len(payload))
            file.write(f"{tag:024x}{name}".encode() + sizes + packed)


def pipelines(entries: Entries) -> list[tuple[int, str]]:
    return [key for key in entries if key[0] in (6, 7, 9)]


def bury(entries: Entries, harmless: list[str], total: int) -> Entries:
    chance = random.Random(0)
    buried = dict(entries)
    for _ in range(total - len(pipelines(entries))):
        name = chance.choice(harmless)
        payload = entries[GRAPHICS, name]
        for stage in json.loads(payload)["graphicsPipelines"][name]["stages"]:
            old, new = stage["module"], f"{chance.getrandbits(64):016x}"
            buried[MODULE, new] = entries[MODULE, old].replace(old.encode(), new.encode(), 1)
            payload = payload.replace(old.encode(), new.encode())
        new = f"{chance.getrandbits(64):016x}"
        buried[GRAPHICS, new] = payload.replace(name.encode(), new.encode())
    return buried


def passes_alone(entries: Entries, key: tuple[int, str], command: list[str], path: Path) -> bool:
    others = set(pipelines(entries)) - {key}
    write(path, {other: payload for other, payload in entries.items() if other not in others})
    words = [word.replace("{}", str(path)) for word in command]
    return subprocess.run(words, capture_output=True, check=False).returncode == 0


def reduce(spvmin: Path, archive: Path, command: list[str], folder: Path) -> dict[str, Any]:
    output, summary = folder / "small.foz", folder / "summary.json"
    cost = usage([spvmin, archive, "-o", output, "-j", "1", "--json", summary, "--crash", "--", *command])
    result: dict[str, Any] = json.loads(summary.read_text())
    print(
        f"{len(pipelines(read(archive)))} pipelines, {result['input_bytes']} bytes of SPIR-V: "
        f"{len(pipelines(read(output)))} left, {result['output_bytes']} bytes, {result['runs']} runs, "
        f"{cost.megabytes:.0f} MB, {cost.own_seconds:.1f} CPU-seconds of spvmin's own\n  {result['signature']}",
        flush=True,
    )
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spvmin", type=Path)
    parser.add_argument("archive", type=Path)
    parser.add_argument("command", nargs="+", help="with {} for the archive")
    parser.add_argument("--pipelines", type=int, default=10_000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        alone = reduce(args.spvmin, args.archive, args.command, folder)
        entries = read(args.archive)
        graphics = [key for key in entries if key[0] == GRAPHICS]
        harmless = [key[1] for key in graphics if passes_alone(entries, key, args.command, folder / "one.foz")]
        write(folder / "buried.foz", bury(entries, harmless, args.pipelines))
        buried = reduce(args.spvmin, folder / "buried.foz", args.command, folder)
    return int(alone["signature"] != buried["signature"])


if __name__ == "__main__":
    sys.exit(main())
