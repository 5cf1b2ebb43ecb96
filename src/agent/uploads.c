#include "agent/uploads.h"

#include <string.h>

#include "agent/spool_entry.h"

enum {
    MAX_FATAL_READS = 2,
};

void uploads_withhold_if_never_pushed(struct spool *self)
{
    array_each (entry, &self->entries) {
        struct marker marker = entry->marker;
        if (marker.state == MARKER_SENT || marker.state == MARKER_REJECTED || marker.sent)
            return;
    }
    array_each (entry, &self->entries) {
        if (entry->marker.state == MARKER_UNSENT)
            spool_entry_set_state(self, entry, MARKER_LOCAL, NULL);
    }
}

void uploads_rescan(struct spool *self)
{
    size_t local_count = 0;
    array_each (entry, &self->entries) {
        enum marker_state state = entry->marker.state;
        if (self->options->backfills && (state == MARKER_LOCAL || state == MARKER_EXPIRED))
            spool_entry_set_state(self, entry, MARKER_UNSENT, NULL);
        local_count += entry->marker.state == MARKER_LOCAL;
        if (entry->marker.state != MARKER_UNSENT || entry->marker.attempts < MAX_FATAL_READS)
            continue;
        static const char reason[] = "the agent has twice been killed or crashed while reading it";
        AUTO_FREE char *path = spool_entry_path(self, entry);
        spool_entry_set_state(self, entry, MARKER_REJECTED, reason);
        log_warning(self->log, "%s is set aside, and will not be pushed: %s", path, reason);
    }
    if (local_count)
        log_info(self->log,
                 "recordings from before --push are not sent (%zu of them); --backfill "
                 "sends them",
                 local_count);
}

struct upload uploads_next(struct spool *spool)
{
    struct upload upload = {0};
    const struct spool_entry *best = NULL;
    bool is_latest = true;
    pthread_mutex_lock(&spool->lock);
    for (size_t index = spool->entries.count; index-- > 0 && !upload.is_current;) {
        const struct spool_entry *entry = &spool->entries.items[index];
        if (entry->is_open || spool_entry_is_triggered(entry))
            continue;
        if (entry->marker.state == MARKER_UNSENT && (!best || entry->failures < best->failures)) {
            best = entry;
            upload.is_current = is_latest && entry->is_of_this_run;
        }
        is_latest = false;
    }
    if (best) {
        upload.path = spool_entry_path(spool, best);
        upload.sent = best->marker.sent;
    }
    pthread_mutex_unlock(&spool->lock);
    return upload;
}

static void note_reading(struct spool *self, const char *path, bool has_returned)
{
    pthread_mutex_lock(&self->lock);
    struct spool_entry *entry = spool_entry_find(self, path);
    if (entry) {
        entry->marker.attempts = has_returned ? 0 : entry->marker.attempts + 1;
        spool_entry_save_marker(self, entry, NULL);
    }
    pthread_mutex_unlock(&self->lock);
}

void uploads_begin_reading(struct spool *spool, const char *path)
{
    note_reading(spool, path, false);
}

void uploads_end_reading(struct spool *spool, const char *path)
{
    note_reading(spool, path, true);
}

unsigned uploads_count_failure(struct spool *spool, const char *path)
{
    pthread_mutex_lock(&spool->lock);
    struct spool_entry *entry = spool_entry_find(spool, path);
    unsigned count = entry ? ++entry->failures : 0;
    pthread_mutex_unlock(&spool->lock);
    return count;
}

void uploads_mark_sent(struct spool *spool, const char *path, uint64_t sent)
{
    pthread_mutex_lock(&spool->lock);
    struct spool_entry *entry = spool_entry_find(spool, path);
    if (entry) {
        entry->marker.sent = sent == UINT64_MAX ? 0 : sent;
        /* The server accepts a recording that it had failed on, so the earlier failures were its
         * own and count against no recording. */
        for (size_t index = 0; entry->failures && index < spool->entries.count; index++) {
            if (&spool->entries.items[index] != entry)
                spool->entries.items[index].failures = 0;
        }
        entry->failures = 0;
        spool_entry_set_state(spool, entry, sent == UINT64_MAX ? MARKER_SENT : MARKER_UNSENT, NULL);
    }
    pthread_mutex_unlock(&spool->lock);
}

static void set_aside(struct spool *self, const char *path, enum marker_state state,
                      const char *reason)
{
    pthread_mutex_lock(&self->lock);
    struct spool_entry *entry = spool_entry_find(self, path);
    if (entry)
        spool_entry_set_state(self, entry, state, reason);
    pthread_mutex_unlock(&self->lock);
}

void uploads_mark_rejected(struct spool *spool, const char *path, const char *reason)
{
    set_aside(spool, path, MARKER_REJECTED, reason);
}

/* The server goes by the system's clock at a recording's start, by which the names sort. There may
 * be thousands, so the collector gets the lock between them. */
size_t uploads_mark_expired(struct spool *spool, const char *path, const char *reason)
{
    set_aside(spool, path, MARKER_EXPIRED, reason);
    const char *name = strrchr(path, '/') + 1;
    size_t count = 0;
    for (size_t end = SIZE_MAX; end;) {
        pthread_mutex_lock(&spool->lock);
        end = MIN(end, spool->entries.count);
        struct spool_entry *entry = end ? &spool->entries.items[--end] : NULL;
        if (entry && entry->marker.state == MARKER_UNSENT && !entry->is_open &&
            strcmp(entry->stem, name) < 0) {
            spool_entry_set_state(spool, entry, MARKER_EXPIRED, NULL);
            count++;
        }
        pthread_mutex_unlock(&spool->lock);
    }
    return count;
}
