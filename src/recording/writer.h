/* Writes a recording, in the format that docs/file-format.md describes.
 *
 * Additions are held until the next flush, which gives the bytes for the file. The writer copies
 * what it is given. It is not thread-safe: one thread at a time may call it. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/log.h"
#include "model/cpu_load.h"
#include "model/frame.h"
#include "model/run.h"
#include "model/sample.h"
#include "recording/stack_tree.h"

struct recording_writer;

struct recording_writer *recording_writer_create(void);
void recording_writer_destroy(struct recording_writer *writer);

/* Each call adds an entry and returns its number. Numbers count up from 1. */
uint32_t recording_writer_add_module(struct recording_writer *writer, const struct module *module);
uint32_t recording_writer_add_thread(struct recording_writer *writer, const struct thread *thread);

/* Interns a stack, given leaf first. The listener may be NULL, and may call
 * recording_writer_name_frame. */
struct interned_stack recording_writer_add_stack(struct recording_writer *writer,
                                                 const struct frame *frames, size_t count,
                                                 struct frame_listener *listener);

/* The same for a stack whose outer `depth` frames have the node `parent`, or 0 for none. `frames`
 * are the rest. Unless it is NULL, `nodes` gets the node of each, for use as a later `parent` with
 * this writer. If the stack is cut, `nodes` means nothing, but the nodes given earlier stay valid.
 */
struct interned_stack recording_writer_extend_stack(struct recording_writer *writer,
                                                    uint32_t parent, size_t depth,
                                                    const struct frame *frames, size_t count,
                                                    uint32_t *nodes,
                                                    struct frame_listener *listener);

/* Names or renames a frame. Inlined calls that the budget has no room for are left out. */
void recording_writer_name_frame(struct recording_writer *writer, uint32_t number,
                                 const struct frame_name *name);

/* Samples may arrive out of order, but not before recording_writer_begin. */
void recording_writer_add_sample(struct recording_writer *writer, const struct sample *sample);
void recording_writer_add_load(struct recording_writer *writer, const struct cpu_load *load);
void recording_writer_add_log(struct recording_writer *writer, uint64_t time, enum log_level level,
                              const char *message);

/* A pause that is over, as an entry of the log. */
void recording_writer_add_pause(struct recording_writer *writer, struct run_pause pause,
                                const char *message);

struct recording_size {
    uint64_t written;
    uint64_t unflushed; /* some of it before compression */
    uint64_t samples;   /* flushed or not */
};

struct recording_size recording_writer_size(const struct recording_writer *writer);

/* Compresses what is unflushed, so that its size is the one that it will have in the file. */
void recording_writer_compress(struct recording_writer *writer);

/* From now on, compresses full chunks on that queue, which it borrows. Call it at most once with
 * one that is not NULL. */
void recording_writer_compress_on(struct recording_writer *writer, struct work_queue *queue);

/* A flush that would make the file larger writes nothing, and fails with ERANGE. 0 is no limit. */
void recording_writer_limit(struct recording_writer *writer, uint64_t size);

/* Replaces the usual limit of recording/stack_budget.h. */
void recording_writer_set_budget(struct recording_writer *writer, uint64_t bytes);

/* Appends the start of the file to `output`. */
MUST_CHECK struct error *recording_writer_begin(struct recording_writer *writer,
                                                const struct run_header *header,
                                                struct buffer *output);

/* In place of that, to add names and log entries to a file that has spent this budget, which
 * the writer takes over. */
void recording_writer_resume(struct recording_writer *writer, uint32_t string_count,
                             struct stack_budget budget);

/* As a flush, but without a record of progress. */
MUST_CHECK struct error *recording_writer_drain(struct recording_writer *writer,
                                                struct buffer *output);

/* Appends all that was added since. `last` marks the recording as complete. After an error, which
 * is the cause alone, the output so far is a readable prefix, and no flush may follow. */
MUST_CHECK struct error *recording_writer_flush(struct recording_writer *writer,
                                                const struct run_progress *progress, bool last,
                                                struct buffer *output);
