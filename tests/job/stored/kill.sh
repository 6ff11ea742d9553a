#!/bin/sh
echo run >>runs
"$SCRIPTS/has-opcodes.sh" 252 "$1"
