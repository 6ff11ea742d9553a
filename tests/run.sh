#!/bin/sh
# Runs the tests, and installs the programs that they need while they compile.
# Arguments go to `cargo test`, as in `tests/run.sh --test cli parallel::`.
# SPIRV-Tools comes from $SPVMIN_TOOLS if that is set, else from PATH.
set -eu

# A program, a header, or the manifest of a Vulkan driver or layer, and its package for apt-get, dnf and brew.
needs='
spirv-val                       spirv-tools             spirv-tools              spirv-tools
spirv-as                        spirv-tools             spirv-tools              spirv-tools
spirv-dis                       spirv-tools             spirv-tools              spirv-tools
spirv-opt                       spirv-tools             spirv-tools              spirv-tools
glslangValidator                glslang-tools           glslang                  glslang
spirv-cross                     spirv-cross             spirv-cross              spirv-cross
strace                          strace                  strace                   strace
parallel                        parallel                parallel                 parallel
xxd                             xxd                     xxd                      vim
lldb                            lldb                    lldb                     llvm
vulkan/vulkan.h                 libvulkan-dev           vulkan-loader-devel      -
lvp_icd*.json                   mesa-vulkan-drivers     mesa-vulkan-drivers      -
VkLayer_khronos_validation.json vulkan-validationlayers vulkan-validation-layers -'

say() {
    echo "tests/run.sh: $*" >&2
}

fail() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null 2>&1
}

is_installed() {
    case $1 in
    *.h) [ -e "/usr/include/$1" ] ;;
    *.json) [ -n "$(find /usr/share/vulkan -name "$1" 2>/dev/null)" ] ;;
    *) have "$1" || [ -x "${SPVMIN_TOOLS:-/nonexistent}/$1" ] ;;
    esac
}

# missing COLUMN: that column of the rows of $needs that are not installed, on one line.
missing() {
    echo "$needs" | while read -r need packages; do
        if [ -n "$need" ] && ! is_installed "$need"; then echo "$need $packages"; fi
    done | awk -v column="$1" '$column != "-" { print $column }' | sort -u | paste -s -d ' ' -
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

install_missing() {
    if have apt-get; then
        as_root apt-get update -qq &&
            missing 2 | as_root env DEBIAN_FRONTEND=noninteractive xargs apt-get install -y -qq --no-install-recommends >/dev/null
    elif have dnf; then
        missing 3 | as_root xargs dnf install -y
    else
        have brew && missing 4 | xargs brew install
    fi
}

have cargo || fail "cargo is not on PATH: install Rust first"
if [ -n "${SPVMIN_TOOLS:-}" ]; then
    for tool in spirv-val spirv-as spirv-dis; do
        [ -x "$SPVMIN_TOOLS/$tool" ] || fail "SPVMIN_TOOLS ($SPVMIN_TOOLS) holds no $tool"
    done
    # The tests run in other folders, so the path must be absolute.
    SPVMIN_TOOLS=$(CDPATH='' cd -- "$SPVMIN_TOOLS" && pwd)
else
    unset SPVMIN_TOOLS
fi
CDPATH='' cd -- "$(dirname -- "$0")/.."

if [ -n "$(missing 1)" ]; then
    say "installing what is missing: $(missing 1)"
    cargo test --locked --no-run "$@" &
    compiler=$!
    # A command in the background does not get Ctrl-C.
    trap 'kill "$compiler"; exit 130' INT TERM
    install_missing || say "cannot install with apt-get, dnf or brew: tests will fail without $(missing 1)"
    wait "$compiler"
    trap - INT TERM
fi

# Many tests wait for a time limit, so there are more at once than there are cores.
export RUST_TEST_THREADS="${RUST_TEST_THREADS:-$((2 * $(getconf _NPROCESSORS_ONLN)))}"
say "tests with public_modules, newer_tools or real_sshd in their names are left to tests/extra.sh"
case " $* " in
*" -- "*) ;;
*) set -- "$@" -- ;;
esac
exec cargo test --locked --no-fail-fast "$@" --skip public_modules --skip newer_tools --skip real_sshd
