/* The recordings of a spool, for the files that make it up. Hold its lock around each call. */
#pragma once

#include <pthread.h>

#include "agent/marker.h"
#include "agent/retention_clock.h"
#include "agent/spool.h"
#include "os/os.h"

#define SPOOL_MARKERS ".agent"

enum {
    SPOOL_MAX_HOST = 40,
};

struct spool_entry {
    char *stem; /* such as "20260301T033000.125Z-web1" */
    struct marker marker;
    struct marker saved; /* as on the disk, which differs after a failed rename */
    bool is_open;
    bool is_stuck;  /* it has ended, but could not be renamed */
    uint64_t ended; /* on the retention clock */
    bool is_of_this_run;
    unsigned failures;
    struct file_status status;
};

struct spool {
    const struct spool_options *options;
    struct log *log;
    FILE *lock_file;
    char host[SPOOL_MAX_HOST + 1];
    pthread_mutex_t lock;
    struct retention_clock clock;
    ARRAY(struct spool_entry) entries; /* oldest first, whatever the system's clock did meanwhile */
};

bool spool_entry_is_triggered(const struct spool_entry *entry);

/* The caller frees these two. */
char *spool_entry_path(const struct spool *self, const struct spool_entry *entry);

char *spool_marker_path(const struct spool *self, const char *stem, struct marker marker);

/* `note` becomes the marker's content, unless it is NULL. */
void spool_entry_save_marker(struct spool *self, struct spool_entry *entry, const char *note);

void spool_entry_set_state(struct spool *self, struct spool_entry *entry, enum marker_state state,
                           const char *note);

struct spool_entry *spool_entry_find(struct spool *self, const char *path);

/* A file that cannot be deleted stays ours, for the next time. */
bool spool_entry_drop(struct spool *self, struct spool_entry *entry);

/* On Windows, a virus scanner may hold the file for a moment. */
void spool_entry_finish(struct spool *self, struct spool_entry *entry);
