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
# With no -q, grep reads to the end, so that the command is not cut short by a closed pipe.
"$@" 2>&1 | grep -aE -e "$pattern" >/dev/null
