#!/bin/sh
echo run >>runs
if "$SCRIPTS/has-opcodes.sh" 136 "$1"; then
    echo "error: cannot divide" >&2
    exit 1
fi
