#include "recording/reader.h"

#include <errno.h>
#include <inttypes.h>

#include "base/wording.h"
#include "format/file_kind.h"
#include "format/seekable_input.h"
#include "os/os.h"
#include "recording/chunk.h"
#include "recording/decoder.h"
#include "recording/layout.h"

#define GIVE_A_RECORDING "give the file that stackout record wrote"

/* A transfer as text changes the line ends or the first byte, and may widen the rest to UTF-16. The
 * magic's letters still come early and in order. */
static bool is_mangled(const uint8_t *bytes, size_t size)
{
    const char *letters = "STKOUT";
    for (size_t at = 0; at < size && *letters; at++)
        letters += bytes[at] == (uint8_t)*letters;
    return !*letters;
}

/* `start` holds the bytes that were already read. */
static struct error *explain_foreign(FILE *file, const uint8_t *start, size_t size)
{
    if (is_mangled(start, size))
        return error_add(error_new("it is a recording that was changed by being copied as text"),
                         "copy the original again in binary mode, or inside a zip file");
    uint8_t bytes[FILE_KIND_PREFIX_SIZE];
    memcpy(bytes, start, size);
    size += fread(bytes + size, 1, sizeof(bytes) - size, file);
    const struct file_kind *kind = file_kind_of(bytes, size);
    if (kind)
        return error_add(error_new("it is %s, not a stackout recording", kind->name), "%s",
                         kind->remedy ?: GIVE_A_RECORDING);
    return error_add(error_new("it is not a stackout recording"),
                     GIVE_A_RECORDING "; an .etl trace goes through stackout import first");
}

static struct error *explain_system(struct error *error)
{
    if (error->code == EACCES)
        return error_add(error, "%s", wording_read_private_file);
    if (error->code == ENOENT || error->code == EISDIR || error->code == ENOTDIR)
        return error_add(error, GIVE_A_RECORDING);
    return error_add(error, "check the path, and the disk that holds it");
}

static struct error *explain_no_header(const char *fault)
{
    return error_add(error_new("its header %s", fault),
                     "copy the original again if this is a copy, or else record again");
}

static struct error *read_signature(FILE *file, struct recording *recording)
{
    uint8_t bytes[RECORDING_MAGIC_SIZE + sizeof(uint32_t)];
    size_t size = fread(bytes, 1, sizeof(bytes), file);
    recording->size = size;
    if (ferror(file))
        return explain_system(error_system(errno, "reading it"));
    if (!size)
        return error_add(error_new("it is empty"),
                         "check that its disk had room, then copy or record it again");
    if (memcmp(bytes, RECORDING_MAGIC, MIN(size, RECORDING_MAGIC_SIZE)) != 0)
        return explain_foreign(file, bytes, size);
    if (size < sizeof(bytes))
        return explain_no_header("is cut short");

    struct cursor rest = cursor_over(bytes + RECORDING_MAGIC_SIZE, sizeof(uint32_t));
    uint32_t version = cursor_u32(&rest);
    if (version > RECORDING_VERSION)
        return error_add(error_new("it is in format %" PRIu32 ", and this stackout reads up to %d",
                                   version, RECORDING_VERSION),
                         "open it with the stackout that recorded it, or a later one");
    return version ? NULL : explain_no_header("is damaged");
}

static const char *fault_of(enum chunk_status status)
{
    switch (status) {
    case CHUNK_ABSENT:
    case CHUNK_CUT:
        return "is cut short";
    case CHUNK_UNREADABLE:
        return "could not be read from the disk";
    case CHUNK_TOO_LARGE:
        return "is damaged, or past the limits on a chunk's size";
    default:
        return "is damaged";
    }
}

static struct error *read_header(FILE *file, struct chunk *chunk, struct decoder *decoder)
{
    struct cursor payload;
    enum chunk_status status = chunk_read(chunk, file);
    decoder->recording->size += chunk->file_size;
    if (status == CHUNK_INTACT)
        status = chunk->kind == CHUNK_HEADER ? chunk_unpack(chunk, &payload) : CHUNK_CORRUPT;
    if (status == CHUNK_INTACT && !decoder_read_header(decoder, payload))
        status = CHUNK_CORRUPT;
    return status == CHUNK_INTACT ? NULL : explain_no_header(fault_of(status));
}

static enum chunk_status read_chunk(FILE *file, struct chunk *chunk, struct decoder *decoder)
{
    enum chunk_status status = chunk_read(chunk, file);
    decoder->recording->size += chunk->file_size;
    if (decoder->recording->size > decoder->max_bytes)
        return CHUNK_CUT;
    if (status != CHUNK_INTACT || chunk->kind != CHUNK_DATA)
        return status;
    struct cursor payload;
    status = chunk_unpack(chunk, &payload);
    if (status != CHUNK_INTACT)
        return status;
    decoder->recording->extent.ends_within_chunk = !decoder_read_data(decoder, payload);
    return decoder->recording->extent.ends_within_chunk ? CHUNK_CORRUPT : CHUNK_INTACT;
}

/* The caller frees the result. */
static char *describe_damage(const struct decoder *decoder, enum chunk_status status, uint64_t at)
{
    if (decoder->excess)
        return heap_format("the chunk at byte %" PRIu64 " %s", at, decoder->excess);
    if (decoder->ended)
        return heap_format("what follows its end, from byte %" PRIu64 ", is not part of it", at);
    if (status == CHUNK_ABSENT || status == CHUNK_CUT)
        return heap_format("it is cut short at byte %" PRIu64 ": stackout was killed or is still "
                           "recording, the disk was full, or the copy is partial",
                           at);
    return heap_format("the chunk at byte %" PRIu64 " %s", at, fault_of(status));
}

static void read_body(FILE *file, struct chunk *chunk, struct decoder *decoder)
{
    struct recording *recording = decoder->recording;
    enum chunk_status status;
    do
        status = read_chunk(file, chunk, decoder);
    while (status == CHUNK_INTACT);
    recording->extent.intact_size = recording->size - chunk->file_size;
    recording->extent.string_count = (uint32_t)decoder->strings.count - 1;
    recording->extent.table_cost = decoder->table_cost;
    if (status == CHUNK_ABSENT && decoder->ended)
        return;
    AUTO_FREE char *damage = describe_damage(decoder, status, recording->extent.intact_size);
    recording->damage = arena_copy(&recording->storage, damage, strlen(damage));
    /* The progress of a flush is in its last chunk, which may be the one that was lost. */
    recording->progress.duration = MAX(recording->progress.duration, decoder->latest_time);
}

char *recording_locate(const char *path)
{
    AUTO_FREE char *inside = heap_format("%s/" RECORDING_IN_FOLDER, path);
    return heap_string(*path && os_is_folder(path) && os_file_exists(inside) ? inside : path);
}

bool recording_is_at(const char *path)
{
    struct file_status file_status;
    AUTO_FCLOSE FILE *file = NULL;
    if (os_file_status(path, &file_status))
        error_free(os_file_open(path, &file));
    uint8_t bytes[RECORDING_MAGIC_SIZE];
    return file && fread(bytes, sizeof(bytes), 1, file) == 1 &&
           memcmp(bytes, RECORDING_MAGIC, sizeof(bytes)) == 0;
}

static struct error *read_stream(FILE *file, struct decoder *decoder)
{
    TRY(read_signature(file, decoder->recording));
    CLEANUP(chunk_deinit) struct chunk chunk = {0};
    TRY(read_header(file, &chunk, decoder));
    if (decoder->max_bytes)
        read_body(file, &chunk, decoder);
    return NULL;
}

static struct error *read_file(const char *path, struct decoder *decoder)
{
    AUTO_FCLOSE FILE *file = NULL;
    AUTO_FREE char *located = recording_locate(path);
    if (standard_input_is_named(path)) {
        AUTO_FREE char *scratch_stem = os_temporary_path("stackout-input");
        TRY(seekable_input_open(path, scratch_stem, "set TMPDIR, or TMP on Windows, to", &file));
    } else {
        struct error *error = os_file_open(located, &file);
        if (error)
            return explain_system(error);
    }
    return read_stream(file, decoder);
}

void recording_init(struct recording *recording)
{
    *recording = (struct recording){.header = {0, 0, "", "", "", "", "", "", 0}};
    array_push(&recording->modules, (struct module){.path = ""});
    array_push(&recording->threads, (struct thread){.name = "", .process_name = ""});
    array_push(&recording->frames, (struct recorded_frame){0});
    array_push(&recording->stacks, (struct stack_node){0});
}

struct error *recording_read_prefix(const char *path, uint64_t size, struct sample_sink *sink,
                                    struct recording *recording)
{
    struct decoder decoder;
    recording_init(recording);
    decoder_init(&decoder, recording, sink);
    decoder.max_bytes = size;
    struct error *error = read_file(path, &decoder);
    decoder_deinit(&decoder);
    return error ? error_wrap(error, "cannot read %s", standard_input_describe(path)) : NULL;
}

struct error *recording_read(const char *path, struct sample_sink *sink,
                             struct recording *recording)
{
    return recording_read_prefix(path, UINT64_MAX, sink, recording);
}

struct error *recording_read_stream(FILE *file, const char *name, struct sample_sink *sink,
                                    struct recording *recording)
{
    struct decoder decoder;
    recording_init(recording);
    decoder_init(&decoder, recording, sink);
    decoder.max_bytes = UINT64_MAX;
    rewind(file);
    struct error *error = read_stream(file, &decoder);
    decoder_deinit(&decoder);
    return error ? error_wrap(error, "cannot read %s", name) : NULL;
}

bool recording_is_from_windows(const struct recording *recording)
{
    array_each (module, &recording->modules) {
        if (module_is_pe(module))
            return true;
    }
    return strncmp(recording->header.system, "Windows", strlen("Windows")) == 0;
}

void recording_deinit(struct recording *recording)
{
    array_deinit(&recording->modules);
    array_deinit(&recording->threads);
    array_deinit(&recording->frames);
    array_deinit(&recording->stacks);
    array_deinit(&recording->log);
    array_deinit(&recording->pauses);
    arena_deinit(&recording->storage);
}
