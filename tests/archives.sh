#!/bin/bash
# Tries archives from scripts/package.py side by side, outside the checkout:
#
#     tests/wine.sh tests/archives.sh LINUX.tgz WINDOWS.zip AARCH64-LINUX.tgz
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tar -xzf "$1" -C "$scratch"
python3 -m zipfile -e "$2" "$scratch"
tar -xzf "$3" -C "$scratch"
linux=$scratch/$(basename "$1" .tgz)
windows=$scratch/$(basename "$2" .zip)
arm=$scratch/$(basename "$3" .tgz)
cd "$scratch"
unset SPVMIN_TOOLS

for folder in "$linux" "$windows" "$arm"; do
    for file in LICENSE-APACHE LICENSE-MIT completions/{spvmin.bash,_spvmin,spvmin.fish,_spvmin.ps1} man/spvmin.1; do
        [[ -s $folder/$file ]] || { echo "$folder has no $file" >&2 && exit 1; }
    done
done

on_linux() {
    PATH=$linux:$PATH spvmin "$@"
}

on_windows() {
    WINEPATH=Z:$windows wine "$windows/spvmin.exe" "$@"
}

# An emulated program can start this machine's programs, but not itself.
on_arm() {
    qemu-aarch64 "$arm/spvmin" "$@"
}

# exits STATUS COMMAND...
exits() {
    local status=0
    "${@:2}" || status=$?
    [[ $status == "$1" ]] || { echo "${*:2}: exit status $status, not $1" >&2 && exit 1; }
}

echo "One test gives the same bytes on each system"
cp "$windows/corpora/lighting.frag.spv" in.spv
for system in linux windows; do
    "on_$system" in.spv -o "$system.spv" -q --no-validate --keep-op Kill --keep-op ImageSampleImplicitLod
done
on_arm in.spv -o arm.spv -q --no-validate -- "$linux/spvmin" has-op --op Kill --op ImageSampleImplicitLod {}
cmp linux.spv windows.spv
cmp linux.spv arm.spv
(($(wc -c <linux.spv) * 10 < $(wc -c <in.spv)))

echo "A triage folder from Linux or Windows is a baseline on the other, and can be carried on there"
mkdir -p shaders/deep
cp in.spv shaders/
cp "$linux/corpora/histogram.comp.spv" shaders/deep/
tool=(--no-validate -q -- spvmin has-op --op Kill {})
for systems in "linux windows" "windows linux"; do
    read -r first second <<<"$systems"
    exits 3 "on_$first" triage shaders -o "from-$first" "${tool[@]}"
    exits 0 "on_$second" triage shaders -o "after-$first" --baseline "from-$first" "${tool[@]}"
    exits 3 "on_$second" triage shaders -o "from-$first" "${tool[@]}"
    grep -q deep/histogram.comp.spv "from-$first/summary.json"
done
