# shellcheck shell=bash
# build: ledger.c
# On each engine: dm-crypt is loaded, used and unloaded, and overlay is free to take its addresses.
load dm-mod ecb xts
key=000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f
table="0 16384 crypt aes-xts-plain64 $key 0 /dev/vda 0"
mkdir /run/{lower,upper,scratch,merged}
cp /run/work/bin/ledger /run/archiver

for engine in bpf perf; do
    begin "$engine" --system --engine "$engine" -F 199
    load dm-crypt
    # Writes are encrypted by their caller, and reads are decrypted by the kernel's threads.
    dmsetup --noudevsync create vault --table "$table 1 no_write_workqueue"
    ledger /dev/dm-0 1500 direct
    dmsetup --noudevsync remove --retry vault
    busybox rmmod dm_crypt
    load overlay
    busybox mount -t overlay -o lowerdir=/run/lower,upperdir=/run/upper,workdir=/run/scratch \
        overlay /run/merged
    /run/archiver /run/merged/file 1400
    busybox umount /run/merged
    end
    busybox rmmod overlay
done
