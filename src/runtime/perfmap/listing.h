/* Reads the two formats in which runtimes list their code, as the files grow. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "runtime/jit_map.h"

/* Start from the first field, which it borrows. */
struct listing {
    struct jit_map *names;
    uint64_t earliest; /* the bytes at hand were written between these two times */
    uint64_t latest;
    bool has_header;
    bool has_times;
    bool is_damaged;
    uint64_t skipping; /* bytes of a record that are yet to come */
};

/* Each steps over the whole records at the cursor. */
void listing_read_map(struct listing *listing, struct cursor *bytes);
void listing_read_dump(struct listing *listing, struct cursor *bytes);
