/* Reads the CPU samples of one time range of a recording, in memory that does not grow with the
 * recording's stacks. It keeps every table but the stack nodes, which stay in the file. */
#pragma once

#include "recording/reader.h"

/* The samples that one process took in one stack. */
struct excerpt_stack {
    uint64_t samples;
    uint64_t weight;
    uint32_t thread; /* one of that process */
    enum stack_end end;
    frame_numbers frames; /* the innermost first */
    uint32_t node;        /* while it is read: the next one towards the root */
};

typedef ARRAY(struct excerpt_stack) excerpt_stacks;

struct excerpt_limits {
    size_t stacks;
    size_t frames; /* of all the stacks together */
};

struct excerpt_reader;

MUST_CHECK struct error *excerpt_reader_open(const char *path, struct excerpt_reader **reader);

/* Accepts NULL. */
void excerpt_reader_close(struct excerpt_reader *reader);

/* Its table of stacks means nothing, and its duration covers all the samples. */
const struct recording *excerpt_reader_recording(const struct excerpt_reader *reader);

/* Reads the samples from `from` up to, but not at, `*to`, which it lowers until they fit the
 * limits. The stacks last until the next call. */
MUST_CHECK struct error *excerpt_read(struct excerpt_reader *reader, uint64_t from, uint64_t *to,
                                      struct excerpt_limits limits, const excerpt_stacks **stacks);
