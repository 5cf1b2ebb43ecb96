#include "collect/import/trace_input.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/glob.h"
#include "format/file_kind.h"
#include "format/seekable_input.h"
#include "os/os.h"

enum {
    LARGEST_BUNDLED_MEGABYTES = 2048,
    MOST_TRACES_LISTED = 5,
};

struct output {
    struct zip_sink sink;
    FILE *file;
    struct buffer *bytes;
};

static struct error *write_to_memory(struct zip_sink *sink, const uint8_t *bytes, size_t size)
{
    buffer_append(CONTAINER_OF(sink, struct output, sink)->bytes, bytes, size);
    return NULL;
}

static struct error *explain_scratch(struct error *error)
{
    return error_add(error, "the trace is unpacked beside the recording: with -o, choose a folder "
                            "that you may write to and that has room");
}

static struct error *write_to_file(struct zip_sink *sink, const uint8_t *bytes, size_t size)
{
    FILE *file = CONTAINER_OF(sink, struct output, sink)->file;
    return fwrite(bytes, 1, size, file) == size && fflush(file) == 0
               ? NULL
               : explain_scratch(error_system(errno, "unpacking it"));
}

static void unpack_bundled(struct trace_input *input, const struct zip_entry *entry,
                           struct buffer *bytes)
{
    pthread_mutex_lock(&input->lock);
    struct output output = {{write_to_memory}, .bytes = bytes};
    struct error *error =
        entry->size >> 20 < LARGEST_BUNDLED_MEGABYTES
            ? zip_file_unpack(&input->zip, entry, &output.sink)
            : error_new("%s in it is larger than %d MB", entry->name, LARGEST_BUNDLED_MEGABYTES);
    pthread_mutex_unlock(&input->lock);
    if (!error)
        return;
    bytes->size = 0;
    log_failure(input->log, error_wrap(error, "cannot read all of the archive"));
}

static bool read_bundled(struct file_bundle *bundle, const char *name, size_t index,
                         struct buffer *bytes)
{
    struct trace_input *input = CONTAINER_OF(bundle, struct trace_input, bundle);
    array_each (entry, &input->zip.entries) {
        if (strcasecmp(entry->name, name) == 0 && index-- == 0) {
            unpack_bundled(input, entry, bytes);
            return true;
        }
    }
    return false;
}

static struct error *find_trace(const struct zip_file *zip, const struct zip_entry **trace)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    size_t count = 0;
    array_each (entry, &zip->entries) {
        /* macOS adds a file of attributes for each real one. */
        if (!glob_matches("*.etl", entry->name, true) || strncmp(entry->name, "._", 2) == 0)
            continue;
        *trace = entry;
        if (count++ < MOST_TRACES_LISTED)
            buffer_format(&names, "%s%s", names.size ? ", " : "", entry->name);
    }
    if (count == 1)
        return NULL;
    if (!count)
        return error_new("it is a zip archive with no .etl file in it");
    return error_add(error_new("it holds %zu traces: %s%s", count, buffer_string(&names),
                               count > MOST_TRACES_LISTED ? " and more" : ""),
                     "unpack it and import one, or join them first with: xperf -merge");
}

/* A file of no known kind may be a damaged trace, which the trace's reader explains. */
static struct error *check_kind(FILE *file)
{
    uint8_t bytes[FILE_KIND_PREFIX_SIZE];
    rewind(file);
    const struct file_kind *kind = file_kind_of(bytes, fread(bytes, 1, sizeof(bytes), file));
    if (!kind || kind->is_importable)
        return NULL;
    return error_add(error_new("it is %s, not an ETW trace", kind->name), "%s",
                     kind->remedy
                         ?: "give the .etl or .etl.zip file that WPR, xperf or PerfView wrote");
}

struct error *trace_input_init(struct trace_input *input, const char *path,
                               const char *scratch_stem, struct log *log)
{
    *input = (struct trace_input){.bundle = {read_bundled}, .log = log};
    pthread_mutex_init(&input->lock, NULL);
    TRY(seekable_input_open(path, scratch_stem, "with -o, choose", &input->trace));
    if (!zip_file_is_one(input->trace))
        return check_kind(input->trace);
    input->archive = input->trace;
    input->trace = NULL;
    TRY(zip_file_init(&input->zip, input->archive));
    const struct zip_entry *entry = NULL;
    TRY(find_trace(&input->zip, &entry));
    struct error *error = os_file_create_scratch(scratch_stem, &input->trace);
    if (error)
        return explain_scratch(error);
    struct output output = {{write_to_file}, .file = input->trace};
    return zip_file_unpack(&input->zip, entry, &output.sink);
}

void trace_input_deinit(struct trace_input *input)
{
    zip_file_deinit(&input->zip);
    os_file_close_pointer(&input->trace);
    os_file_close_pointer(&input->archive);
    pthread_mutex_destroy(&input->lock);
}
