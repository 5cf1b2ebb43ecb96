/* The code of one sample's process, as the unwinder wants it: with the recording's numbers for
 * modules. It borrows what it is given. */
#pragma once

#include "collect/modules.h"
#include "model/event.h"
#include "track/snapshot.h"

enum {
    MAX_KERNEL_FRAMES = 256,
};

struct sample_code {
    struct code_map map;
    struct module_table *modules; /* NULL if it is read-only */
    struct snapshot *snapshot;
    uint64_t file;
    /* The mapping of the last frame, which is most often that of the next too. */
    const struct mapping *recent;
    uint32_t recent_number;
};

/* For the thread that uses the tracker. */
struct sample_code sample_code_of(struct module_table *modules, struct snapshot *snapshot);

/* For any thread. It finds only native modules that the tracker's thread has been through, while
 * recording the file with that number. */
struct sample_code sample_code_read_only(struct snapshot *snapshot, uint64_t file);

/* For the frames that the system has walked. These fill `frames`, leaf first. */
size_t sample_code_kernel_frames(struct sample_code *code, const struct event_stack *stack,
                                 struct frame frames[static MAX_KERNEL_FRAMES]);
struct unwound sample_code_walked_frames(struct sample_code *code, const struct event_stack *stack,
                                         struct frame *frames, size_t capacity);

static inline struct frame frame_at(struct module_table *modules, struct code_location location)
{
    return (struct frame){.offset = location.offset,
                          .module =
                              location.module ? module_table_number(modules, location.module) : 0};
}
