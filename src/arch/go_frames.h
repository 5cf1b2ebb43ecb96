/* What the assembly code of Go's runtime shows: where a function that moves its stack pointer keeps
 * its frame, and how the runtime's structures are laid out. */
#pragma once

#include "arch/code.h"
#include "arch/rule.h"

enum go_clone_stage {
    GO_BEFORE_CLONE,
    GO_HAS_CLONE_RESULT, /* the system call has returned, in two threads */
    GO_PAST_CLONE_RESULT,
};

struct go_frame_place {
    bool has_switched; /* the function has loaded the pointer of another stack */
    enum go_clone_stage clone;
    struct rule_value cfa; /* unknown if no register and no word of the frame leads to it */
};

/* Follows the function from its start to the address, which is a return address unless the frame
 * was `interrupted`. False if no path leads there. */
bool go_frames_find_place(struct code *code, uint64_t start, uint64_t end, uint64_t address,
                          bool interrupted, struct go_frame_place *place);

enum {
    GO_MAX_THREAD_LOADS = 2,
};

/* Offsets in the structures of Go's src/runtime/runtime2.go. */
struct go_layout {
    /* From the thread pointer to its g: load at each offset in turn. To the first, add the word at
     * the address `thread_offset_at`, unless that is 0. */
    int32_t thread_loads[GO_MAX_THREAD_LOADS];
    uint8_t thread_load_count;
    uint64_t thread_offset_at;

    int32_t g_m;
    int32_t g_sched_sp;
    int32_t m_g0;
    int32_t m_curg;
    int32_t m_vdso_sp; /* 0 if unknown */
};

/* Reads all but the last from the code of runtime.systemstack. False if it is not as expected. */
bool go_frames_read_layout(struct code *code, uint64_t start, uint64_t end,
                           struct go_layout *layout);

/* Adds the last from the code of runtime.nanotime1. */
void go_frames_read_vdso_field(struct code *code, uint64_t start, uint64_t end,
                               struct go_layout *layout);

/* From last_gc_unix on, mstats in Go's src/runtime/mstats.go has that and pause_total_ns, then the
 * rings pause_ns and pause_end, and then numgc. */
enum {
    GO_PAUSE_HEADER_BYTES = 16,
    GO_PAUSE_RING_SIZE = 256,
    GO_PAUSE_RINGS_BYTES = 2 * GO_PAUSE_RING_SIZE * 8,
};

/* The addresses of two fields of runtime.memstats. */
struct go_memstats {
    uint64_t last_gc_unix;
    uint64_t last_gc_nanotime;
};

/* Searches all of the code. False if it lacks the instructions that record a pause. */
bool go_frames_find_memstats(const struct code_span *text, struct go_memstats *found);
