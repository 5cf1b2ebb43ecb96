/* Finds the runtime's Thread (vm/threads.h) of a blocked thread, and reads ids from one. No symbol
 * leads to it, but the frames that leave managed code keep a pointer to it on the stack. */
#pragma once

#include "arch/registers.h"
#include "runtime/pages.h"

enum {
    CLR_FRAMEWORK_VERSION = 4,
};

struct clr_thread {
    uint64_t address; /* 0 if it was not found */
    uint32_t managed_id;
    uint32_t os_id_offset; /* the same in every Thread of the process */
};

/* `stack` starts at the stack pointer. `tid` is the id by which the process knows the thread. */
struct clr_thread clr_thread_find(struct live_process *process, uint32_t version,
                                  struct stack_segment stack, uint32_t tid);

/* Whether one of its fields has this value. */
bool clr_thread_points_to(struct pages *pages, const struct clr_thread *thread, uint64_t address);

/* The system's id in another Thread of the same process, which is 0 once that thread has ended.
 * False if there is no Thread at that address. */
bool clr_thread_read_os_id(struct live_process *process, const struct clr_thread *known,
                           uint64_t other, uint32_t *tid);

/* Whether it could point to a structure that is not on this stack. */
static inline bool clr_is_pointer(uint64_t word, uint8_t word_size, struct stack_segment stack)
{
    return word >= UINT16_MAX && word < USER_ADDRESS_END && word % word_size == 0 &&
           !stack_segment_holds(&stack, word, 1);
}
