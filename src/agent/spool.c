#include "agent/spool.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "agent/retention.h"
#include "agent/uploads.h"
#include "base/timestamp.h"
#include "os/folder.h"
#include "os/os.h"
#include "recording/set.h"

enum {
    DISK_RESERVE_DIVISOR = 20,
    MAX_DISK_RESERVE = 256 << 20,
};

static void load_marker(struct spool *self, const char *name)
{
    struct spool_entry entry = {.is_open = true};
    entry.stem = marker_parse(name, &entry.marker);
    entry.saved = entry.marker;
    if (entry.stem)
        spool_entry_finish(self, &entry);
    if (entry.stem)
        array_push(&self->entries, entry);
}

static void load_entries(struct spool *self, const char *markers)
{
    AUTO_ARRAY folder_names names = folder_list(markers);
    array_each (name, &names) {
        load_marker(self, *name);
        free(*name);
    }
    CLEANUP(retention_history_deinit) struct retention_history history;
    retention_clock_init(&self->clock, heap_format("%s/ages", markers), &history);
    if (!history.exists) {
        retention_estimate_ages(self);
        uploads_withhold_if_never_pushed(self);
    }
    retention_restore_ages(self, &history);
    retention_prune(self);
    retention_save_ages(self);
    if (self->options->is_pushed)
        uploads_rescan(self);
}

static struct error *make_own_folder(const char *path)
{
    if (!os_is_folder(path))
        TRY(folder_create(path));
    return folder_check_trust(path);
}

struct error *spool_make_folder(const char *folder)
{
    for (size_t end = 1; end < strlen(folder); end++) {
        AUTO_FREE char *above = heap_format("%.*s", (int)end, folder);
        if (strchr(folder_separators, folder[end]) && !os_file_exists(above))
            error_free(folder_create(above));
    }
    struct error *error = make_own_folder(folder);
    return error ? error_add(error_wrap(error, "cannot keep recordings in %s", folder),
                             "with --dir, choose a folder of your own")
                 : NULL;
}

static struct error *load(struct spool *self)
{
    const char *folder = self->options->folder;
    AUTO_FREE char *markers = heap_format("%s/" SPOOL_MARKERS, folder);
    AUTO_FREE char *lock = heap_format("%s/lock", markers);
    TRY(spool_make_folder(folder));
    TRY(spool_make_folder(markers));
    struct error *error = os_file_lock(lock, &self->lock_file);
    if (error && error->code == EBUSY) {
        error_free(error);
        return error_add(error_new("cannot keep recordings in %s: another agent does", folder),
                         "stop it, or choose another folder with --dir");
    }
    if (error)
        return error_add(error_wrap(error, "cannot keep recordings in %s", folder),
                         "run the agent under the account that made the folder");
    load_entries(self, markers);
    return NULL;
}

struct error *spool_open(const struct spool_options *options, struct log *log, struct spool **spool)
{
    struct spool *self = heap_allocate(1, sizeof(*self));
    *self = (struct spool){options, log, .lock = PTHREAD_MUTEX_INITIALIZER};
    AUTO_FREE char *host = os_host_name();
    for (size_t at = 0; host[at] && host[at] != '.' && at < SPOOL_MAX_HOST; at++)
        self->host[at] = isalnum((unsigned char)host[at]) ? host[at] : '-';
    struct error *error = load(self);
    if (error)
        spool_close(self);
    else
        *spool = self;
    return error;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    array_each (entry, &spool->entries)
        free(entry->stem);
    array_deinit(&spool->entries);
    retention_clock_deinit(&spool->clock);
    os_file_close_pointer(&spool->lock_file);
    free(spool);
}

/* After a step of the clock, or beside another's files, the name may be taken. */
static struct spool_entry choose_name(struct spool *self, uint64_t wall_time,
                                      enum marker_state state)
{
    for (;; wall_time += MILLISECOND) {
        struct spool_entry entry = {
            heap_format("%s-%s", timestamp_compact(wall_time).text, self->host),
            .marker.state = state, .saved.state = state};
        AUTO_FREE char *path = spool_entry_path(self, &entry);
        entry.is_open = true;
        AUTO_FREE char *open_path = spool_entry_path(self, &entry);
        if (!os_file_exists(path) && !os_file_exists(open_path) && !spool_entry_find(self, path))
            return entry;
        free(entry.stem);
    }
}

static struct error *begin(struct spool *self, uint64_t wall_time, enum marker_state state,
                           char **path)
{
    AUTO_FREE char *below =
        heap_format("%s/%s", self->options->folder,
                    state == MARKER_TRIGGERED ? RECORDING_TRIGGERED_FOLDER : SPOOL_MARKERS);
    TRY(spool_make_folder(below));
    struct spool_entry entry = choose_name(self, wall_time, state);
    AUTO_FREE char *marker = spool_marker_path(self, entry.stem, entry.marker);
    AUTO_FCLOSE FILE *file = NULL;
    struct error *error = os_file_create_private(marker, true, &file);
    if (error) {
        free(entry.stem);
        return error_add(error_wrap(error, "cannot write in %s", below),
                         "free some space, or choose another folder with --dir");
    }
    *path = spool_entry_path(self, &entry);
    array_push(&self->entries, entry);
    if (state == MARKER_TRIGGERED)
        retention_prune(self);
    return NULL;
}

/* An agent runs unattended, and the service may need the rest of the disk. */
static struct error *check_disk(const char *folder)
{
    struct folder_space space = folder_space(folder);
    if (space.free >= MIN(space.size / DISK_RESERVE_DIVISOR, MAX_DISK_RESERVE))
        return NULL;
    return error_system(ENOSPC, "leaving the last free space of its disk to others");
}

struct error *spool_begin(struct spool *spool, uint64_t wall_time, bool is_detailed, char **path)
{
    enum marker_state usual = spool->options->is_pushed ? MARKER_UNSENT : MARKER_LOCAL;
    pthread_mutex_lock(&spool->lock);
    struct error *error =
        check_disk(spool->options->folder)
            ?: begin(spool, wall_time, is_detailed ? MARKER_TRIGGERED : usual, path);
    if (error)
        retention_prune(spool);
    pthread_mutex_unlock(&spool->lock);
    return error;
}

void spool_finish(struct spool *spool, const char *path)
{
    pthread_mutex_lock(&spool->lock);
    struct spool_entry *entry = spool_entry_find(spool, path);
    if (entry) {
        entry->ended = retention_clock_now(&spool->clock);
        entry->is_of_this_run = true;
        spool_entry_finish(spool, entry);
    }
    if (entry && entry->stem &&
        !retention_clock_append(&spool->clock, (struct retention_stamp){entry->stem, entry->ended},
                                spool->entries.count))
        retention_save_ages(spool);
    retention_prune(spool);
    pthread_mutex_unlock(&spool->lock);
}

uint64_t spool_last_change(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    size_t count = spool->entries.count;
    uint64_t time = count ? spool->entries.items[count - 1].status.changed : 0;
    pthread_mutex_unlock(&spool->lock);
    return time;
}
