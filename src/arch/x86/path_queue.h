/* The paths that a search through machine code has yet to emulate, the most reliable first. */
#pragma once

#include "arch/x86/emulator.h"
#include "base/array.h"

enum {
    PATH_MAX_CALLS = 16,
};

struct path_call {
    struct rule_value stack_pointer;
    uint64_t target;
};

/* One way through the code, as far as `address`. */
struct path {
    uint64_t address;
    unsigned cost; /* it grows with each assumption, such as that a call returns */
    struct emulator emulator;
    struct x86_instruction previous;
    bool has_read_table;    /* then an indirect jump is a switch, and otherwise a tail call */
    bool has_saved_context; /* it has stored the stack pointer outside the stack */
    size_t call_count;
    struct path_call calls[PATH_MAX_CALLS];
};

/* Start from the first field. */
struct path_queue {
    size_t limit;
    ARRAY(struct path) paths;
};

/* Queues a copy of the path that goes on at the address, unless the queue is full. */
void path_queue_add(struct path_queue *queue, const struct path *path, uint64_t address);

/* Takes the path of the lowest cost, and of those the latest. False if there is none. */
bool path_queue_take(struct path_queue *queue, struct path *path);

void path_queue_deinit(struct path_queue *queue);
