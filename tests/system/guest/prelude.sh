#!/bin/bash
# Runs one job in the guest, which ends at the first command that fails.
set -euo pipefail
export PATH=/run/work/bin:/usr/sbin:/usr/bin:/sbin:/bin
cd "/run/work/$1"

load() {
    for module; do
        busybox insmod "/run/work/modules/$module.ko"
    done
}

# begin NAME OPTIONS...: starts a recording into NAME.stackout, and waits until it samples.
begin() {
    local line
    mkfifo "/run/$1.pipe"
    stackout record -o "$1.stackout" "${@:2}" >/dev/null 2>"/run/$1.pipe" &
    recorder=$!
    exec 3<"/run/$1.pipe"
    rm "/run/$1.pipe"
    until [[ ${line:-} == "stackout: recording "* ]]; do
        read -r line <&3
        echo "$line"
    done
}

end() {
    kill -TERM "$recorder"
    cat <&3
    wait "$recorder"
}

# shellcheck source=/dev/null
source ./job.sh
echo "it took $SECONDS s"
