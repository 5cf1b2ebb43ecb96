/* Copies the live stack of a suspended thread. Nothing here allocates. */
#pragma once

#include "arch/registers.h"
#include "base/buffer.h"
#include "process/windows/remote.h"

struct snapshot {
    struct registers registers;
    uint64_t cut_at;
    size_t size;       /* of the copy, which starts at the stack pointer */
    size_t items_size; /* at its end lie that many bytes from the process's plan */
};

/* Where a thread's stack was last time, so that most copies take one read. */
struct snapshot_bounds {
    uint64_t teb; /* the thread's environment block; the rest starts as zero */
    uint64_t low;
    uint64_t high;
    uint64_t deepest; /* the lowest stack pointer so far */
};

/* The outer part of a stack, which was copied before its stack pointer was known. */
struct early_copy {
    struct buffer bytes;
    struct buffer items;
    uint64_t end;
};

bool snapshot_is_same_place(const struct snapshot *snapshot, const struct snapshot *other);

void snapshot_copy_stack(struct snapshot *snapshot, const struct remote *remote,
                         struct snapshot_bounds *bounds, uint8_t *into, size_t limit);

/* Copies the stack from somewhat below its deepest use so far, up to `bounds->high`. Returns the
 * size, or 0. */
size_t snapshot_copy_ahead(const struct remote *remote, struct snapshot_bounds *bounds,
                           uint8_t *into, size_t limit);

/* As snapshot_copy_stack. False if the stack pointer lies outside the copy. */
bool snapshot_take_from(struct snapshot *snapshot, const struct early_copy *copy,
                        struct snapshot_bounds *bounds, uint8_t *into);
