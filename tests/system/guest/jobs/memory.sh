# shellcheck shell=bash
# build: memory_hog.c
# A container as Kubernetes makes it: if the kernel kills anything in there, it kills all.
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
container=/sys/fs/cgroup/container
mkdir "$container"
echo 1 >"$container/memory.oom.group"
echo 256M >"$container/memory.max"

inside() {
    echo "$BASHPID" >"$container/cgroup.procs"
    exec "$@"
}

# beside NAME MEGABYTES MORE: records a service that holds the first, and then takes the second.
beside() {
    coproc inside memory_hog "$2" "$3"
    local service=$COPROC_PID line=
    read -r _ <&"${COPROC[0]}"
    mkfifo /run/errors
    inside stackout record -p "$service" -F 99 -o "$1.stackout" >/dev/null 2>/run/errors &
    recorder=$!
    exec 3</run/errors
    rm /run/errors
    while [[ $line != "stackout: recording "* ]] && read -r line <&3; do
        echo "$line" >>"$1.txt"
    done
    echo >&"${COPROC[1]}"
    read -r line <&"${COPROC[0]}"
    echo "the service has $line" >>"$1.txt"
    kill "$recorder" 2>/dev/null || true
    cat <&3 >>"$1.txt"
    wait "$recorder" || true
    kill "$service"
    wait "$service" || true
}

# Files that the guest reads for the first time are charged to whoever reads them.
stackout record -d 0.5 -o /run/warm.stackout -- memory_hog 1 </dev/null >/dev/null 2>&1 || true
beside fits 228 0
beside full 243 0
beside grows 230 22
cp "$container/memory.events" .
