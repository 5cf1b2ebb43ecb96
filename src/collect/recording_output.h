/* The recording that a collection is writing, and its log. Any thread may add to it. */
#pragma once

#include <pthread.h>

#include "collect/output_file.h"
#include "collect/pauses.h"
#include "recording/writer.h"

struct open_recording {
    struct recording_writer *writer;
    struct output_file *output;
};

struct recording_output {
    struct log log;                /* goes to the recording, and warnings to the console too */
    struct log *console;           /* borrowed */
    struct work_queue *disk;       /* borrowed; NULL to write at once */
    struct work_queue *compressor; /* NULL to compress at once */
    uint64_t origin;      /* the monotonic time of sample time 0; 0 until the file is begun */
    uint64_t earlier;     /* how much of the time since then earlier files hold */
    struct pauses pauses; /* the thread that changes them may read them without the lock */
    pthread_mutex_t lock;
    struct open_recording file;
    size_t max_warnings; /* or 0 for no limit */
    size_t warning_count;
    uint64_t max_bytes; /* or 0 for no limit */
};

void recording_output_init(struct recording_output *output, struct log *console,
                           struct work_queue *disk);

/* From now on, full chunks wait in the returned queue for a thread that helps it, or until they are
 * needed. The queue stays the output's. Call it at most once. */
struct work_queue *recording_output_defer_compression(struct recording_output *output);

/* The queue must hold none of its work. */
void recording_output_deinit(struct recording_output *output);

/* Lifts the limit on warnings, and says how many it has held back. */
void recording_output_end_limit(struct recording_output *output);

/* Fails as recording_output_begin would without `replace`, if the file exists. */
MUST_CHECK struct error *recording_output_check_name(const char *path);

/* Creates the file unless it has a stream, writes the header and waits for that. A wall time of 0
 * stands for now. */
MUST_CHECK struct error *recording_output_begin(struct recording_output *output, const char *path,
                                                bool replace, struct run_header header);

/* Only queues the header, for a file that other work in the queue opens. */
void recording_output_add_header(struct recording_output *output, struct run_header header);

/* What the recording's clock, which leaves out the pauses, read at that monotonic time. */
uint64_t recording_output_time(const struct recording_output *output, uint64_t time);

/* Ends the file at that monotonic time and hands it over. All that follows goes to the next, which
 * needs a header. */
struct open_recording recording_output_rotate(struct recording_output *output, uint64_t time,
                                              size_t max_warnings);

/* These two take turns. */
void recording_output_pause(struct recording_output *output, uint64_t now);
void recording_output_resume(struct recording_output *output, uint64_t now);

/* Removes the file of a collection that could not start. */
void recording_output_discard(struct recording_output *output);

/* The bytes that have been written. */
uint64_t recording_output_size(struct recording_output *output);

/* Whether what is yet to be flushed could fill the file, and whether that has happened. A full file
 * still has room for the last samples and their names. */
bool recording_output_is_filling(struct recording_output *output);
bool recording_output_is_full(struct recording_output *output);

/* False once another sample would take the room that is kept for names. */
bool recording_output_takes_samples(struct recording_output *output);

/* Queues all that was added to the file, and gives the totals that it then has. */
struct output_totals recording_output_flush(struct recording_output *output,
                                            struct open_recording *file,
                                            const struct run_progress *progress, bool last);

/* Why the present file could not be written, as far as the queue has come. It is given only once.
 */
MUST_CHECK struct error *recording_output_check(struct recording_output *output);

/* The writer, for this thread alone until recording_output_unlock. Do not log in between. */
struct recording_writer *recording_output_lock(struct recording_output *output);
void recording_output_unlock(struct recording_output *output);
