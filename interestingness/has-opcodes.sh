#!/bin/sh
# Interesting when the SPIR-V binary FILE holds an instruction with each decimal OPCODE.
# For example, `has-opcodes.sh 252 87 shader.spv` asks for OpKill and OpImageSampleImplicitLod.
# Exits 0 if so, 1 if not (or if FILE is not a whole module), and 2 on a usage error.

usage() {
    echo "usage: has-opcodes.sh OPCODE... FILE  (decimal opcodes, no leading zeros)" >&2
    exit 2
}

[ $# -ge 2 ] || usage
opcodes=
while [ $# -gt 1 ]; do
    case $1 in '' | 0?* | *[!0-9]*) usage ;; esac
    opcodes="$opcodes $1"
    shift
done
if [ -d "$1" ] || [ ! -r "$1" ]; then
    echo "has-opcodes.sh: cannot read $1" >&2
    exit 2
fi

# Reading single bytes keeps the byte order of this machine out of it.
od -An -v -tu1 <"$1" | awk -v opcodes="$opcodes" '
    function word(a, b, c, d) {
        if (words == 0) {
            # The magic number, 0x07230203, gives the byte order. Five words make the header.
            big = (a == 7 && b == 35 && c == 2 && d == 3)
            if (!big && !(a == 3 && b == 2 && c == 35 && d == 7)) exit
            start = 5
        } else if (words == start) {
            # An instruction starts with its length (high half) and its opcode (low half).
            seen[big ? c * 256 + d : b * 256 + a] = 1
            start += big ? a * 256 + b : d * 256 + c
        }
        words++
    }
    { for (i = 1; i + 3 <= NF; i += 4) word($i, $(i + 1), $(i + 2), $(i + 3)) }
    NF % 4 { ragged = 1 }
    END {
        if (ragged || words != start) exit 1
        for (n = split(opcodes, wanted, " "); n > 0; n--)
            if (!(wanted[n] in seen)) exit 1
    }
'
