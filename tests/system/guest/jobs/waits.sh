# shellcheck shell=bash
# build: waits.c
# build: ledger.c
stackout record -a waits --engine bpf -F 199 -o lock.stackout -- waits lock <<<"" >lock.txt

echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/held
echo 20000 100000 >/sys/fs/cgroup/held/cpu.max
# As it comes, dm-crypt does all its work in the kernel's threads.
grep -q ^dm_mod /proc/modules || load dm-mod ecb xts
load dm-crypt
key=$(printf %032d 1 2)
dmsetup --noudevsync create vault --table "0 16384 crypt aes-xts-plain64 $key 0 /dev/vda 0"

begin system --system -a waits --engine bpf -F 199
(echo "$BASHPID" >/sys/fs/cgroup/held/cgroup.procs && exec waits compute <<<"" >quota.txt)
ledger /dev/dm-0 100 direct
end
dmsetup --noudevsync remove --retry vault
busybox rmmod dm_crypt
