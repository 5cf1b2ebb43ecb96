/* The recording that a collection is writing, and its log. Any thread may add to it. */
#pragma once

#include <pthread.h>

#include "collect/output_file.h"
#include "collect/pauses.h"
#include "recording/writer.h"

struct journal_file {
    struct recording_writer *writer;
    struct output_file *output;
};

struct journal {
    struct log log;          /* goes to the recording, and warnings to the console too */
    struct log *console;     /* borrowed */
    struct work_queue *disk; /* borrowed; NULL to write at once */
    uint64_t origin;         /* the monotonic time of sample time 0; 0 until the file is begun */
    uint64_t earlier;        /* how much of the time since then earlier files hold */
    struct pauses pauses;    /* the thread that changes them may read them without the lock */
    pthread_mutex_t lock;
    struct journal_file file;
    size_t most_warnings; /* or 0 for no limit */
    size_t warning_count;
    uint64_t most_bytes; /* or 0 for no limit */
};

void journal_init(struct journal *journal, struct log *console, struct work_queue *disk);

/* The queue must hold none of its work. */
void journal_deinit(struct journal *journal);

/* Lifts the limit on warnings, and says how many it has held back. */
void journal_end_limit(struct journal *journal);

/* Fails as journal_begin would without `replace`, if the file exists. */
MUST_CHECK struct error *journal_check_name(const char *path);

/* Creates the file, writes the header and waits for that. A wall time of 0 stands for now. */
MUST_CHECK struct error *journal_begin(struct journal *journal, const char *path, bool replace,
                                       struct run_header header);

/* Only queues the header, for a file that other work in the queue opens. */
void journal_add_header(struct journal *journal, struct run_header header);

/* What the recording's clock, which leaves out the pauses, read at that monotonic time. */
uint64_t journal_time(const struct journal *journal, uint64_t time);

/* Ends the file at that monotonic time and hands it over. All that follows goes to the next, which
 * needs a header. */
struct journal_file journal_turn(struct journal *journal, uint64_t time, size_t most_warnings);

/* These two take turns. */
void journal_pause(struct journal *journal, uint64_t now);
void journal_resume(struct journal *journal, uint64_t now);

/* Removes the file of a collection that could not start. */
void journal_discard(struct journal *journal);

/* The bytes that have been written. */
uint64_t journal_size(struct journal *journal);

/* Whether what is yet to be flushed could fill the file, and whether that has happened. A full file
 * still has room for the last samples and their names. */
bool journal_is_filling(struct journal *journal);
bool journal_is_full(struct journal *journal);

/* False once another sample would take the room that is kept for names. */
bool journal_takes_samples(struct journal *journal);

/* Queues all that was added to the file, and gives the totals that it then has. */
struct output_totals journal_flush(struct journal *journal, struct journal_file *file,
                                   const struct run_progress *progress, bool last);

/* Why the present file could not be written, as far as the queue has come. It is given only once.
 */
MUST_CHECK struct error *journal_check(struct journal *journal);

/* The writer, for this thread alone until journal_unlock. Do not log in between. */
struct recording_writer *journal_lock(struct journal *journal);
void journal_unlock(struct journal *journal);
