/* Keeps the suspend record in a mapped file, which outlasts both the sampler and its watchdog. If
 * they are killed together, the next run resumes the thread from it. */
#pragma once

#include "base/log.h"
#include "capture/suspend/suspension.h"

/* The content of the file. */
struct suspend_file_content {
    uint64_t format;
    uint64_t watchdog_birth;
    uint32_t watchdog_tid;
    struct suspend_record suspend;
};

struct suspend_file {
    struct suspend_file_content *record;
    HANDLE section;
    HANDLE file;
    char *path; /* NULL if there could be no file, and the record is only in memory */
};

/* It only warns if there can be no file. */
MUST_CHECK struct error *suspend_file_create(struct suspend_file *file, struct log *log);

/* For the watchdog's first thread. Takes over the section. `path` may be empty. */
MUST_CHECK bool suspend_file_join(struct suspend_file *file, HANDLE section, const char *path);

/* Removes the file. Accepts a zeroed one. */
void suspend_file_destroy(struct suspend_file *file);

/* Resumes each thread that a killed run has left suspended, logs a warning for each, and returns
 * how many there were. It leaves alone the records of live runs and of other accounts. */
unsigned suspend_file_recover(struct log *log);
