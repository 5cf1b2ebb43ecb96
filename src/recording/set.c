#include "recording/set.h"

#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "base/glob.h"
#include "base/timestamp.h"
#include "base/wording.h"
#include "os/folder.h"
#include "os/os.h"

enum {
    MAX_FOLDER_DEPTH = 4,
    MAX_HOSTS_LISTED = 8,
};

/* All the recordings that a search has found, whether chosen or not. */
struct scan {
    struct recording_set *set;
    struct intern_table hosts;
    struct error *first_error;
    bool has_wanted_host;
    uint64_t first_start; /* these two, of the wanted hosts */
    uint64_t last_start;
};

static void scan_deinit(struct scan *scan)
{
    intern_deinit(&scan->hosts);
    error_free(scan->first_error);
}

static const char *keep_string(struct recording_set *set, const char *text)
{
    return intern_get(&set->texts, intern_string(&set->texts, text));
}

bool recording_part_is_open(const char *path)
{
    return glob_matches("*" RECORDING_SUFFIX RECORDING_OPEN_SUFFIX, path, true);
}

struct error *recording_part_read(const char *path, uint64_t size, struct sample_sink *sink,
                                  struct recording *recording)
{
    struct error *error = recording_read_prefix(path, size, sink, recording);
    if (!error || error->code != ENOENT || !recording_part_is_open(path))
        return error;
    error_free(error);
    recording_deinit(recording);
    AUTO_FREE char *finished = heap_string(path);
    *strrchr(finished, '.') = 0;
    return recording_read_prefix(finished, size, sink, recording);
}

void recording_set_note_fault(struct recording_set *set, struct error *error)
{
    AUTO_FREE char *text = error_flatten(error);
    if (!set->unreadable_count++)
        set->first_fault = keep_string(set, text);
    error_free(error);
}

static bool wants_host(const struct recording_set *set, const char *host)
{
    AUTO_FREE char *without_domain = heap_format("%.*s", (int)strcspn(host, "."), host);
    array_each (pattern, &set->hosts) {
        if (glob_matches(*pattern, host, true) || glob_matches(*pattern, without_domain, true))
            return true;
    }
    return !set->hosts.count;
}

static bool ends_too_early(const struct recording_set *set, const char *path,
                           const struct run_header *header)
{
    if (header->wall_time >= set->since)
        return false;
    uint64_t length = header->interval;
    if (!length) {
        CLEANUP(recording_deinit) struct recording whole;
        error_free(recording_part_read(path, UINT64_MAX, NULL, &whole));
        length = whole.progress.duration + whole.paused;
    }
    return length <= set->since - header->wall_time;
}

static struct error *add_file(struct scan *scan, const char *path)
{
    struct recording_set *set = scan->set;
    CLEANUP(recording_deinit) struct recording recording;
    TRY(recording_part_read(path, 0, NULL, &recording));
    struct run_header header = recording.header;
    intern_string(&scan->hosts, *header.host ? header.host : "[unknown]");
    if (!wants_host(set, header.host))
        return NULL;
    scan->has_wanted_host = true;
    scan->first_start = MIN(scan->first_start, header.wall_time);
    scan->last_start = MAX(scan->last_start, header.wall_time);
    if ((set->until && header.wall_time >= set->until) || ends_too_early(set, path, &header))
        return NULL;
    const char **texts[] = {&header.host,   &header.system, &header.producer,
                            &header.target, &header.engine, &header.analysis};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        *texts[index] = keep_string(set, *texts[index]);
    array_push(&set->parts, (struct recording_part){keep_string(set, path), header, UINT64_MAX});
    return NULL;
}

/* One bad file must not hide the others, and an agent may have just deleted one. */
static void note_fault(struct scan *scan, struct error *error)
{
    if (error && error->code == ENOENT)
        error_free(error);
    else if (error && scan->first_error)
        recording_set_note_fault(scan->set, error);
    else if (error)
        scan->first_error = error;
}

static void add_found_file(struct scan *scan, const char *path)
{
    struct file_status status;
    if (!os_file_status(path, &status) || (!status.size && recording_part_is_open(path)))
        return;
    note_fault(scan, add_file(scan, path));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void add_folder(struct scan *scan, const char *folder, unsigned depth)
{
    AUTO_ARRAY folder_names names = folder_list(folder);
    if (!names.count)
        note_fault(scan, error_add(error_new("cannot list the folder %s", folder), "%s",
                                   wording_read_private_file));
    array_each (listed, &names) {
        AUTO_FREE char *name = *listed;
        AUTO_FREE char *path = heap_format("%s/%s", folder, name);
        if (*name == '.' || strcmp(name, RECORDING_TRIGGERED_FOLDER) == 0)
            continue;
        if (glob_matches("*" RECORDING_SUFFIX, name, true) || recording_part_is_open(name))
            add_found_file(scan, path);
        else if (depth < MAX_FOLDER_DEPTH && os_is_folder(path))
            add_folder(scan, path, depth + 1);
    }
}

static struct error *explain_emptiness(const struct scan *scan)
{
    const char *place = scan->set->paths.count > 1 ? "those" : scan->set->paths.items[0];
    size_t host_count = scan->hosts.entries.count;
    if (!host_count)
        return error_add(error_new("cannot read %s: no recording was found there", place),
                         "give the file that stackout record wrote, or an agent's folder");
    if (scan->has_wanted_host)
        return error_add(error_new("no recording in %s is of that time", place),
                         "the first began at %s, and the last at %s",
                         timestamp_local(scan->first_start).text,
                         timestamp_local(scan->last_start).text);
    CLEANUP(buffer_deinit) struct buffer hosts = {0};
    for (uint32_t number = 1; number <= MIN(host_count, MAX_HOSTS_LISTED); number++)
        buffer_format(&hosts, "%s%s", number > 1 ? ", " : "", intern_get(&scan->hosts, number));
    return error_add(error_new("no recording in %s is of that host", place), "they are of %s%s",
                     buffer_string(&hosts), host_count > MAX_HOSTS_LISTED ? " and more" : "");
}

static int compare_runs(const struct run_header *one, const struct run_header *other)
{
    if (one->wall_time != other->wall_time)
        return COMPARE(one->wall_time, other->wall_time);
    return strcmp(one->host, other->host) ?: strcmp(one->target, other->target);
}

static uint64_t size_of(const struct recording_part *part)
{
    struct file_status status;
    return os_file_status(part->path, &status) ? status.size : 0;
}

/* Of two copies, the longer comes first. */
static int compare_parts(const void *left, const void *right)
{
    const struct recording_part *one = left;
    const struct recording_part *other = right;
    return compare_runs(&one->header, &other->header) ?: COMPARE(size_of(other), size_of(one));
}

struct error *recording_set_find_parts(struct recording_set *set)
{
    CLEANUP(scan_deinit) struct scan scan = {set, .first_start = UINT64_MAX};
    array_each (path, &set->paths) {
        if (os_is_folder(*path))
            add_folder(&scan, *path, 0);
        else
            TRY(add_file(&scan, *path));
    }
    struct error *fault = scan.first_error;
    scan.first_error = NULL;
    if (fault && !scan.hosts.entries.count)
        return fault;
    if (fault)
        recording_set_note_fault(set, fault);
    if (!set->parts.count)
        return explain_emptiness(&scan);
    array_sort(&set->parts, compare_parts);
    struct recording_part *last = set->parts.items;
    array_each (part, &set->parts) {
        if (compare_runs(&last->header, &part->header))
            *++last = *part;
    }
    set->parts.count = (size_t)(last - set->parts.items) + 1;
    return NULL;
}

void recording_set_deinit(struct recording_set *set)
{
    array_deinit(&set->paths);
    array_deinit(&set->hosts);
    array_deinit(&set->parts);
    intern_deinit(&set->texts);
}
