# shellcheck shell=bash
# build: bursts.c
# A service runs only on a CPU that comes online during the recording: one that was offline at the
# start, or one that left for a moment. The guest has 2 of 128 possible CPUs.
switch=/sys/devices/system/cpu/cpu1/online
paranoia=$(</proc/sys/kernel/perf_event_paranoid)
echo 2 >/proc/sys/kernel/perf_event_paranoid
as_nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
mkdir -m 777 /run/hotplug
cp --dereference /run/work/bin/stackout /run/hotplug
cd /run/hotplug || exit
coproc "${as_nobody[@]}" /run/work/bin/bursts nanosleep 100 100000 1 50
read -r _ <&"${COPROC[0]}"

# try NAME ONLINE_AT_FIRST OPTIONS...
try() {
    kill -STOP "$COPROC_PID"
    echo "$2" >"$switch"
    begin "$1" -p "$COPROC_PID" -F 99 "${@:3}"
    echo 0 >"$switch"
    echo 1 >"$switch"
    taskset --all-tasks --pid 2 "$COPROC_PID"
    kill -CONT "$COPROC_PID"
    sleep 5
    end
}

for engine in bpf perf; do
    try "late-$engine" 0 --engine "$engine"
    try "returned-$engine" 1 --engine "$engine"
done
try late-hardware 0 --engine perf -a hardware --events cpu-clock
stackout() {
    exec "${as_nobody[@]}" /run/hotplug/stackout "$@"
}
try late-user 0 --engine perf
kill "$COPROC_PID"
echo "$paranoia" >/proc/sys/kernel/perf_event_paranoid
cp ./*.stackout /run/work/hotplug
