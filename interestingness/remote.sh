#!/bin/sh
# Runs a command on another machine, or on an Android device, and ends as that command does. So it
# serves both for an interestingness script there and for `spvmin --crash`.
#
#     spvmin in.spv -o out.spv --crash -- remote.sh ssh gpu-box 'my-compiler -O2'
#     spvmin in.spv -o out.spv --crash -j1 -- remote.sh adb SERIAL /data/local/tmp/compile
#
# COMMAND is shell code for the other side, which appends the module's path. The module travels on
# standard input, so that a test costs one connection; ssh's ControlMaster makes that cheap.
# adb needs Android 7 or later to pass on standard input and the exit status.
#
# Killing ssh or adb ends nothing on the other side, so the command runs under `timeout` there. It
# gets a second more than spvmin gives this run, which is in $SPVMIN_TIMEOUT, and else ten minutes.

if [ $# -ne 4 ]; then
    echo "usage: remote.sh ssh|adb TARGET COMMAND MODULE" >&2
    exit 2
fi

seconds=$((${SPVMIN_TIMEOUT:-599} + 1))
quoted=$(printf '%s\n' "$3" | sed "s/'/'\\\\''/g")

# shellcheck disable=SC2016 # These expand on the other side.
code='command -v timeout >/dev/null || { echo "remote.sh: the other side has no timeout program" >&2; exit 255; }
folder=$(mktemp -d) || exit 255
trap '\''rm -rf "$folder"'\'' EXIT
trap "exit 255" HUP PIPE TERM
cat >"$folder/module.spv" || exit 255
timeout -s KILL '"$seconds sh -c '$quoted \"\$1\"'"' sh "$folder/module.spv" </dev/null'

case $1 in
ssh) exec ssh -o BatchMode=yes -- "$2" "$code" <"$4" ;;
adb) exec adb -s "$2" shell -T "$code" <"$4" ;;
*)
    echo "remote.sh: $1 is neither ssh nor adb" >&2
    exit 2
    ;;
esac
