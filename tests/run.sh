#!/bin/sh
# Runs the tests, first installing the programs that they need. Arguments go to `cargo test`.
# The tools come from $SPVMIN_TOOLS if that is set, else from PATH.
set -eu

fail() {
    echo "tests/run.sh: $*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null 2>&1
}

# have_tools [FOLDER]: whether the three programs are in FOLDER, or on PATH without one.
have_tools() {
    for tool in spirv-val spirv-as spirv-dis; do
        if [ $# -eq 0 ]; then
            have "$tool" || return 1
        else
            [ -x "$1/$tool" ] || return 1
        fi
    done
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

can_be_root() {
    [ "$(id -u)" -eq 0 ] || have sudo
}

# Where micromamba puts the tools, when no system package manager can.
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/spvmin-tools

install_tools() {
    echo "tests/run.sh: SPIRV-Tools is missing; installing it" >&2
    if have apt-get && can_be_root; then
        as_root apt-get update -qq &&
            as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq spirv-tools
    elif have dnf && can_be_root; then
        as_root dnf install -y spirv-tools
    elif have brew; then
        brew install spirv-tools
    elif have micromamba; then
        micromamba create -q -y -p "$prefix" -c conda-forge spirv-tools
    else
        return 1
    fi
}

if [ -n "${SPVMIN_TOOLS:-}" ]; then
    have_tools "$SPVMIN_TOOLS" ||
        fail "SPVMIN_TOOLS ($SPVMIN_TOOLS) must hold spirv-val, spirv-as and spirv-dis"
    # The tests run in other folders, so the path must be absolute.
    SPVMIN_TOOLS=$(CDPATH='' cd -- "$SPVMIN_TOOLS" && pwd)
else
    unset SPVMIN_TOOLS
    have_tools || have_tools "$prefix/bin" || install_tools ||
        fail "cannot install SPIRV-Tools with apt-get, dnf, brew or micromamba:" \
            "put spirv-val, spirv-as and spirv-dis on PATH, or set SPVMIN_TOOLS to their folder"
    if ! have_tools; then
        have_tools "$prefix/bin" ||
            fail "SPIRV-Tools was installed but is not on PATH: set SPVMIN_TOOLS to its folder"
        export SPVMIN_TOOLS="$prefix/bin"
    fi
fi

# need PROGRAM APT DNF BREW: installs the package that holds a program, if that is missing.
need() {
    if have "$1" || [ -x "${SPVMIN_TOOLS:-/nonexistent}/$1" ]; then return; fi
    echo "tests/run.sh: $1 is missing; installing it" >&2
    if have apt-get && can_be_root; then
        as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$2"
    elif have dnf && can_be_root; then
        as_root dnf install -y "$3"
    else
        have brew && brew install "$4"
    fi || fail "cannot install $1 with apt-get, dnf or brew: put it on PATH"
}

need glslangValidator glslang-tools glslang glslang
need spirv-opt spirv-tools spirv-tools spirv-tools
need spirv-cross spirv-cross spirv-cross spirv-cross
need strace strace strace strace
need parallel parallel parallel parallel
need xxd xxd xxd vim
need lldb lldb lldb llvm

# need_manifest PATTERN APT DNF: installs the package that holds a Vulkan driver or layer, if that is missing.
need_manifest() {
    if [ -n "$(find /usr/share/vulkan -name "$1" 2>/dev/null)" ]; then return; fi
    echo "tests/run.sh: $2 is missing; installing it" >&2
    if have apt-get && can_be_root; then
        as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq libvulkan1 "$2"
    else
        have dnf && can_be_root && as_root dnf install -y vulkan-loader "$3"
    fi || echo "tests/run.sh: cannot install $2 with apt-get or dnf: the Vulkan tests will fail" >&2
}

need_manifest 'lvp_icd*.json' mesa-vulkan-drivers mesa-vulkan-drivers
need_manifest VkLayer_khronos_validation.json vulkan-validationlayers vulkan-validation-layers

have cargo || fail "cargo is not on PATH: install Rust first"
CDPATH='' cd -- "$(dirname -- "$0")/.."
exec cargo test --locked "$@"
