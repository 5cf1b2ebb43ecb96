#include "capture/bpf/task_iterator.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "arch/linux/thread_regs.h"
#include "capture/bpf/records.h"
#include "os/linux/descriptor.h"

enum {
    READ_SIZE = 64 << 10,
};

struct error *task_iterator_run(const struct bpf_link *iterator, struct buffer *output)
{
    AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(iterator));
    for (ssize_t size = 1; fd >= 0;) {
        size = read(fd, buffer_extend(output, READ_SIZE), READ_SIZE);
        output->size -= READ_SIZE - (size_t)MAX(size, 0);
        if (size == 0)
            return NULL;
        if (size < 0 && errno != EAGAIN && errno != EINTR)
            break;
    }
    return error_system(errno, "listing the threads");
}

void task_iterator_list_off_cpu(const struct bpf_link *iterator, struct off_cpu_threads *threads)
{
    CLEANUP(buffer_deinit) struct buffer output = {0};
    error_free(task_iterator_run(iterator, &output));
    const struct record_off_cpu *records = (const void *)output.bytes;
    for (size_t index = 0; index < output.size / sizeof(*records); index++) {
        const struct record_off_cpu *record = &records[index];
        struct off_cpu_thread thread = {record->tid, record->switches,
                                        .timeslices = record->timeslices};
        struct switch_out *saved = &thread.switch_out;
        saved->registers = thread_regs_from_saved(&record->registers, (uint8_t)record->word_size);
        saved->thread_pointer = record->thread_pointer;
        saved->kernel_frame_count =
            MIN((size_t)record->kernel_frame_count, COUNT_OF(saved->kernel_frames));
        memcpy(saved->kernel_frames, record->kernel_frames, sizeof(saved->kernel_frames));
        array_push(&threads->all, thread);
    }
}
