#!/bin/bash
# Runs a command with a Rust that knows the other systems, on Debian 12 for x86-64:
#
#     tests/cross.sh cargo clippy --target aarch64-linux-android
#     tests/cross.sh cargo run --target aarch64-unknown-linux-gnu -- --version
#
# It can check x86_64-pc-windows-msvc, aarch64-apple-darwin and aarch64-linux-android. It can also link
# for aarch64-unknown-linux-gnu, and run the result under QEMU. It needs root and micromamba.
set -euo pipefail

if ! command -v qemu-aarch64 >/dev/null || ! command -v aarch64-linux-gnu-gcc >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user >/dev/null
fi

# conda-forge has all these standard libraries for this version.
version=1.93.1
targets=(x86_64-unknown-linux-gnu x86_64-pc-windows-msvc aarch64-apple-darwin aarch64-linux-android aarch64-unknown-linux-gnu)
rust=${XDG_CACHE_HOME:-$HOME/.cache}/spvmin-ci/rust-$version
# The marker is written last, so that an interrupted install is redone.
if [[ ! -e $rust/.complete ]]; then
    packages=("rust=$version" "rust-src=$version")
    for target in "${targets[@]}"; do
        packages+=("rust-std-$target=$version")
    done
    rm -rf "$rust"
    micromamba create -q -y -p "$rust" -c conda-forge --no-deps "${packages[@]}" >&2
    touch "$rust/.complete"
fi
export PATH=$rust/bin:$PATH

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64 QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
# This compiler cannot use what another one has built.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/cross
exec "$@"
