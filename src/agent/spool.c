#include "agent/spool.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "agent/marker.h"
#include "agent/retention_clock.h"
#include "base/timestamp.h"
#include "os/folder.h"
#include "os/os.h"
#include "recording/set.h"

#define MARKERS ".agent"

enum {
    LONGEST_HOST = 40,
    MOST_FATAL_READS = 2,
    DISK_RESERVE_PARTS = 20,
    MAX_DISK_RESERVE = 256 << 20,
};

struct entry {
    char *stem; /* such as "20260301T033000.125Z-web1" */
    struct marker marker;
    struct marker saved; /* as on the disk, which differs after a failed rename */
    bool is_open;
    bool is_stuck;  /* it has ended, but could not be renamed */
    uint64_t ended; /* on the retention clock */
    bool is_of_this_run;
    unsigned failures;
    struct file_facts facts;
};

struct spool {
    const struct spool_options *options;
    struct log *log;
    FILE *claim;
    char host[LONGEST_HOST + 1];
    pthread_mutex_t lock;
    bool has_begun;
    struct retention_clock clock;
    ARRAY(struct entry) entries; /* oldest first, whatever the system's clock did meanwhile */
};

/* The recordings that one pass deleted for one reason. */
struct deletion {
    const char *reason;
    size_t count;
    size_t unsent_count;
    char *first;
    char *last;
};

static bool is_triggered(const struct entry *entry)
{
    return entry->marker.state == MARKER_TRIGGERED;
}

/* The caller frees these two. */
static char *file_path(const struct spool *self, const struct entry *entry)
{
    return heap_format("%s/%s%s" RECORDING_SUFFIX "%s", self->options->folder,
                       is_triggered(entry) ? RECORDING_TRIGGERED_FOLDER "/" : "", entry->stem,
                       entry->is_open && !is_triggered(entry) ? RECORDING_OPEN_SUFFIX : "");
}

static char *marker_path(const struct spool *self, const char *stem, struct marker marker)
{
    AUTO_FREE char *name = marker_format(stem, marker);
    return heap_format("%s/" MARKERS "/%s", self->options->folder, name);
}

/* `note` becomes the marker's content, unless it is NULL. */
static void save_marker(struct spool *self, struct entry *entry, const char *note)
{
    AUTO_FREE char *old = marker_path(self, entry->stem, entry->saved);
    AUTO_FREE char *path = marker_path(self, entry->stem, entry->marker);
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

static void set_state(struct spool *self, struct entry *entry, enum marker_state state,
                      const char *note)
{
    entry->marker = (struct marker){state, .sent = entry->marker.sent};
    save_marker(self, entry, note);
}

static struct entry *find(struct spool *self, const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    for (size_t index = self->entries.count; index-- > 0;) {
        const char *stem = self->entries.items[index].stem;
        if (strncmp(name, stem, strlen(stem)) == 0 && name[strlen(stem)] == '.')
            return &self->entries.items[index];
    }
    return NULL;
}

/* A file that cannot be deleted stays ours, for the next time. */
static bool drop(struct spool *self, struct entry *entry)
{
    AUTO_FREE char *path = file_path(self, entry);
    AUTO_FREE char *marker = marker_path(self, entry->stem, entry->saved);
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

/* On Windows, a virus scanner may hold the file for a moment. */
static void finish(struct spool *self, struct entry *entry)
{
    struct entry finished = *entry;
    finished.is_open = finished.is_stuck = false;
    AUTO_FREE char *open_path = file_path(self, entry);
    AUTO_FREE char *path = file_path(self, &finished);
    struct error *error =
        !is_triggered(entry) && os_file_exists(open_path) ? os_file_rename(open_path, path) : NULL;
    entry->is_stuck = error;
    log_failure(self->log, error);
    if (entry->is_stuck)
        return;
    *entry = finished;
    if (!os_file_facts(path, &entry->facts) || !entry->facts.size) {
        entry->facts.size = 0;
        drop(self, entry);
    }
}

static bool delete_for(struct spool *self, struct entry *entry, struct deletion *deletion)
{
    AUTO_FREE char *path = file_path(self, entry);
    if (!drop(self, entry))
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
        if (is_triggered(entry))
            total += entry->is_open ? spool_file_limit(self->options) : entry->facts.size;
    }
    array_each (entry, &self->entries) {
        if (entry->stem && is_triggered(entry) && !entry->is_open &&
            total > self->options->most_bytes / 2 && delete_for(self, entry, &deletion))
            total -= entry->facts.size;
    }
    report_deletion(self, &deletion);
    return total;
}

static void prune(struct spool *self)
{
    const struct spool_options *options = self->options;
    uint64_t total = 0;
    array_each (entry, &self->entries) {
        if (entry->is_stuck)
            finish(self, entry);
        total += is_triggered(entry) ? 0 : entry->facts.size;
    }
    total += prune_triggered(self);
    struct deletion for_age = {.reason = "as older than --keep"};
    struct deletion for_size = {.reason = "to stay within --max-size"};
    uint64_t room = options->most_bytes - 2 * spool_file_limit(options);
    uint64_t now = retention_clock_now(&self->clock);
    size_t count = 0;
    array_each (entry, &self->entries) {
        bool is_old = entry->ended + options->keep < now;
        if (entry->stem && !is_triggered(entry) && !entry->is_open && (is_old || total > room) &&
            delete_for(self, entry, is_old ? &for_age : &for_size))
            total -= entry->facts.size;
        if (entry->stem)
            self->entries.items[count++] = *entry;
    }
    self->entries.count = count;
    report_deletion(self, &for_age);
    report_deletion(self, &for_size);
}

static void save_ages(struct spool *self)
{
    AUTO_ARRAY retention_stamps stamps = {0};
    array_each (entry, &self->entries) {
        if (entry->stem && !entry->is_open)
            array_push(&stamps, (struct retention_stamp){entry->stem, entry->ended});
    }
    retention_clock_replace(&self->clock, &stamps);
}

static void load_marker(struct spool *self, const char *name)
{
    struct entry entry = {.is_open = true};
    entry.stem = marker_parse(name, &entry.marker);
    entry.saved = entry.marker;
    if (entry.stem)
        finish(self, &entry);
    if (entry.stem)
        array_push(&self->entries, entry);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *one = left;
    const struct entry *other = right;
    return COMPARE(one->ended, other->ended) ?: strcmp(one->stem, other->stem);
}

/* Without the clock's file, each recording counts as at most an interval older than the next, so
 * that no step of the system's clock between two of them adds to an age. */
static void estimate_ages(struct spool *self)
{
    uint64_t now = os_wall_time();
    array_sort(&self->entries, compare_entries);
    for (size_t index = 1; index < self->entries.count; index++) {
        struct entry *entry = &self->entries.items[index];
        uint64_t changed = entry->facts.changed;
        uint64_t gap = changed > now ? 0 : changed - LESSER(changed, entry[-1].facts.changed);
        entry->ended = entry[-1].ended + LESSER(gap, self->options->interval);
    }
}

/* Sets the clock to the latest stamp. A recording without one, such as the one that was open at a
 * kill, counts as just ended. */
static void restore_ages(struct spool *self, const struct retention_history *history)
{
    uint64_t latest = 0;
    array_each (entry, &self->entries) {
        if (history->exists && !retention_history_find(history, entry->stem, &entry->ended))
            entry->ended = UINT64_MAX;
        else
            latest = GREATER(latest, entry->ended);
    }
    array_sort(&self->entries, compare_entries);
    array_each (entry, &self->entries)
        entry->ended = LESSER(entry->ended, latest);
    retention_clock_set(&self->clock, latest);
}

/* Release 0.1.0 had no clock's file, and marked every recording as unsent, with --push or without.
 * Only an answer from a server shows that the flag was given. */
static void withhold_if_never_pushed(struct spool *self)
{
    array_each (entry, &self->entries) {
        struct marker marker = entry->marker;
        if (marker.state == MARKER_SENT || marker.state == MARKER_REJECTED || marker.sent)
            return;
    }
    array_each (entry, &self->entries) {
        if (entry->marker.state == MARKER_UNSENT)
            set_state(self, entry, MARKER_LOCAL, NULL);
    }
}

static void review_uploads(struct spool *self)
{
    size_t local_count = 0;
    array_each (entry, &self->entries) {
        enum marker_state state = entry->marker.state;
        if (self->options->backfills && (state == MARKER_LOCAL || state == MARKER_EXPIRED))
            set_state(self, entry, MARKER_UNSENT, NULL);
        local_count += entry->marker.state == MARKER_LOCAL;
        if (entry->marker.state != MARKER_UNSENT || entry->marker.attempts < MOST_FATAL_READS)
            continue;
        static const char reason[] = "the agent has twice been killed or crashed while reading it";
        AUTO_FREE char *path = file_path(self, entry);
        set_state(self, entry, MARKER_REJECTED, reason);
        log_warning(self->log, "%s is set aside, and will not be pushed: %s", path, reason);
    }
    if (local_count)
        log_info(self->log,
                 "recordings from before --push are not sent (%zu of them); --backfill "
                 "sends them",
                 local_count);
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
        estimate_ages(self);
        withhold_if_never_pushed(self);
    }
    restore_ages(self, &history);
    prune(self);
    save_ages(self);
    if (self->options->is_pushed)
        review_uploads(self);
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
    AUTO_FREE char *markers = heap_format("%s/" MARKERS, folder);
    AUTO_FREE char *lock = heap_format("%s/lock", markers);
    TRY(spool_make_folder(folder));
    TRY(spool_make_folder(markers));
    struct error *error = os_file_lock(lock, &self->claim);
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
    for (size_t at = 0; host[at] && host[at] != '.' && at < LONGEST_HOST; at++)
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
    os_file_close_pointer(&spool->claim);
    free(spool);
}

/* After a step of the clock, or beside another's files, the name may be taken. */
static struct entry choose_name(struct spool *self, uint64_t wall_time, enum marker_state state)
{
    for (;; wall_time += MILLISECOND) {
        struct entry entry = {heap_format("%s-%s", timestamp_compact(wall_time).text, self->host),
                              .marker.state = state, .saved.state = state};
        AUTO_FREE char *path = file_path(self, &entry);
        entry.is_open = true;
        AUTO_FREE char *open_path = file_path(self, &entry);
        if (!os_file_exists(path) && !os_file_exists(open_path) && !find(self, path))
            return entry;
        free(entry.stem);
    }
}

static struct error *begin(struct spool *self, uint64_t wall_time, enum marker_state state,
                           char **path)
{
    AUTO_FREE char *below =
        heap_format("%s/%s", self->options->folder,
                    state == MARKER_TRIGGERED ? RECORDING_TRIGGERED_FOLDER : MARKERS);
    TRY(spool_make_folder(below));
    struct entry entry = choose_name(self, wall_time, state);
    AUTO_FREE char *marker = marker_path(self, entry.stem, entry.marker);
    AUTO_FCLOSE FILE *file = NULL;
    struct error *error = os_file_create_private(marker, true, &file);
    if (error) {
        free(entry.stem);
        return error_add(error_wrap(error, "cannot write in %s", below),
                         "free some space, or choose another folder with --dir");
    }
    *path = file_path(self, &entry);
    array_push(&self->entries, entry);
    if (state == MARKER_TRIGGERED)
        prune(self);
    return NULL;
}

/* Nobody watches an agent, and the service may need the rest of the disk. */
static struct error *check_disk(const char *folder)
{
    struct folder_space space = folder_space(folder);
    if (space.free >= LESSER(space.size / DISK_RESERVE_PARTS, MAX_DISK_RESERVE))
        return NULL;
    return error_system(ENOSPC, "leaving the last free space of its disk to others");
}

struct error *spool_begin(struct spool *spool, uint64_t wall_time, bool is_detailed, char **path)
{
    enum marker_state usual = spool->options->is_pushed ? MARKER_UNSENT : MARKER_LOCAL;
    pthread_mutex_lock(&spool->lock);
    /* A failure of the first file would end the agent. */
    struct error *error = spool->has_begun ? check_disk(spool->options->folder) : NULL;
    spool->has_begun = true;
    error = error ?: begin(spool, wall_time, is_detailed ? MARKER_TRIGGERED : usual, path);
    if (error)
        prune(spool);
    pthread_mutex_unlock(&spool->lock);
    return error;
}

void spool_finish(struct spool *spool, const char *path)
{
    pthread_mutex_lock(&spool->lock);
    struct entry *entry = find(spool, path);
    if (entry) {
        entry->ended = retention_clock_now(&spool->clock);
        entry->is_of_this_run = true;
        finish(spool, entry);
    }
    if (entry && entry->stem &&
        !retention_clock_append(&spool->clock, (struct retention_stamp){entry->stem, entry->ended},
                                spool->entries.count))
        save_ages(spool);
    prune(spool);
    pthread_mutex_unlock(&spool->lock);
}

uint64_t spool_last_change(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    size_t count = spool->entries.count;
    uint64_t time = count ? spool->entries.items[count - 1].facts.changed : 0;
    pthread_mutex_unlock(&spool->lock);
    return time;
}

struct spool_upload spool_next_upload(struct spool *spool)
{
    struct spool_upload upload = {0};
    const struct entry *best = NULL;
    bool is_latest = true;
    pthread_mutex_lock(&spool->lock);
    for (size_t index = spool->entries.count; index-- > 0 && !upload.is_current;) {
        const struct entry *entry = &spool->entries.items[index];
        if (entry->is_open || is_triggered(entry))
            continue;
        if (entry->marker.state == MARKER_UNSENT && (!best || entry->failures < best->failures)) {
            best = entry;
            upload.is_current = is_latest && entry->is_of_this_run;
        }
        is_latest = false;
    }
    if (best) {
        upload.path = file_path(spool, best);
        upload.sent = best->marker.sent;
    }
    pthread_mutex_unlock(&spool->lock);
    return upload;
}

static void note_reading(struct spool *self, const char *path, bool has_returned)
{
    pthread_mutex_lock(&self->lock);
    struct entry *entry = find(self, path);
    if (entry) {
        entry->marker.attempts = has_returned ? 0 : entry->marker.attempts + 1;
        save_marker(self, entry, NULL);
    }
    pthread_mutex_unlock(&self->lock);
}

void spool_begin_reading(struct spool *spool, const char *path)
{
    note_reading(spool, path, false);
}

void spool_end_reading(struct spool *spool, const char *path)
{
    note_reading(spool, path, true);
}

unsigned spool_count_failure(struct spool *spool, const char *path)
{
    pthread_mutex_lock(&spool->lock);
    struct entry *entry = find(spool, path);
    unsigned count = entry ? ++entry->failures : 0;
    pthread_mutex_unlock(&spool->lock);
    return count;
}

void spool_mark_sent(struct spool *spool, const char *path, uint64_t sent)
{
    pthread_mutex_lock(&spool->lock);
    struct entry *entry = find(spool, path);
    if (entry) {
        entry->marker.sent = sent == UINT64_MAX ? 0 : sent;
        entry->failures = 0;
        set_state(spool, entry, sent == UINT64_MAX ? MARKER_SENT : MARKER_UNSENT, NULL);
    }
    pthread_mutex_unlock(&spool->lock);
}

static void set_aside(struct spool *self, const char *path, enum marker_state state,
                      const char *reason)
{
    pthread_mutex_lock(&self->lock);
    struct entry *entry = find(self, path);
    if (entry)
        set_state(self, entry, state, reason);
    pthread_mutex_unlock(&self->lock);
}

void spool_mark_rejected(struct spool *spool, const char *path, const char *reason)
{
    set_aside(spool, path, MARKER_REJECTED, reason);
}

/* The server goes by the system's clock at a recording's start, by which the names sort. There may
 * be thousands, so the collector gets the lock between them. */
size_t spool_mark_expired(struct spool *spool, const char *path, const char *reason)
{
    set_aside(spool, path, MARKER_EXPIRED, reason);
    const char *name = strrchr(path, '/') + 1;
    size_t count = 0;
    for (size_t end = SIZE_MAX; end;) {
        pthread_mutex_lock(&spool->lock);
        end = LESSER(end, spool->entries.count);
        struct entry *entry = end ? &spool->entries.items[--end] : NULL;
        if (entry && entry->marker.state == MARKER_UNSENT && !entry->is_open &&
            strcmp(entry->stem, name) < 0) {
            set_state(spool, entry, MARKER_EXPIRED, NULL);
            count++;
        }
        pthread_mutex_unlock(&spool->lock);
    }
    return count;
}
