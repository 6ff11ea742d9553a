#!/bin/sh
# Interesting when two devices disagree on what the compute or fragment shader in FILE writes.
# For example, `differs-between-devices.sh llvmpipe radv shader.spv`. A device is a number from
# `spvmin vulkan devices`, or part of the name of a device or its driver.
# Exits 0 if both ran and the outputs differ beyond the tolerance, 1 if not, and 2 on a usage error.
# A shader whose outputs differ from one run to the next is not interesting.
#
# SPVMIN           the program [default: spvmin]
# SPVMIN_FIRST_DRIVER, SPVMIN_SECOND_DRIVER
#                  the manifest of the Vulkan driver for each side [default: all that are installed]
# SPVMIN_RUN_ARGS  options for `spvmin vulkan run`, split at spaces, such as "--seed 3 --tolerance 0.01"
set -fu

if [ $# -ne 3 ]; then
    echo "usage: differs-between-devices.sh DEVICE DEVICE FILE" >&2
    exit 2
fi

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

first=${SPVMIN_FIRST_DRIVER:-} second=${SPVMIN_SECOND_DRIVER:-}
run "$first" --device "$1" --save "$scratch" -- "$3" || exit 1
run "$second" --device "$2" --compare "$scratch" -- "$3"
[ $? -eq 4 ] || exit 1
run "$first" --device "$1" --compare "$scratch" -- "$3" && exit 0
echo "the shader differs from itself" >&2
exit 1
