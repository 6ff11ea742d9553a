#!/usr/bin/env python3
"""Applies each optimizer rewrite to every valid module in a folder, beside spirv-opt's.

    benches/rewrites.py target/release/spvmin [FOLDER]

For each rewrite it counts failures, invalid results, and the modules that each tool changes. For
split-descriptors it also compares the sets, bindings and names of the variables that are used.
"""

import argparse
import re
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import ENVIRONMENTS, ROOT, is_valid, output, tool

PEER_FLAGS = {
    "split-descriptors": "--descriptor-scalar-replacement",
    "sroa": "--scalar-replacement",
    "wrap-opkill": "--wrap-opkill",
    "ccp": "--ccp",
    "inline": "--inline-entry-points-exhaustive",
    "mem2reg": "--ssa-rewrite",
}


def optimized(module: bytes, *flags: str) -> bytes | None:
    return output([tool("spirv-opt"), "--skip-validation", *flags, "-", "-o", "-"], module)


def assembly(module: bytes) -> str:
    return (output([tool("spirv-dis"), "--raw-id", "--no-header", "-"], module) or b"").decode(errors="replace")


def substance(module: bytes) -> list[str]:
    """The module without its constants, which spirv-opt adds even where it changes nothing."""
    return [line.strip() for line in assembly(module).splitlines() if "= OpConstant" not in line]


def descriptors(module: bytes) -> set[tuple[str, str, str]]:
    """The set, binding and name of each variable that code uses."""
    text = assembly(module)
    sets, bindings = (
        dict(re.findall(rf"OpDecorate (%\d+) {kind} (\d+)", text)) for kind in ("DescriptorSet", "Binding")
    )
    names = dict(re.findall(r'OpName (%\d+) "(.*)"', text))
    used = set(re.findall(r"%\d+", text.partition(" OpFunction ")[2]))
    return {(sets[key], bindings[key], names.get(key, "")) for key in sets.keys() & bindings.keys() & used}


def examine(spvmin: str, path: Path) -> list[tuple[str, str]]:
    """Pairs of a rewrite and something that is true of it on this module."""
    module = path.read_bytes()
    environment = next((flags for flags in ENVIRONMENTS if is_valid(module, flags)), None)
    if environment is None:
        return []
    findings = []
    untouched = substance(optimized(module) or module)
    for name, flag in PEER_FLAGS.items():
        ours, peer = output([spvmin, "apply", "-", "-o", "-", "--pass", name], module), optimized(module, flag)
        we_change, peer_changes = ours not in (None, module), peer is not None and substance(peer) != untouched
        facts = {
            "modules": True,
            "failed": ours is None,
            "invalid": ours is not None and we_change and not is_valid(ours, environment),
            "changed": we_change,
            "peer changed": peer_changes,
            "only peer": peer_changes and not we_change,
        }
        if name == "split-descriptors" and ours and peer and we_change and peer_changes:
            facts["other bindings"] = descriptors(ours) != descriptors(peer)
        findings += [(name, fact) for fact, holds in facts.items() if holds]
    return findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spvmin")
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "corpora")
    args = parser.parse_args()
    paths = sorted(args.folder.glob("*.spv"))
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    with ThreadPoolExecutor() as pool:
        for path, findings in zip(paths, pool.map(lambda path: examine(args.spvmin, path), paths)):
            for finding in findings:
                found[finding].append(path.stem)

    columns = ["modules", "failed", "invalid", "changed", "peer changed", "only peer"]
    print(f"{'rewrite':18}" + "".join(f"{column:>14}" for column in columns))
    for name in PEER_FLAGS:
        print(f"{name:18}" + "".join(f"{len(found[name, column]):>14}" for column in columns))
    for (name, fact), modules in found.items():
        if modules and fact in ("failed", "invalid", "only peer", "other bindings"):
            print(f"{name}, {fact}: {' '.join(modules)}")
    return int(any(found[name, fact] for name in PEER_FLAGS for fact in ("failed", "invalid")))


if __name__ == "__main__":
    sys.exit(main())
