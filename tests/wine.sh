#!/bin/bash
# Runs a command with what it takes to build for Windows on Debian 12 and to run the result under Wine:
#
#     tests/wine.sh cargo test --target x86_64-pc-windows-gnu --test portable
#
# The command also gets all that tests/cross.sh gives. It needs root and micromamba.
set -euo pipefail

if ! command -v wine >/dev/null || ! command -v x86_64-w64-mingw32-gcc >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends gcc-mingw-w64-x86-64-win32 wine wine64 >/dev/null
fi

cache=${XDG_CACHE_HOME:-$HOME/.cache}/spvmin-ci
mkdir -p "$cache"

# Wine reads file names in the locale's encoding. Its debugger, .NET and browser are turned off.
export LC_ALL=C.UTF-8 WINEPREFIX=$cache/wine WINEDEBUG=-all WINEDLLOVERRIDES='winedbg.exe=d;mscoree=;mshtml='
# The marker is written last, so that an interrupted install is redone.
if [[ ! -e $WINEPREFIX/.complete ]]; then
    rm -rf "$WINEPREFIX"
    wineboot --init >&2
    # Windows can be opened without a display.
    wine reg add 'HKCU\Software\Wine\Drivers' /v Graphics /d null /f >&2
    # Rust's standard library gets random numbers from a library that Wine 8 lacks.
    x86_64-w64-mingw32-gcc -shared -x c - -ladvapi32 -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" <<'EOF'
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T count) { return RtlGenRandom(bytes, count); }
EOF
    wineserver --wait
    touch "$WINEPREFIX/.complete"
fi

export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine
# conda-forge has no standard library for this target, so cargo builds one from source.
if [[ $* == *x86_64-pc-windows-gnu* ]]; then
    export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_unwind,test
    # Build scripts watch RUSTC_BOOTSTRAP, so in a shared folder each change of target would compile much again.
    export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/wine
fi
exec "$(dirname "${BASH_SOURCE[0]}")/cross.sh" "$@"
