/* Writes a recording, in the format that docs/file-format.md describes.
 *
 * Additions are held until the next flush, which gives the bytes for the file. The writer copies
 * what it is given. It is not thread-safe: one thread at a time may call it. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/log.h"
#include "model/frame.h"
#include "model/run.h"
#include "model/sample.h"

struct recording_writer;

struct recording_writer *recording_writer_create(void);
void recording_writer_destroy(struct recording_writer *writer);

/* Each call adds an entry and returns its number. Numbers count up from 1. */
uint32_t recording_writer_add_module(struct recording_writer *writer, const struct module *module);
uint32_t recording_writer_add_thread(struct recording_writer *writer, const struct thread *thread);

/* Called for each new frame, so that it can be named. */
struct frame_listener {
    void (*on_new_frame)(struct frame_listener *listener, uint32_t number,
                         const struct frame *frame);
};

/* Interns a stack, given leaf first, and returns its number for a sample. The listener may be NULL,
 * and may call recording_writer_name_frame. */
uint32_t recording_writer_add_stack(struct recording_writer *writer, const struct frame *frames,
                                    size_t count, struct frame_listener *listener);

/* Names or renames a frame. */
void recording_writer_name_frame(struct recording_writer *writer, uint32_t number,
                                 const struct frame_name *name);

/* Samples may arrive out of order, but not before recording_writer_begin. */
void recording_writer_add_sample(struct recording_writer *writer, const struct sample *sample);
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

/* A flush that would make the file larger writes nothing, and fails with ERANGE. 0 is no limit. */
void recording_writer_limit(struct recording_writer *writer, uint64_t size);

/* Appends the start of the file to `output`. */
MUST_CHECK struct error *recording_writer_begin(struct recording_writer *writer,
                                                const struct run_header *header,
                                                struct buffer *output);

/* In place of that, to add names and log entries to a file whose tables are this large. */
void recording_writer_resume(struct recording_writer *writer, uint32_t string_count,
                             uint64_t table_cost);

/* As a flush, but without a record of progress. */
MUST_CHECK struct error *recording_writer_drain(struct recording_writer *writer,
                                                struct buffer *output);

/* Appends all that was added since. `last` marks the recording as complete. After an error, which
 * is the cause alone, the output so far is a readable prefix, and no flush may follow. */
MUST_CHECK struct error *recording_writer_flush(struct recording_writer *writer,
                                                const struct run_progress *progress, bool last,
                                                struct buffer *output);
