/* Unwinds a sample that came with the items of a copy plan, or whose process has an interpreter.
 * A zeroed splicer is ready. It holds the buffers, which each sample reuses. */
#pragma once

#include "base/buffer.h"
#include "collect/walk/sample_code.h"
#include "runtime/splice.h"

struct splicer {
    struct stack_copy copy;
    ARRAY(struct stack_segment) segments;
    struct buffer bytes;

    struct frame *frames; /* the native ones */
    struct registers *registers;
    const struct module **modules;
    struct splice splice;
};

/* The stack's copy, with the segments that its plan has added. It lasts until the next call. */
struct target_memory *splicer_memory(struct splicer *splicer, const struct event_stack *stack);

/* Whether a runtime of the sample's process adds frames of its own. A walk may find one. */
bool splicer_is_needed(const struct snapshot *snapshot);

/* As unwind_stack, with those frames. `capacity` must be the same in each call. */
struct unwound splicer_unwind(struct splicer *splicer, struct sample_code *code,
                              const struct registers *registers, struct target_memory *memory,
                              struct frame *frames, size_t capacity);

void splicer_deinit(struct splicer *splicer);
