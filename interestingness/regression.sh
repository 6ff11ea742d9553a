#!/bin/sh
# Interesting when the program GOOD succeeds on the module, and BAD, another version of it, fails
# and prints a match for the extended regular expression PATTERN; give '' to take any failure.
#
#     spvmin in.spv -o out.spv -- regression.sh 'Assertion' old/spirv-cross new/spirv-cross --msl

if [ $# -lt 4 ]; then
    echo "usage: regression.sh PATTERN GOOD BAD [ARGUMENT...] MODULE" >&2
    exit 2
fi
pattern=$1 good=$2 bad=$3
shift 3
# A program that cannot be started would fail on every module.
if ! command -v "$bad" >/dev/null; then
    # The shell's own complaint is the one that spvmin knows.
    "$bad"
    exit 2
fi

# Most candidates lose the bug, so the failing version goes first.
output=$("$bad" "$@" 2>&1) && exit 1
printf '%s\n' "$output" | grep -aE -e "$pattern" || exit 1
"$good" "$@" >/dev/null
