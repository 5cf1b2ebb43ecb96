# shellcheck shell=bash
# build: dump/hung.c
# A dump and a plain recording of a deadlock, beside a thread that spins.
coproc /run/work/bin/hung deadlock
read -r _ <&"${COPROC[0]}"
stackout record -p "$COPROC_PID" --engine bpf -d 1 -F 99 -q -o hung.stackout
stackout dump -p "$COPROC_PID" --format json -o dump.json
kill "$COPROC_PID"
