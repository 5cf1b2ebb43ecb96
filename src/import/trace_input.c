#include "import/trace_input.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/glob.h"
#include "format/file_kind.h"
#include "format/seekable_input.h"
#include "import/trace_paths.h"
#include "os/os.h"

enum {
    MAX_BUNDLED_MEGABYTES = 2048,
    MAX_PARTS = 256,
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

static void unpack_bundled(struct trace_input *input, const struct zip_file *zip,
                           const struct zip_entry *entry, struct buffer *bytes)
{
    pthread_mutex_lock(&input->lock);
    struct output output = {{write_to_memory}, .bytes = bytes};
    struct error *error =
        entry->size >> 20 < MAX_BUNDLED_MEGABYTES
            ? zip_file_unpack(zip, entry, &output.sink)
            : error_new("%s in it is larger than %d MB", entry->name, MAX_BUNDLED_MEGABYTES);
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
    array_each (zip, &input->archives) {
        array_each (entry, &zip->entries) {
            if (strcasecmp(entry->name, name) == 0 && index-- == 0) {
                unpack_bundled(input, zip, entry, bytes);
                return true;
            }
        }
    }
    return false;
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

/* It takes over the part, whose stream is set. */
static struct error *add_part(struct trace_input *input, struct trace_part part)
{
    struct error *error = check_kind(part.stream) ?: etl_file_open(part.stream, &part.file);
    if (!error && input->parts.count == MAX_PARTS)
        error = error_add(error_new("a trace may have at most %d files", MAX_PARTS),
                          "join them first with: xperf -merge");
    if (error)
        trace_part_deinit(&part);
    else
        array_push(&input->parts, part);
    return error;
}

static struct error *unpack_part(struct trace_input *input, const struct zip_file *zip,
                                 const struct zip_entry *entry)
{
    struct output output = {.sink = {write_to_file}};
    struct error *error = os_file_create_scratch(input->output, &output.file);
    if (error)
        return explain_scratch(error);
    error = zip_file_unpack(zip, entry, &output.sink);
    if (error) {
        fclose(output.file);
        return error;
    }
    error = add_part(input, (struct trace_part){heap_string(entry->name), .stream = output.file});
    return error ? error_wrap(error, "%s in it cannot be read:", entry->name) : NULL;
}

/* macOS adds a file of attributes for each real one. */
static bool is_trace(const struct zip_entry *entry)
{
    return glob_matches("*.etl", entry->name, true) && strncmp(entry->name, "._", 2) != 0;
}

/* It takes over the stream. */
static struct error *add_archive(struct trace_input *input, FILE *stream)
{
    array_push(&input->archives, (struct zip_file){0});
    struct zip_file *zip = &input->archives.items[input->archives.count - 1];
    TRY(zip_file_init(zip, stream));
    TRY(zip_file_check_expansion(zip, is_trace));
    size_t before = input->parts.count;
    array_each (entry, &zip->entries)
        TRY(is_trace(entry) ? unpack_part(input, zip, entry) : NULL);
    return input->parts.count > before ? NULL
                                       : error_new("it is a zip archive with no .etl file in it");
}

static struct error *add_file(struct trace_input *input, const char *path, bool is_optional)
{
    array_each (opened, &input->opened) {
        if (strcmp(*opened, path) == 0 || os_file_is_same(*opened, path))
            return NULL;
    }
    array_push(&input->opened, heap_string(path));
    if (os_file_is_same(input->output, path))
        return error_usage("%s is the trace itself: choose another file with -o", input->output);
    if (os_is_folder(path))
        return error_add(error_new("cannot import %s: it is a folder", path),
                         "name the trace's files, as in: stackout import FOLDER/*.etl");
    FILE *stream = NULL;
    const char *name = standard_input_describe(path);
    struct error *error = seekable_input_open(path, input->output, "with -o, choose", &stream);
    if (error)
        os_file_close_pointer(&stream);
    else if (!is_optional && zip_file_has_magic(stream))
        error = add_archive(input, stream);
    else
        error = add_part(input, (struct trace_part){heap_string(name), stream, NULL, is_optional});
    return error ? error_wrap(error, "cannot import %s", name) : NULL;
}

/* A merged file has all that its parts had, and so has an archive. */
static bool may_have_other_parts(const struct trace_input *input, const char *path)
{
    array_each (part, &input->parts) {
        if (strcmp(part->name, path) == 0)
            return glob_matches("*.etl", path, true) && !etl_file_header(part->file)->is_merged;
    }
    return false;
}

static struct error *add_neighbours(struct trace_input *input, const char *path)
{
    trace_paths_add_pdb_folders(path, &input->pdb_folders);
    CLEANUP(folder_names_deinit) folder_names found = {0};
    if (may_have_other_parts(input, path))
        trace_paths_add_parts(path, &found);
    array_each (part, &found) {
        struct error *error = add_file(input, *part, true);
        if (error && error->usage)
            return error;
        log_failure(input->log, error);
    }
    return NULL;
}

struct error *trace_input_init(struct trace_input *input, const char *const *paths, size_t count,
                               const char *output, struct log *log)
{
    *input = (struct trace_input){.bundle.read = read_bundled, .output = output, .log = log};
    pthread_mutex_init(&input->lock, NULL);
    for (size_t index = 0; index < count; index++)
        TRY(add_file(input, paths[index], false));
    for (size_t index = 0; index < count; index++)
        TRY(standard_input_is_named(paths[index]) ? NULL : add_neighbours(input, paths[index]));
    struct error *error = trace_parts_check(&input->parts, log);
    if (error)
        return error_wrap(error, "cannot import these files as one trace");
    AUTO_ARRAY ARRAY(struct etl_file *) files = {0};
    array_each (part, &input->parts) {
        log_info(log, "reading %s", part->name);
        array_push(&files, part->file);
    }
    etl_merge_init(&input->records, files.items, files.count);
    return NULL;
}

void trace_input_deinit(struct trace_input *input)
{
    etl_merge_deinit(&input->records);
    array_each (part, &input->parts)
        trace_part_deinit(part);
    array_deinit(&input->parts);
    array_each (zip, &input->archives) {
        fclose(zip->stream);
        zip_file_deinit(zip);
    }
    array_deinit(&input->archives);
    folder_names_deinit(&input->pdb_folders);
    folder_names_deinit(&input->opened);
    pthread_mutex_destroy(&input->lock);
}
