#include "agent/spool_entry.h"

#include <string.h>

#include "recording/set.h"

bool spool_entry_is_triggered(const struct spool_entry *entry)
{
    return entry->marker.state == MARKER_TRIGGERED;
}

char *spool_entry_path(const struct spool *self, const struct spool_entry *entry)
{
    return heap_format(
        "%s/%s%s" RECORDING_SUFFIX "%s", self->options->folder,
        spool_entry_is_triggered(entry) ? RECORDING_TRIGGERED_FOLDER "/" : "", entry->stem,
        entry->is_open && !spool_entry_is_triggered(entry) ? RECORDING_OPEN_SUFFIX : "");
}

char *spool_marker_path(const struct spool *self, const char *stem, struct marker marker)
{
    AUTO_FREE char *name = marker_format(stem, marker);
    return heap_format("%s/" SPOOL_MARKERS "/%s", self->options->folder, name);
}

void spool_entry_save_marker(struct spool *self, struct spool_entry *entry, const char *note)
{
    AUTO_FREE char *old = spool_marker_path(self, entry->stem, entry->saved);
    AUTO_FREE char *path = spool_marker_path(self, entry->stem, entry->marker);
    struct error *error = os_file_rename(old, path);
    AUTO_FCLOSE FILE *file = NULL;
    if (!error)
        entry->saved = entry->marker;
    if (!error && note)
        error = os_file_create_private(path, true, &file);
    if (file)
        fprintf(file, "%s\n", note);
    log_failure(self->log, error);
}

void spool_entry_set_state(struct spool *self, struct spool_entry *entry, enum marker_state state,
                           const char *note)
{
    entry->marker = (struct marker){state, .sent = entry->marker.sent};
    spool_entry_save_marker(self, entry, note);
}

struct spool_entry *spool_entry_find(struct spool *self, const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    for (size_t index = self->entries.count; index-- > 0;) {
        const char *stem = self->entries.items[index].stem;
        if (strncmp(name, stem, strlen(stem)) == 0 && name[strlen(stem)] == '.')
            return &self->entries.items[index];
    }
    return NULL;
}

bool spool_entry_drop(struct spool *self, struct spool_entry *entry)
{
    AUTO_FREE char *path = spool_entry_path(self, entry);
    AUTO_FREE char *marker = spool_marker_path(self, entry->stem, entry->saved);
    os_file_remove(path);
    if (os_file_exists(path)) {
        log_warning(self->log, "cannot delete old recordings in %s", self->options->folder);
        return false;
    }
    os_file_remove(marker);
    free(entry->stem);
    entry->stem = NULL;
    return true;
}

void spool_entry_finish(struct spool *self, struct spool_entry *entry)
{
    struct spool_entry finished = *entry;
    finished.is_open = finished.is_stuck = false;
    AUTO_FREE char *open_path = spool_entry_path(self, entry);
    AUTO_FREE char *path = spool_entry_path(self, &finished);
    struct error *error = !spool_entry_is_triggered(entry) && os_file_exists(open_path)
                              ? os_file_rename(open_path, path)
                              : NULL;
    entry->is_stuck = error;
    log_failure(self->log, error);
    if (entry->is_stuck)
        return;
    *entry = finished;
    if (!os_file_status(path, &entry->status) || !entry->status.size) {
        entry->status.size = 0;
        spool_entry_drop(self, entry);
    }
}
