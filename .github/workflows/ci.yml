# Tests every push on each system. A tag such as v0.1.0 also becomes a release with an archive for each.
name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # On Debian 12, as .ci/run is. Its validation layers are as new as its Mesa. Ubuntu updates only Mesa,
  # and layers take each struct that is newer than they are for an error.
  linux:
    runs-on: ubuntu-24.04
    container:
      image: rust:1-bookworm
      # The tests need an init that reaps orphans, and trace processes. lldb turns address randomization off.
      options: --init --cap-add SYS_PTRACE --security-opt seccomp=unconfined
    steps:
      - uses: actions/checkout@v5
      - run: rustup component add rustfmt clippy
      - run: cargo fmt --check
      - run: cargo clippy --all-targets --locked -- -D warnings
      - run: tests/run.sh

  # No device runs it. The archive is built for every push, to show that it links.
  android:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup update --no-self-update stable && rustup target add aarch64-linux-android
      - run: cargo clippy --locked --target aarch64-linux-android -- -D warnings
      - run: python3 scripts/package.py --target aarch64-linux-android --out dist
      - uses: actions/upload-artifact@v7
        with:
          name: android
          path: dist/*

  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, windows-2025, macos-26]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update --no-self-update stable
      - run: cargo clippy --all-targets --locked -- -D warnings
      - run: tests/portable.sh

  archive:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [linux, portable]
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-26, macos-26-intel]
        # A program that is built on an older Linux runs on newer ones too.
        include:
          - os: ubuntu-24.04
            container: rust:1-bookworm
          - os: ubuntu-24.04-arm
            container: rust:1-bookworm
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    env:
      # So that the program needs no Visual C++ redistributable.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      # The container has its own Python and Rust.
      - if: ${{ !matrix.container }}
        uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - if: ${{ !matrix.container }}
        run: rustup update --no-self-update stable
      - run: python3 scripts/package.py --out dist
      - name: The tag must be the version in Cargo.toml
        run: ls dist/spvmin-*-"$GITHUB_REF_NAME".*
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: dist/*

  release:
    needs: [archive, android]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: sha256sum spvmin-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes spvmin-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
