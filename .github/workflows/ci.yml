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
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - run: cargo fmt --check
      - run: cargo clippy --all-targets --locked -- -D warnings
      - run: tests/run.sh

  # No device runs it. The archive is built for every push, to show that it links.
  android:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable && rustup target add aarch64-linux-android
      - run: cargo clippy --locked --target aarch64-linux-android -- -D warnings
      - run: python3 scripts/package.py --target aarch64-linux-android --out dist
      - uses: actions/upload-artifact@v5
        with:
          name: android
          path: dist/*

  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - run: cargo clippy --all-targets --locked -- -D warnings
      - run: tests/portable.sh

  archive:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [linux, portable]
    strategy:
      matrix:
        # A program that is built on an older Linux runs on newer ones too.
        os: [ubuntu-22.04, ubuntu-22.04-arm, windows-2025, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    env:
      # So that the program needs no Visual C++ redistributable.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup update stable
      - run: python scripts/package.py --out dist
      - name: The tag must be the version in Cargo.toml
        run: ls dist/spvmin-*-"$GITHUB_REF_NAME".*
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.os }}
          path: dist/*

  release:
    needs: [archive, android]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum spvmin-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes spvmin-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
