/* The frozen frames of the virtual thread that a sample's thread carries: the plan that copies its
 * stack chunks, and what that gave. The chunks' bytes become part of the stack's copy. */
#pragma once

#include "model/copied_items.h"
#include "runtime/hotspot/continuations.h"

/* The frames in one chunk. */
struct chunk {
    uint64_t top;    /* the stack pointer of the first */
    uint64_t bottom; /* and that of the last one's caller, were it there */
};

/* Start from the first field, which it borrows. */
struct chunks {
    const struct continuations *continuations;
    uint64_t entry; /* the stack pointer of Continuation.enterSpecial, or 0 if it is unknown */
    /* Those that have frames, newest first. None if they may have been changing. */
    ARRAY(struct chunk) list;
    bool is_whole;    /* no chunk follows these */
    size_t recent;    /* the one that was last found */
    bool were_needed; /* by any walk so far */
};

/* The layout of the continuations has been read. */
void chunks_write_plan(const struct chunks *chunks, struct copy_plan *plan);

/* Replaces the chunks with those of a sample. */
void chunks_read(struct chunks *chunks, struct copied_items items);

/* The chunk whose frames cover that address, or NULL. */
const struct chunk *chunks_find(struct chunks *chunks, uint64_t address);

void chunks_deinit(struct chunks *chunks);
