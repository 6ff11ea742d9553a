#!/bin/sh
# Rebuilds the binaries in this folder, and validates them and the assembly files.
# Needs glslang and SPIRV-Tools, in $SPVMIN_TOOLS or on PATH.
set -eu

if [ -n "${SPVMIN_TOOLS:-}" ]; then
    PATH=$(CDPATH='' cd -- "$SPVMIN_TOOLS" && pwd):$PATH
fi
# Debug information records each source's name as given, so keep the names relative.
CDPATH='' cd -- "$(dirname -- "$0")"

# compile SOURCE ENVIRONMENT [GLSLANG OPTION...]
compile() {
    source=$1 environment=$2 binary=${1%.hlsl}.spv
    shift 2
    glslangValidator --quiet -V --target-env "$environment" "$@" -o "$binary" "$source"
    spirv-val --target-env "$environment" "$binary"
}

# Takes the arguments of `compile`.
optimize() {
    compile "$@"
    spirv-opt -O --target-env="$environment" -o "$binary" "$binary"
    spirv-val --target-env "$environment" "$binary"
}

# Takes the arguments of `compile`. With -gVS, glslang also records the working directory,
# which is replaced here by "." so that the binary is the same on every machine.
compile_with_debug_info() {
    compile "$@" -gVS
    assembly=$(spirv-dis --raw-id "$binary")
    printf '%s\n' "$assembly" | sed 's|= OpString "/.*/corpora"$|= OpString "."|' |
        spirv-as --preserve-numeric-ids --target-env "$environment" -o "$binary" -
    spirv-val --target-env "$environment" "$binary"
}

# check ASSEMBLY ENVIRONMENT
check() {
    version=$(sed -n 's/^; Version: //p' "$1")
    spirv-as --target-env "spv$version" -o - "$1" | spirv-val --target-env "$2" -
}

compile lighting.frag vulkan1.0
compile raymarch.frag vulkan1.1
compile_with_debug_info skinning.vert vulkan1.1
optimize cascades.geom vulkan1.0
compile terrain.tesc vulkan1.0 -g
optimize pathtrace.rgen vulkan1.2
compile meshlet.mesh vulkan1.2 --target-env spirv1.4
compile histogram.comp vulkan1.3
compile particles.comp.hlsl vulkan1.1 -D -e main -Od
compile exec_buffers.comp vulkan1.1
compile exec_constants.comp vulkan1.0
compile exec_ledger.comp vulkan1.1
compile exec_machine.comp vulkan1.1
optimize exec_scan.comp vulkan1.1
compile exec_sort.comp vulkan1.2

check control_flow.spvasm vulkan1.1
check decorations.spvasm vulkan1.2
check entry_points.spvasm vulkan1.2
check kernel.spvasm opencl1.2
check library.spvasm spv1.2
check pointers.spvasm vulkan1.2
