# shellcheck shell=bash
# A reader that sleeps on a disk, whose interrupts so come to idle CPUs.
for engine in bpf perf; do
    begin "$engine" --system --engine "$engine" -F 999
    # A number of reads would give a fast machine too few samples.
    for ((last = SECONDS + 5; SECONDS < last; )); do
        dd if=/dev/vda of=/dev/null bs=4k count=2000 iflag=direct status=none
    done
    end
done
