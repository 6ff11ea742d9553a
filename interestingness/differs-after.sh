#!/bin/sh
# Interesting when a tool changes what the compute or fragment shader in FILE writes.
# For example, `differs-after.sh spirv-opt -O shader.spv` runs `spirv-opt -O shader.spv -o NEW`,
# and then both modules on the same inputs.
# Exits 0 if both ran and the outputs differ beyond the tolerance, 1 if not, and 2 on a usage error.
#
# SPVMIN           the program [default: spvmin]
# SPVMIN_RUN_ARGS  options for `spvmin vulkan run`, split at spaces, such as "--seed 3 --tolerance 0.01"
set -fu

if [ $# -lt 2 ]; then
    echo "usage: differs-after.sh TOOL [ARGUMENT...] FILE" >&2
    exit 2
fi
for file; do :; done

run() {
    # shellcheck disable=SC2086 # The options are meant to be split.
    "${SPVMIN:-spvmin}" vulkan run ${SPVMIN_RUN_ARGS:-} "$@" >/dev/null
}

trap '' TERM # A run that is no longer needed is ended, and must not lose track of the folder.
scratch=$(mktemp -d) || exit 2
trap 'trap "" TERM; rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

"$@" -o "$scratch/after.spv" || exit 1
run --save "$scratch/before" -- "$file" || exit 1
run --compare "$scratch/before" -- "$scratch/after.spv"
[ $? -eq 4 ]
