# shellcheck shell=bash
# build: service.c
# Tries each set of capabilities that docs/install.md gives, on another account's service.
cat /proc/sys/kernel/perf_event_paranoid >default.txt
setpriv --reuid daemon --regid daemon --clear-groups /run/work/bin/service >/dev/null &
service=$!
cp --dereference /run/work/bin/stackout /run/stackout
mkdir -m 777 /run/out

# try NAME ENGINE CAPABILITIES
try() {
    setpriv --reuid nobody --regid nogroup --clear-groups --inh-caps="$3" --ambient-caps="$3" \
        /run/stackout record -p "$service" --engine "$2" -d 1 -F 99 -q -o "/run/out/$1.stackout" \
        2>"$1.txt" || true
}

try lacking bpf +bpf,+perfmon,+sys_ptrace
while read -r level engine capabilities; do
    echo "$level" >/proc/sys/kernel/perf_event_paranoid
    try "$engine-$level" "$engine" "$capabilities"
done </run/work/recipes
cat default.txt >/proc/sys/kernel/perf_event_paranoid
cp /run/out/* .
kill "$service"
