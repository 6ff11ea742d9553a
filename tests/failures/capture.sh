#!/bin/bash
# Remakes captured/ from real programs. Each file is an exit status, then what the program printed.
# BUG.1.txt and BUG.2.txt are one bug, met in two shaders.
# Needs clang with its sanitizers, g++, rustc, llc, glslangValidator, SPIRV-Tools and spirv-cross.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$here"/faulty.c "$here"/faulty.cpp .
cp "$here"/faulty.rs.in faulty.rs
cp "$here"/../../corpora/lighting.frag.spv 1.spv
cp "$here"/../../corpora/exec_scan.comp.spv 2.spv
ulimit -c 0

# capture BUG COMMAND...: runs the command twice, with 1 and 2 in place of @.
capture() {
    local bug=$1 shader status
    shift
    for shader in 1 2; do
        status=0
        "${@//@/$shader}" >output 2>&1 || status=$?
        { echo "$status" && sed "s|$scratch|/build|g" output | head -n 24; } >"$here/captured/$bug.$shader.txt"
    done
}

# bugs PROGRAM BUG...
bugs() {
    for bug in "${@:2}"; do capture "$bug" setarch -R "./$1" "$bug" shaders/@.spv; done
}

mkdir shaders
mv 1.spv 2.spv shaders
clang faulty.c -o plain && bugs plain assert-{image,atomic,vector,scalar} heap exit-{phi,loop}
clang -g -fsanitize=address faulty.c -o asan && bugs asan asan-{read,scan,freed}
clang -g -fsanitize=undefined faulty.c -o ubsan && bugs ubsan ubsan-{add,shift}
clang -g -fsanitize=memory faulty.c -o msan && bugs msan msan-{first,last}
g++ -std=c++17 faulty.cpp -o cpp && bugs cpp assert-method throw-{range,type}
rustc faulty.rs -o rust && bugs rust panic-{index,first,second}

for n in 1 2; do
    for intrinsic in amdgcn.s.barrier nvvm.barrier0; do
        printf 'declare void @llvm.%s()\ndefine void @f%s() {\ncall void @llvm.%s()\nret void\n}\n' \
            $intrinsic $n $intrinsic >$intrinsic.$n.ll
    done

    padding=$(seq -f 'float pad%.0f;' $((n * 3)))
    fragment() {
        printf '#version 450\n%s\nlayout(location = 0) out float o;\n%s\n' "$padding" "$2" >"$1.$n.frag"
        glslangValidator -V "$1.$n.frag" -o "$1.$n.spv" >/dev/null
    }
    fragment packing "layout(std430, push_constant) uniform Block$n { float list${n}[4]; }; void main() { o = list${n}[1]; }"
    fragment point "void main() { o = gl_SamplePosition.x; }"
    spirv-dis packing.$n.spv | sed '/OpStore/s/%o /%float /' | spirv-as -o store.$n.spv -
    spirv-dis packing.$n.spv | sed "/= OpLoad/s/%float/%Block$n/" | spirv-as -o load.$n.spv -
done
capture llvm-amdgcn llc -mtriple=x86_64 amdgcn.s.barrier.@.ll
capture llvm-nvvm llc -mtriple=x86_64 nvvm.barrier0.@.ll
capture cross-packing spirv-cross packing.@.spv --hlsl --shader-model 50
capture cross-builtin spirv-cross point.@.spv --hlsl --shader-model 50
capture val-store spirv-val store.@.spv
capture opt-load spirv-opt -O load.@.spv -o /dev/null
