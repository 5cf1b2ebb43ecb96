/* The file of one recording. Its bytes go through a queue, so that a stalled disk delays nothing
 * else. After one failure nothing more is written, and what is in the file stays readable. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "os/work_queue.h"

/* How much of a collection a file accounts for: as samples, or as a stated loss. */
struct output_totals {
    uint64_t duration; /* nanoseconds */
    uint64_t lost_time;
    uint64_t samples; /* lost ones included */
};

struct output_file;

/* It borrows the queue, which may be NULL. */
struct output_file *output_file_create(struct work_queue *queue);

/* Call these from the queue, or while it holds nothing of this file. A failure to open it is kept
 * for output_file_take_error, as is the error, or NULL, that output_file_fail takes over. */
void output_file_open(struct output_file *file, const char *path, bool replace);
void output_file_borrow(struct output_file *file, FILE *stream, const char *name); /* or this */
void output_file_fail(struct output_file *file, struct error *error);
const char *output_file_path(const struct output_file *file); /* NULL if it was never opened */
void output_file_remove(struct output_file *file);
void output_file_destroy(struct output_file *file); /* accepts NULL */

/* Takes over the bytes, with which the file comes to those totals, and the error, which may be NULL
 * and otherwise ends the file after them. */
void output_file_append(struct output_file *file, struct buffer bytes, struct output_totals totals,
                        struct error *error);

/* The failed step, which it gives only once, or NULL. */
struct error *output_file_take_error(struct output_file *file);

/* The totals of what has reached the file. */
struct output_totals output_file_saved(struct output_file *file);
