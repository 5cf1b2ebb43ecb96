/* The isolates of a process: V8 has one, with its own heap, for the main thread and for each
 * worker. The builtins are the same in all, but an isolate may run its own copy of them, which V8
 * maps near its compiled code. Start from the first field, which it borrows. */
#pragma once

#include "arch/v8_frames.h"
#include "runtime/node/heap.h"

struct v8_builtin {
    uint64_t offset; /* in a copy */
    uint32_t size;
    uint32_t number;
    /* Filled in when a frame needs them: */
    char *name;
    v8_frame_spans spans;
    uint64_t token;
};

struct v8_isolate {
    uint64_t address;
    uint32_t thread_id;
    uint32_t serial;    /* ours; no other has had it */
    uint64_t copies[2]; /* the addresses of the builtins, or 0 */
};

struct v8_isolates {
    struct v8_heap *heap;
    struct map known; /* by address and thread */
    uint32_t last_serial;
    /* Found in the first isolate that can be read: */
    uint64_t next_search;
    int32_t entries_offset; /* of its table of the builtins' addresses */
    int32_t scripts_offset; /* of its pointer to the list of all scripts */
    uint64_t first_builtin; /* the offset of the one with number 0 */
    uint64_t names;
    ARRAY(struct v8_builtin) builtins; /* by offset */
};

/* NULL if it cannot be read. It lasts until the next call. */
const struct v8_isolate *v8_isolates_find(struct v8_isolates *isolates, uint64_t address,
                                          uint32_t thread_id);

/* The builtin at an address, with its name, and in `*start` where it begins; or NULL. */
struct v8_builtin *v8_isolates_find_builtin(struct v8_isolates *isolates,
                                            const struct v8_isolate *isolate, uint64_t address,
                                            uint64_t *start);

/* Its list of the scripts that are alive, or 0 if the isolate has gone. */
uint64_t v8_isolates_scripts(struct v8_isolates *isolates, const struct v8_isolate *isolate);

void v8_isolates_deinit(struct v8_isolates *isolates);
