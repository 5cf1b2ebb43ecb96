/* Reads a recording. Its tables stay in memory, and its samples stream through a sink.
 *
 * The reader checks every number, so any that it hands out is a valid index and every enum is in
 * range. No string is NULL but where its struct says so. The recording owns all that it points to.
 */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "base/log.h"
#include "model/cpu_load.h"
#include "model/frame.h"
#include "model/run.h"
#include "model/sample.h"

struct recorded_frame {
    struct frame frame;
    struct frame_name name;
};

typedef ARRAY(uint32_t) frame_numbers;

/* A stack is the path from a node to the root. Equal stacks may have different numbers. */
struct stack_node {
    uint32_t parent; /* the caller's node, always a lower number; 0 at the outermost frame */
    uint32_t frame;
};

struct log_entry {
    uint64_t time; /* nanoseconds since the recording began */
    enum log_level level;
    const char *message;
};

/* What it takes to add to the file. */
struct recording_extent {
    uint64_t intact_size; /* the end of the last chunk that was read whole */
    uint32_t string_count;
    uint64_t table_cost;
    bool ends_within_chunk; /* the next chunk has a malformed record, or passes a limit */
};

struct recording {
    struct run_header header;
    struct run_progress progress;
    /* Indexed by number. Entry 0 of each is a blank that nothing but an empty stack refers to. */
    ARRAY(struct module) modules;
    ARRAY(struct thread) threads;
    ARRAY(struct recorded_frame) frames;
    ARRAY(struct stack_node) stacks;
    ARRAY(struct log_entry) log;    /* in the order of writing, and with no blank entry */
    ARRAY(struct run_pause) pauses; /* likewise */
    uint64_t paused;                /* their sum */
    uint64_t size;                  /* bytes of the file that were read */
    /* NULL for a complete recording. Otherwise one line on where and why it ends early; all that
     * came before that point was read. */
    const char *damage;
    bool is_too_large;              /* the damage is that the tables passed their limit */
    struct recording_extent extent; /* only of a single file */
    struct arena storage;
};

/* Among an agent's files, time that was lost leaves a gap too, and is no pause. */
static inline uint64_t recording_time_paused(const struct recording *recording)
{
    return recording->paused - MIN(recording->paused, recording->progress.lost_time);
}

/* The header's period, unless the rate was lowered. A sample's weight need not be either. */
static inline uint64_t recording_mean_period(const struct recording *recording)
{
    return MAX(recording->header.period, recording->progress.rate.mean_period);
}

static inline uint64_t recording_max_period(const struct recording *recording)
{
    return MAX(recording_mean_period(recording), recording->progress.rate.max_period);
}

struct sample_sink {
    /* The recording already has the pauses that precede the sample. But a later chunk may still
     * rename its frames, so look at names only after the read. */
    void (*on_sample)(struct sample_sink *sink, const struct sample *sample);
    /* May be NULL. The load's names last only for the call. */
    void (*on_load)(struct sample_sink *sink, const struct cpu_load *load);
};

/* What a result folder calls its recording. */
#define RECORDING_IN_FOLDER "recording.stackout"

/* The file that a path stands for: itself, or a result folder's recording. The caller frees it. */
NEVER_NULL char *recording_locate(const char *path);

/* Whether it is a regular file that starts as a recording of any format does. */
bool recording_is_at(const char *path);

/* `path` may be a result folder, and `sink` NULL. Initialises `recording`, which needs
 * recording_deinit even after an error. Only a file that cannot be opened, is no recording, is of a
 * later format or has no intact header is an error. */
MUST_CHECK struct error *recording_read(const char *path, struct sample_sink *sink,
                                        struct recording *recording);

/* The same for the chunks within that many bytes. With 0 it reads the header alone. */
MUST_CHECK struct error *recording_read_prefix(const char *path, uint64_t size,
                                               struct sample_sink *sink,
                                               struct recording *recording);

/* The same for all of an open file, which stays open. Messages call it by the name. */
MUST_CHECK struct error *recording_read_stream(FILE *file, const char *name,
                                               struct sample_sink *sink,
                                               struct recording *recording);

/* Gives each table its blank entry. */
void recording_init(struct recording *recording);
bool recording_is_from_windows(const struct recording *recording);
void recording_deinit(struct recording *recording);
