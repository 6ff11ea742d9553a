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

if [ $# -ne 4 ]; then
    echo "usage: remote.sh ssh|adb TARGET COMMAND MODULE" >&2
    exit 2
fi

# shellcheck disable=SC2016 # These expand on the other side.
code='folder=$(mktemp -d) || exit 255
cat >"$folder/module.spv" && ('"$3"' "$folder/module.spv") </dev/null
status=$?
rm -rf "$folder"
exit $status'

case $1 in
ssh) exec ssh -o BatchMode=yes -- "$2" "$code" <"$4" ;;
adb) exec adb -s "$2" shell -T "$code" <"$4" ;;
*)
    echo "remote.sh: $1 is neither ssh nor adb" >&2
    exit 2
    ;;
esac
