/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Lists the registers of the threads that are off the CPU. /proc shows only two of those of a
 * blocked thread, and none of a preempted one. */
#pragma once

#include "capture/bpf/waits.bpf.h"

struct record_off_cpu off_cpu_thread;

/* A cgroup can be tested only for the running task, so with one this lists every thread. */
SEC("iter/task")
int list_off_cpu_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || !task->mm || task->flags & (FLAG_EXITING | FLAG_KERNEL_THREAD))
        return 0;
    __u32 pid = process_id(task);
    if (!pid || !(selects_all || selects_by_cgroup || bpf_map_lookup_elem(&members, &pid)))
        return 0;
    struct record_off_cpu *record = &off_cpu_thread;
    record->tid = thread_id(task);
    record->switches = switches_of(task);
    record->timeslices =
        bpf_core_field_exists(task->sched_info.pcount) ? task->sched_info.pcount : 0;
    barrier();
    if (is_on_cpu(task))
        return 0;
    bpf_probe_read_kernel(&record->registers, sizeof(record->registers),
                          (void *)bpf_task_pt_regs(task));
    record->word_size = regs_word_size(&record->registers);
    record->thread_pointer = thread_pointer(&task->thread, record->word_size);
    /* The kernel's frames say little of any other wait, and their names are slow to load. */
    long size =
        task->__state & STATE_UNINTERRUPTIBLE
            ? bpf_get_task_stack(task, record->kernel_frames, sizeof(record->kernel_frames), 0)
            : 0;
    record->kernel_frame_count = size > 0 ? size / sizeof(__u64) : 0;
    barrier();
    if (!is_on_cpu(task) && record->switches == switches_of(task))
        bpf_seq_write(context->meta->seq, record, sizeof(*record));
    return 0;
}
