#!/bin/sh
# Runs the tests that need nothing but Rust, on any system. Arguments go to `cargo test`.
set -eu
CDPATH='' cd -- "$(dirname -- "$0")/.."
# The unit tests that are left out need SPIRV-Tools, glslang or lldb. tests/run.sh runs them.
exec cargo test --locked --no-fail-fast --lib --test portable "$@" -- \
    --skip analysis::propagator --skip passes::tests::property --skip readable::tests --skip tools::lldb \
    --skip real_data_survives_being_written --skip edits_keep_the_meaning
