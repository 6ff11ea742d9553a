#!/usr/bin/env python3
"""Gives every module in a folder to `spvmin vulkan`, under the validation layers, and sorts the outcomes.

    benches/pipelines.py target/release/spvmin FOLDER

Exits 1 if `compile` builds under 98% of the modules that are valid for Vulkan and that the device supports.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tools import ENVIRONMENTS, is_valid

INVALID = "invalid for Vulkan"
UNSUPPORTED = "not supported by the device"
DONE = "done"


@dataclass(frozen=True)
class Outcome:
    kind: str
    causes: frozenset[str] = frozenset()
    layer_errors: frozenset[str] = frozenset()


def attempt(spvmin: Path, command: str, device: str, module: Path) -> Outcome:
    if not is_valid(module.read_bytes(), ENVIRONMENTS[0]):
        return Outcome(INVALID)
    env = os.environ | {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "MESA_SHADER_CACHE_DISABLE": "true"}
    arguments = [str(spvmin.resolve()), "vulkan", command, "--device", device, str(module)]
    try:
        ran = subprocess.run(
            arguments, env=env, capture_output=True, text=True, errors="replace", timeout=60, check=False
        )
    except subprocess.TimeoutExpired:
        return Outcome("timed out")
    errors = frozenset(
        f"{name} ({re.sub(r'0x[0-9a-f]+', 'N', text).split(' The Vulkan spec')[0][:130]})"
        for name, text in re.findall(r"Validation Error: \[ (\S+) \](?:.*MessageID = \S+ \|)? (.*)", ran.stdout)
    )
    message = next((line for line in ran.stderr.splitlines() if line.startswith("error: ")), "")
    if " lacks: " in message:
        return Outcome(UNSUPPORTED, frozenset(message.split(" lacks: ")[1].split("; ")), errors)
    cause = re.sub(r"\b\d+\b", "N", message.replace(str(module), "FILE").split(": ")[-1])
    kinds = {0: DONE, 2: "could not try", 3: "refused by the driver"}
    kind = kinds.get(ran.returncode, f"crashed with status {ran.returncode}")
    return Outcome(kind, frozenset([cause] if cause else []), errors)


def show(groups: dict[str, list[str]]) -> None:
    for cause, names in sorted(groups.items(), key=lambda group: -len(group[1])):
        print(f"  {len(names):4}  {cause}: {' '.join(names[:6])}{' ...' if len(names) > 6 else ''}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spvmin", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--command", choices=["compile", "run"], default="compile")
    parser.add_argument("--device", default="llvmpipe")
    args = parser.parse_args()

    kinds: dict[str, int] = defaultdict(int)
    causes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    layer_errors: dict[str, list[str]] = defaultdict(list)
    for module in sorted(args.folder.glob("*.spv")):
        outcome = attempt(args.spvmin, args.command, args.device, module)
        kinds[outcome.kind] += 1
        if outcome.kind not in (DONE, INVALID):
            for cause in outcome.causes or ["no message"]:
                causes[outcome.kind][cause].append(module.stem)
        for error in outcome.layer_errors:
            layer_errors[error].append(module.stem)

    for kind, count in sorted(kinds.items()):
        print(f"{count} {kind}")
        show(causes[kind])
    print(f"{len({name for names in layer_errors.values() for name in names})} drew errors from the layers")
    show(layer_errors)
    supported = sum(count for kind, count in kinds.items() if kind not in (INVALID, UNSUPPORTED))
    print(f"{kinds[DONE]} of {supported} valid and supported modules: {kinds[DONE] / max(supported, 1):.1%}")
    return 0 if args.command == "run" or kinds[DONE] >= 0.98 * supported > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
