# shellcheck shell=bash
# build: scale/callers.c
# cpus: 16
# Threads on all 16 CPUs, which have two rings. They run only between the attach and the end, since
# the emulator would take minutes over either if its CPUs were busy.
export STACKOUT_WORKERS=4
for analysis in hotspots waits; do
    coproc callers 32 70
    service=$COPROC_PID
    read -r _ <&"${COPROC[0]}"
    begin "$analysis" -p "$service" --engine bpf -F 49 -a "$analysis"
    grep 'r--s.*bpf-map' "/proc/$!/maps" >"$analysis.rings"
    echo >&"${COPROC[1]}"
    sleep 6
    kill -STOP "$service"
    end
    kill -KILL "$service"
    wait "$service" || true
done
