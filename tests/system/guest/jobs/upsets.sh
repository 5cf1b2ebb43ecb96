# shellcheck shell=bash
# build: steady.c
# While each engine records, the clock steps both ways and the recording's disk stalls.
load crc16 crc32c_generic mbcache jbd2 ext4
mkfs.ext4 -q -F /dev/vda
mkdir /run/disk
busybox mount /dev/vda /run/disk
coproc steady
read -r _ <&"${COPROC[0]}"

ask() {
    echo >&"${COPROC[1]}"
    head -n 1 <&"${COPROC[0]}"
}

for engine in bpf perf ptrace; do
    cd /run/disk || exit
    cut -d ' ' -f 1 /proc/uptime >"$engine.uptime"
    begin "$engine" -p "$COPROC_PID" --engine "$engine" -F 99
    date --set '+1 hour'
    sleep 0.5
    date --set '-2 hours'
    fsfreeze --freeze /run/disk
    sleep 1
    ask >"/run/work/upsets/$engine.txt"
    sleep 1
    ask >>"/run/work/upsets/$engine.txt"
    fsfreeze --unfreeze /run/disk
    date --set '+1 hour'
    sleep 0.5
    end
    cut -d ' ' -f 1 /proc/uptime >>"$engine.uptime"
    cd /run/work/upsets || exit
    cp "/run/disk/$engine".* .
done
kill "$COPROC_PID"
busybox umount /run/disk
