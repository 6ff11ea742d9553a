#!/usr/bin/env python3
"""A stand-in optimizer that only has bugs: `miscompile.py BUG,BUG,... IN OUT`, or `all` for the bugs.

Each keeps the module valid. The last three are seldom in a real shader, and often in a reduced one.

sub       swaps the operands of a float subtraction
div       swaps those of a float division
max       takes FMax for FMin
mix       swaps the ends of FMix
select    swaps the arms of a selection
shuffle   swaps the first two components of a shuffle
dot       takes the dot product of the first operand with itself
shift     shifts left where it should shift right
scale     adds a float constant where it should multiply by it
zero      takes x + 0 for x * 0
vector    reverses a vector that is made of scalar constants
square    takes x * x for x + x
"""

import sys
from array import array

BUGS = ("sub", "div", "max", "mix", "select", "shuffle", "dot", "shift", "scale", "zero", "vector", "square")

EXT_INST, CONSTANT, CONSTANT_NULL, SHUFFLE, CONSTRUCT = 12, 43, 46, 79, 80
I_ADD, F_ADD, F_SUB, F_MUL, F_DIV, DOT, SELECT, SHIFT_RIGHT, SHIFT_LEFT = 128, 129, 131, 133, 136, 148, 169, 194, 196
F_MIN, F_MAX, F_MIX = 37, 40, 46


def rewrite(bug: str, op: int, args: list[int], constants: set[int], zeros: set[int]) -> tuple[int, list[int]]:
    """`args` are the operands after the result."""
    if (bug, op) in (("sub", F_SUB), ("div", F_DIV)):
        return op, args[::-1]
    if (bug, op) == ("max", EXT_INST) and args[1:2] == [F_MAX] and len(args) == 4:
        return op, [args[0], F_MIN, *args[2:]]
    if (bug, op) == ("mix", EXT_INST) and args[1:2] == [F_MIX] and len(args) == 5:
        return op, [*args[:2], args[3], args[2], args[4]]
    if (bug, op) == ("select", SELECT):
        return op, [args[0], args[2], args[1]]
    if (bug, op) == ("shuffle", SHUFFLE):
        return op, [*args[:2], args[3], args[2], *args[4:]]
    if (bug, op) == ("dot", DOT):
        return op, [args[0], args[0]]
    if (bug, op) == ("shift", SHIFT_RIGHT):
        return SHIFT_LEFT, args
    if (bug, op) == ("scale", F_MUL) and args[1] in constants - zeros:
        return F_ADD, args
    if bug == "zero" and op in (I_ADD, F_ADD) and zeros.intersection(args):
        return op + 4, args
    if (bug, op) == ("vector", CONSTRUCT) and 1 < len(args) <= 4 and constants.issuperset(args):
        return op, args[::-1]
    if (bug, op) == ("square", F_MUL) and args[0] == args[1]:
        return F_ADD, args
    return op, args


def main() -> None:
    bugs = BUGS if sys.argv[1] == "all" else sys.argv[1].split(",")
    with open(sys.argv[2], "rb") as file:
        words = array("I", file.read())
    constants: set[int] = set()
    zeros: set[int] = set()
    types: dict[int, int] = {}
    start = 5
    while start < len(words):
        count, op = divmod(words[start], 1 << 16)
        args = words[start + 3 : start + count].tolist()
        if op in (CONSTANT, CONSTANT_NULL):
            types[words[start + 2]] = words[start + 1]
            if op == CONSTANT:
                constants.add(words[start + 2])
            if not any(args):
                zeros.add(words[start + 2])
        # A struct's members may differ in type.
        is_mixed = op == CONSTRUCT and len({types.get(arg) for arg in args}) > 1
        if op in (EXT_INST, SHUFFLE, CONSTRUCT) or I_ADD <= op <= SHIFT_RIGHT:
            for bug in () if is_mixed else bugs:
                new_op, new_args = rewrite(bug, op, args, constants, zeros)
                if (new_op, new_args) != (op, args):
                    words[start] += new_op - op
                    words[start + 3 : start + count] = array("I", new_args)
                    break
        start += count
    with open(sys.argv[3], "wb") as file:
        file.write(words.tobytes())


if __name__ == "__main__":
    main()
