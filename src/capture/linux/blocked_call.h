/* The system call in which a thread is blocked, and the kind of that wait, from /proc and the
 * thread's memory. The BPF program reads the same facts from the kernel. */
#pragma once

#include "arch/registers.h"
#include "capture/linux/open_files.h"

/* False if the thread is gone. For a runnable one it gives no registers. It sets no word size. */
bool blocked_call_read(uint32_t tid, struct wait_call *call, struct registers *registers);

/* Completes the call, which has its word size. The strings last until `files` is next used. */
struct wait blocked_call_classify(struct open_files *files, uint32_t tid, struct wait_call *call);
