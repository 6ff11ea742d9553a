#!/bin/sh
# Interesting when OPTIMIZER succeeds on a valid module and its result is invalid. It is called as
# `OPTIMIZER... MODULE -o RESULT`. The validator's complaint must match the extended regular
# expression PATTERN, or the reduction can slip to another bug; give '' to take any.
#
#     spvmin in.spv -o out.spv -- breaks-validity.sh 'does not dominate' spirv-opt -O
#
# VALIDATOR_ARGS holds flags for spirv-val, such as '--target-env vulkan1.3'.

if [ $# -lt 3 ]; then
    echo "usage: breaks-validity.sh PATTERN OPTIMIZER... MODULE" >&2
    exit 2
fi
pattern=$1
shift
for module; do :; done

validate() {
    # shellcheck disable=SC2086 # The flags are separate words.
    "${SPVMIN_TOOLS:+$SPVMIN_TOOLS/}spirv-val" ${VALIDATOR_ARGS:-} "$1"
}

# Tests run in parallel, so each has a folder of its own.
trap '' TERM # A run that is no longer needed is ended, and must not lose track of the folder.
scratch=$(mktemp -d) || exit 2
trap 'trap "" TERM; rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

validate "$module" || exit 1
"$@" -o "$scratch/result.spv" || exit 1
[ -f "$scratch/result.spv" ] || exit 1
! validate "$scratch/result.spv" >"$scratch/complaint" 2>&1 || exit 1
grep -aE -e "$pattern" "$scratch/complaint"
