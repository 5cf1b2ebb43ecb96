#include "recording/set.h"

#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "base/glob.h"
#include "base/timestamp.h"
#include "base/wording.h"
#include "os/folder.h"
#include "os/os.h"
#include "recording/merge.h"

enum {
    MAX_FOLDER_DEPTH = 4,
    MAX_HOSTS_LISTED = 8,
};

/* What a search has met, chosen or not. */
struct survey {
    struct recording_set *set;
    struct intern_table hosts;
    struct error *first_error;
    bool has_wanted_host;
    uint64_t first_start; /* these two, of the wanted hosts */
    uint64_t last_start;
};

static void survey_deinit(struct survey *survey)
{
    intern_deinit(&survey->hosts);
    error_free(survey->first_error);
}

static const char *keep(struct recording_set *set, const char *text)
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
        set->first_fault = keep(set, text);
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

static struct error *add_file(struct survey *survey, const char *path)
{
    struct recording_set *set = survey->set;
    CLEANUP(recording_deinit) struct recording recording;
    TRY(recording_part_read(path, 0, NULL, &recording));
    struct run_header header = recording.header;
    intern_string(&survey->hosts, *header.host ? header.host : "[unknown]");
    if (!wants_host(set, header.host))
        return NULL;
    survey->has_wanted_host = true;
    survey->first_start = MIN(survey->first_start, header.wall_time);
    survey->last_start = MAX(survey->last_start, header.wall_time);
    if ((set->until && header.wall_time >= set->until) || ends_too_early(set, path, &header))
        return NULL;
    const char **texts[] = {&header.host,   &header.system, &header.producer,
                            &header.target, &header.engine, &header.analysis};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        *texts[index] = keep(set, *texts[index]);
    array_push(&set->parts, (struct recording_part){keep(set, path), header, UINT64_MAX});
    return NULL;
}

/* One bad file must not hide the others, and an agent may have just deleted one. */
static void note_fault(struct survey *survey, struct error *error)
{
    if (error && error->code == ENOENT)
        error_free(error);
    else if (error && survey->first_error)
        recording_set_note_fault(survey->set, error);
    else if (error)
        survey->first_error = error;
}

static void add_found_file(struct survey *survey, const char *path)
{
    struct file_status facts;
    if (!os_file_status(path, &facts) || (!facts.size && recording_part_is_open(path)))
        return;
    note_fault(survey, add_file(survey, path));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void add_folder(struct survey *survey, const char *folder, unsigned depth)
{
    AUTO_ARRAY folder_names names = folder_list(folder);
    if (!names.count)
        note_fault(survey, error_add(error_new("cannot list the folder %s", folder), "%s",
                                     wording_read_private_file));
    array_each (listed, &names) {
        AUTO_FREE char *name = *listed;
        AUTO_FREE char *path = heap_format("%s/%s", folder, name);
        if (*name == '.' || strcmp(name, RECORDING_TRIGGERED_FOLDER) == 0)
            continue;
        if (glob_matches("*" RECORDING_SUFFIX, name, true) || recording_part_is_open(name))
            add_found_file(survey, path);
        else if (depth < MAX_FOLDER_DEPTH && os_is_folder(path))
            add_folder(survey, path, depth + 1);
    }
}

static struct error *explain_emptiness(const struct survey *survey)
{
    const char *place = survey->set->paths.count > 1 ? "those" : survey->set->paths.items[0];
    size_t host_count = survey->hosts.entries.count;
    if (!host_count)
        return error_add(error_new("cannot read %s: no recording was found there", place),
                         "give the file that stackout record wrote, or an agent's folder");
    if (survey->has_wanted_host)
        return error_add(error_new("no recording in %s is of that time", place),
                         "the first began at %s, and the last at %s",
                         timestamp_local(survey->first_start).text,
                         timestamp_local(survey->last_start).text);
    CLEANUP(buffer_deinit) struct buffer hosts = {0};
    for (uint32_t number = 1; number <= MIN(host_count, MAX_HOSTS_LISTED); number++)
        buffer_format(&hosts, "%s%s", number > 1 ? ", " : "", intern_get(&survey->hosts, number));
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
    struct file_status facts;
    return os_file_status(part->path, &facts) ? facts.size : 0;
}

/* Of two copies, the longer comes first. */
static int compare_parts(const void *left, const void *right)
{
    const struct recording_part *one = left;
    const struct recording_part *other = right;
    return compare_runs(&one->header, &other->header) ?: COMPARE(size_of(other), size_of(one));
}

static struct error *find_parts(struct recording_set *set)
{
    CLEANUP(survey_deinit) struct survey survey = {set, .first_start = UINT64_MAX};
    array_each (path, &set->paths) {
        if (os_is_folder(*path))
            add_folder(&survey, *path, 0);
        else
            TRY(add_file(&survey, *path));
    }
    struct error *fault = survey.first_error;
    survey.first_error = NULL;
    if (fault && !survey.hosts.entries.count)
        return fault;
    if (fault)
        recording_set_note_fault(set, fault);
    if (!set->parts.count)
        return explain_emptiness(&survey);
    array_sort(&set->parts, compare_parts);
    struct recording_part *last = set->parts.items;
    array_each (part, &set->parts) {
        if (compare_runs(&last->header, &part->header))
            *++last = *part;
    }
    set->parts.count = (size_t)(last - set->parts.items) + 1;
    return NULL;
}

struct error *recording_set_read(struct recording_set *set, struct sample_sink *sink,
                                 struct recording *recording)
{
    AUTO_FREE char *located = recording_locate(set->paths.items[0]);
    if (set->paths.count == 1 && !set->hosts.count && !set->since && !set->until &&
        !os_is_folder(located))
        return recording_read(set->paths.items[0], sink, recording);
    *recording = (struct recording){0};
    if (!set->parts.count)
        TRY(find_parts(set));
    return merge_parts(set, sink, recording);
}

void recording_set_deinit(struct recording_set *set)
{
    array_deinit(&set->paths);
    array_deinit(&set->hosts);
    array_deinit(&set->parts);
    intern_deinit(&set->texts);
}
