/* A trial's recording with all its samples in memory, and questions about their stacks. */
#pragma once

#include "recording/reader.h"

struct trial_samples {
    struct sample_sink sink;
    ARRAY(struct sample) samples; /* of every kind, but no [unsampled] */
    struct recording recording;
};

/* It needs trial_samples_deinit even after an error. */
MUST_CHECK struct error *trial_samples_read(const char *path, struct trial_samples *trial);
void trial_samples_deinit(struct trial_samples *trial);

/* What a frame must have. Both are glob patterns, in any letter case. */
struct frame_pattern {
    const char *module;   /* or NULL for any */
    const char *function; /* likewise */
};

/* The innermost such frame of the stack, or NULL. */
const struct recorded_frame *trial_samples_find(const struct trial_samples *trial, uint32_t stack,
                                                struct frame_pattern pattern);

static inline double trial_percent(uint64_t part, uint64_t all)
{
    return all ? 100.0 * (double)part / (double)all : 0;
}
