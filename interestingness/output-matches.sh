#!/bin/sh
# Interesting when COMMAND, given the module as its last argument, prints a match for the extended
# regular expression PATTERN, however it exits.
#
#     spvmin in.spv -o out.spv -- output-matches.sh 'register spill' my-compiler --stats
#
# `spvmin --match` does the same. Start from this when a match is only a part of your condition.

if [ $# -lt 3 ]; then
    echo "usage: output-matches.sh PATTERN COMMAND... MODULE" >&2
    exit 2
fi
pattern=$1
shift
output=$("$@" 2>&1)
status=$?
printf '%s' "$output" | grep -aE -e "$pattern" >/dev/null && exit 0
# A command that cannot be started says nothing about the module, and spvmin must hear of that.
if [ $status -eq 126 ] || [ $status -eq 127 ]; then
    printf '%s\n' "$output" >&2
    exit $status
fi
exit 1
