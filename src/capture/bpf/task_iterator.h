/* Runs the BPF programs that visit every task. */
#pragma once

#include <bpf/libbpf.h>

#include "base/buffer.h"
#include "base/error.h"
#include "capture/linux/thread_poll.h"

/* Appends what the program writes. */
MUST_CHECK struct error *task_iterator_run(const struct bpf_link *iterator, struct buffer *output);

/* For the link of list_off_cpu_threads. After a failure some threads are missing. */
void task_iterator_list_off_cpu(const struct bpf_link *iterator, struct off_cpu_threads *threads);
