#include "agent/retention.h"

#include <string.h>

/* The recordings that one pass deleted for one reason. */
struct deletion {
    const char *reason;
    size_t count;
    size_t unsent_count;
    char *first;
    char *last;
};

static bool delete_for(struct spool *self, struct spool_entry *entry, struct deletion *deletion)
{
    AUTO_FREE char *path = spool_entry_path(self, entry);
    if (!spool_entry_drop(self, entry))
        return false;
    char **end = deletion->count++ ? &deletion->last : &deletion->first;
    free(*end);
    *end = heap_string(path);
    deletion->unsent_count += entry->marker.state == MARKER_UNSENT;
    return true;
}

static void report_deletion(struct spool *self, struct deletion *deletion)
{
    if (deletion->count == 1)
        log_info(self->log, "deleted %s, %s", deletion->first, deletion->reason);
    else if (deletion->count)
        log_info(self->log, "deleted %zu recordings, from %s to %s, %s", deletion->count,
                 deletion->first, strrchr(deletion->last, '/') + 1, deletion->reason);
    if (deletion->unsent_count && self->options->is_pushed)
        log_warning(self->log, "deleting recordings that were never pushed, %s", deletion->reason);
    free(deletion->first);
    free(deletion->last);
}

/* Triggered recordings may take half of the room, and have no age. Returns what they take. */
static uint64_t prune_triggered(struct spool *self)
{
    struct deletion deletion = {.reason = "to keep the detailed ones within half of --max-size"};
    uint64_t total = 0;
    array_each (entry, &self->entries) {
        if (spool_entry_is_triggered(entry))
            total += entry->is_open ? spool_file_limit(self->options) : entry->status.size;
    }
    array_each (entry, &self->entries) {
        if (entry->stem && spool_entry_is_triggered(entry) && !entry->is_open &&
            total > self->options->max_bytes / 2 && delete_for(self, entry, &deletion))
            total -= entry->status.size;
    }
    report_deletion(self, &deletion);
    return total;
}

void retention_prune(struct spool *self)
{
    const struct spool_options *options = self->options;
    uint64_t total = 0;
    array_each (entry, &self->entries) {
        if (entry->is_stuck)
            spool_entry_finish(self, entry);
        total += spool_entry_is_triggered(entry) ? 0 : entry->status.size;
    }
    total += prune_triggered(self);
    struct deletion for_age = {.reason = "as older than --keep"};
    struct deletion for_size = {.reason = "to stay within --max-size"};
    uint64_t room = options->max_bytes - 2 * spool_file_limit(options);
    uint64_t now = retention_clock_now(&self->clock);
    size_t count = 0;
    array_each (entry, &self->entries) {
        bool is_old = entry->ended + options->keep < now;
        if (entry->stem && !spool_entry_is_triggered(entry) && !entry->is_open &&
            (is_old || total > room) && delete_for(self, entry, is_old ? &for_age : &for_size))
            total -= entry->status.size;
        if (entry->stem)
            self->entries.items[count++] = *entry;
    }
    self->entries.count = count;
    report_deletion(self, &for_age);
    report_deletion(self, &for_size);
}

void retention_save_ages(struct spool *self)
{
    AUTO_ARRAY retention_stamps stamps = {0};
    array_each (entry, &self->entries) {
        if (entry->stem && !entry->is_open)
            array_push(&stamps, (struct retention_stamp){entry->stem, entry->ended});
    }
    retention_clock_replace(&self->clock, &stamps);
}

static int compare_entries(const void *left, const void *right)
{
    const struct spool_entry *one = left;
    const struct spool_entry *other = right;
    return COMPARE(one->ended, other->ended) ?: strcmp(one->stem, other->stem);
}

void retention_estimate_ages(struct spool *self)
{
    uint64_t now = os_wall_time();
    array_sort(&self->entries, compare_entries);
    for (size_t index = 1; index < self->entries.count; index++) {
        struct spool_entry *entry = &self->entries.items[index];
        uint64_t changed = entry->status.changed;
        uint64_t gap = changed > now ? 0 : changed - MIN(changed, entry[-1].status.changed);
        entry->ended = entry[-1].ended + MIN(gap, self->options->interval);
    }
}

void retention_restore_ages(struct spool *self, const struct retention_history *history)
{
    uint64_t latest = 0;
    array_each (entry, &self->entries) {
        if (history->exists && !retention_history_find(history, entry->stem, &entry->ended))
            entry->ended = UINT64_MAX;
        else
            latest = MAX(latest, entry->ended);
    }
    array_sort(&self->entries, compare_entries);
    array_each (entry, &self->entries)
        entry->ended = MIN(entry->ended, latest);
    retention_clock_set(&self->clock, latest);
}
