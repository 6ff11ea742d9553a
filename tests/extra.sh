#!/bin/bash
# Runs the tests that tests/run.sh leaves out, and those that check more with what is given here:
#
#     SPVMIN_TOOLS=DIR SPVMIN_SHARED=DIR tests/extra.sh
#
# SPVMIN_TOOLS holds the programs of a recent SPIRV-Tools and glslang. SPVMIN_SHARED holds modules/ and
# pipelines/, with other people's files. It needs OpenSSH's client and server, and what tests/run.sh installs.
set -euo pipefail

SPVMIN_TOOLS=$(realpath -e "${SPVMIN_TOOLS:?set it to the folder of a recent spirv-as}")
SPVMIN_SHARED=$(realpath -e "${SPVMIN_SHARED:?set it to the folder that holds the public modules}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
"$SPVMIN_TOOLS/spirv-as" --version
"$SPVMIN_TOOLS/glslangValidator" --version

filters=(
    # tests/run.sh leaves these out.
    public_modules newer_tools real_sshd
    # These take in the public modules too, where they are given.
    subsets_of_steps_keep_cut_modules_valid rewrites_change_no_output
    # A newer validator is a stricter judge of the passes.
    keep_the_corpora_valid passes_do_what_their_examples_show
)

# The portable tests have a runner of their own, which takes only one filter.
targets=(--lib)
for main in tests/*/main.rs; do
    name=$(basename "$(dirname "$main")")
    [[ $name == portable ]] || targets+=(--test "$name")
done

names=$(cargo test --locked "${targets[@]}" --quiet -- --list)
for filter in "${filters[@]}"; do
    [[ $names == *"$filter"* ]] || { echo "tests/extra.sh: no test has $filter in its name" >&2 && exit 1; }
done
exec cargo test --locked --no-fail-fast "${targets[@]}" -- "${filters[@]}"
