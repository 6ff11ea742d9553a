#!/bin/sh
# Runs an application with FILE in place of one of its shaders, and ends as the application does.
# It is for a bug that shows nowhere else. Reduce with --keep-interface, so that each candidate still
# fits the application's pipeline, and with -j 1:
#
#   spvmin dump/0x1f2e.frag -o small.spv --keep-interface -j 1 --crash -- \
#       in-application.sh mesa dump/0x1f2e.frag ./game --level 3
#
# The first word says who replaces the shader: `mesa` (26 or later), or `vkd3d` for vkd3d-proton.
# DUMPED is the name under which that has dumped the shader, with MESA_SPIRV_DUMP_PATH or
# VKD3D_SHADER_DUMP_PATH. The name is how it finds the shader, so it must not have been changed.
# Without --crash, COMMAND is a test that starts the application, and exits 0 if the bug shows.
# Exits 2 on a usage error.
set -u

usage() {
    echo "usage: in-application.sh mesa|vkd3d DUMPED COMMAND [ARGUMENT...] FILE" >&2
    exit 2
}

[ $# -ge 4 ] || usage
replacer=$1 name=${2##*/}
shift 2
case $replacer:$name in
mesa:0x*.* | vkd3d:????????????????*.spv) ;;
mesa:* | vkd3d:*)
    echo "in-application.sh: $name is not a name that $replacer gives to a dumped shader" >&2
    exit 2
    ;;
*) usage ;;
esac

# Takes FILE off the end of the arguments.
left=$#
for word; do
    shift
    left=$((left - 1))
    if [ "$left" -gt 0 ]; then set -- "$@" "$word"; else file=$word; fi
done

# The application takes this script's place, so that its signal is the test's. So the folder is left
# to spvmin, which removes each run's TMPDIR.
folder=$(mktemp -d) || exit 2
cp -- "$file" "$folder/$name" || exit 2

# A cached pipeline would still have the original shader.
export MESA_SHADER_CACHE_DISABLE=true
if [ "$replacer" = mesa ]; then
    export MESA_SPIRV_READ_PATH="$folder"
else
    export VKD3D_SHADER_OVERRIDE="$folder" VKD3D_SHADER_CACHE_PATH=0
fi
exec "$@"
