#!/usr/bin/env python3
"""How the reducer's own work grows with the module, and how it gains from more jobs. Linux only.

    benches/scaling.py target/release/spvmin

Each shape is generated at two sizes, with one OpBitReverse in its middle that the test needs.
Time is the reducer's own CPU time, without its children; the validator is off.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tools import ROOT, tool, usage

PRELUDE = """OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint Vertex %main "main" %in %out
OpDecorate %in Location 0
OpDecorate %out Location 0
%void = OpTypeVoid
%fn = OpTypeFunction %void
%bool = OpTypeBool
%u = OpTypeInt 32 0
%pin = OpTypePointer Input %u
%pout = OpTypePointer Output %u
%plocal = OpTypePointer Function %u
%in = OpVariable %pin Input
%out = OpVariable %pout Output
"""
MAIN = "%main = OpFunction %void None %fn\n%entry = OpLabel"
END = "OpReturn\nOpFunctionEnd"
HAS_BIT_REVERSE = r'LC_ALL=C grep -qaP "\xcc\x00\x04\x00"'


def work(index: int, count: int, target: str = "%out") -> str:
    operation = "OpBitReverse" if index == count // 2 else "OpNot"
    return f"%a{index} = OpLoad %u %in\n%b{index} = {operation} %u %a{index}\nOpStore {target} %b{index}"


def many_functions(count: int) -> Iterator[str]:
    yield MAIN
    yield from (f"%c{index} = OpFunctionCall %void %f{index}" for index in range(count))
    yield END
    for index in range(count):
        yield f"%f{index} = OpFunction %void None %fn\n%l{index} = OpLabel\n{work(index, count)}\n{END}"


def selection(index: int) -> str:
    return f"""%x{index} = OpLoad %u %in\n%c{index} = OpIEqual %bool %x{index} %x{index}
OpSelectionMerge %m{index} None\nOpBranchConditional %c{index} %t{index} %m{index}\n%t{index} = OpLabel"""


def one_huge_function(count: int) -> Iterator[str]:
    yield MAIN
    yield from (f"%v{index} = OpVariable %plocal Function" for index in range(count))
    for index in range(count):
        yield f"{selection(index)}\n{work(index, count, f'%v{index}')}\nOpBranch %m{index}\n%m{index} = OpLabel"
        yield f"%r{index} = OpLoad %u %v{index}\nOpStore %out %r{index}"
    yield END


def deep_nesting(count: int) -> Iterator[str]:
    yield MAIN
    yield from (f"{selection(index)}\n{work(index, count)}" for index in range(count))
    yield from (f"OpBranch %m{index}\n%m{index} = OpLabel" for index in reversed(range(count)))
    yield END


def wide_struct(count: int) -> Iterator[str]:
    yield f"%S = OpTypeStruct{' %u' * count}\n%pS = OpTypePointer Function %S"
    yield from (f"%k{index} = OpConstant %u {index}" for index in range(count))
    yield f"{MAIN}\n%s = OpVariable %pS Function"
    for index in range(count):
        yield f"%p{index} = OpAccessChain %plocal %s %k{index}\n{work(index, count, f'%p{index}')}"
    yield f"%r = OpLoad %u %p{count // 2}\nOpStore %out %r\n{END}"


def wide_switch(count: int) -> Iterator[str]:
    yield f"{MAIN}\n%x = OpLoad %u %in\nOpSelectionMerge %m None"
    yield "OpSwitch %x %m " + " ".join(f"{index} %t{index}" for index in range(count))
    for index in range(count):
        yield f"%t{index} = OpLabel\n{work(index, count)}\nOpBranch %m"
    yield "%m = OpLabel\n%p = OpPhi %u %x %entry " + " ".join(f"%b{index} %t{index}" for index in range(count))
    yield f"OpStore %out %p\n{END}"


SHAPES: list[tuple[Callable[[int], Iterator[str]], int]] = [
    (many_functions, 2000),
    (one_huge_function, 1000),
    (deep_nesting, 400),
    (wide_struct, 1600),
    (wide_switch, 3200),
]


def growth(spvmin: str, folder: Path) -> None:
    print(f"{'shape':20}{'bytes':>20}{'result':>12}{'seconds':>20}{'megabytes':>22}")
    source, result = folder / "in.spv", folder / "out.spv"
    for shape, count in SHAPES:
        rows = []
        for size in (count, 10 * count):
            text = PRELUDE + "\n".join(shape(size))
            subprocess.run(
                [tool("spirv-as"), "--target-env", "spv1.0", "-o", source, "-"], input=text.encode(), check=True
            )
            cost = usage([spvmin, "-q", "-j1", "--no-validate", source, "-o", result, "--", HAS_BIT_REVERSE])
            rows.append((source.stat().st_size, result.stat().st_size, cost.own_seconds, cost.megabytes))
        (size1, result1, time1, peak1), (size10, result10, time10, peak10) = rows
        print(
            f"{shape.__name__:20}{f'{size1}/{size10}':>20}{f'{result1}/{result10}':>12}"
            f"{f'{time1:.2f}/{time10:.2f} x{time10 / max(time1, 0.01):.1f}':>20}"
            f"{f'{peak1:.0f}/{peak10:.0f} x{peak10 / peak1:.1f}':>22}",
            flush=True,
        )


def speedup(spvmin: str, folder: Path) -> None:
    """With a test that sleeps, the jobs need no cores of their own."""
    test = ["sh", "-c", 'sleep 0.2; exec "$0" "$@"', str(ROOT / "interestingness/has-opcodes.sh"), "252", "87"]
    seconds = []
    for jobs in ("-j1", "-j8"):
        start = time.monotonic()
        subprocess.run(
            [spvmin, "-q", jobs, ROOT / "corpora/lighting.frag.spv", "-o", folder / "out.spv", "--", *test], check=True
        )
        seconds.append(time.monotonic() - start)
    print(f"a test that sleeps 0.2 s: -j1 {seconds[0]:.1f} s, -j8 {seconds[1]:.1f} s, x{seconds[0] / seconds[1]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spvmin")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        growth(args.spvmin, Path(folder))
        speedup(args.spvmin, Path(folder))


if __name__ == "__main__":
    main()
