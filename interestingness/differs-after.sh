#!/bin/sh
# Interesting when a tool changes what the compute or fragment shader in FILE writes.
# For example, `differs-after.sh spirv-opt -O shader.spv` runs `spirv-opt -O shader.spv -o NEW`,
# and then both modules on the same inputs.
# Exits 0 if both ran and the outputs differ beyond the tolerance, 1 if not, and 2 on a usage error.
# A shader whose outputs differ from one run to the next is not interesting.
#
# SPVMIN           the program [default: spvmin]
# SPVMIN_FIRST_DRIVER, SPVMIN_SECOND_DRIVER
#                  the manifest of the Vulkan driver for each side [default: all that are installed]
# SPVMIN_RUN_ARGS  options for `spvmin vulkan run`, split at spaces, such as "--seed 3 --tolerance 0.01"
set -fu

if [ $# -lt 2 ]; then
    echo "usage: differs-after.sh TOOL [ARGUMENT...] FILE" >&2
    exit 2
fi
for file; do :; done

# run DRIVER ARGUMENT...
run() (
    [ -z "$1" ] || export VK_DRIVER_FILES="$1" VK_ICD_FILENAMES="$1"
    shift
    # shellcheck disable=SC2086 # The options are meant to be split.
    exec "${SPVMIN:-spvmin}" vulkan run ${SPVMIN_RUN_ARGS:-} "$@" >/dev/null
)

trap '' TERM # A run that is no longer needed is ended, and must not lose track of the folder.
scratch=$(mktemp -d) || exit 2
trap 'trap "" TERM; rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

"$@" -o "$scratch/after.spv" || exit 1
first=${SPVMIN_FIRST_DRIVER:-} second=${SPVMIN_SECOND_DRIVER:-}
run "$first" --save "$scratch/before" -- "$file" || exit 1
run "$second" --compare "$scratch/before" -- "$scratch/after.spv"
[ $? -eq 4 ] || exit 1
run "$first" --compare "$scratch/before" -- "$file" && exit 0
echo "the shader differs from itself" >&2
exit 1
