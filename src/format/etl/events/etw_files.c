#include "format/etl/events/etw_files.h"

#include "format/etl/etw_payload.h"

enum {
    OPCODE_NAME = 0,
    OPCODE_KEY_MADE = 32,
    OPCODE_KEY_DROPPED = 35,
    OPCODE_KEY_RUNDOWN = 36,
    OPCODE_OPEN = 64,
    OPCODE_CLOSE = 66,
    OPCODE_READ = 67,
    OPCODE_WRITE = 68,
    OPCODE_SET_INFORMATION = 69,
    OPCODE_RENAME = 71,
    OPCODE_QUERY_INFORMATION = 74,
    OPCODE_CONTROL = 75,
    OPCODE_CALL_END = 76,
    MAX_OPEN = 1 << 20, /* an opening that fails is never closed */
};

struct known {
    uint32_t slot;
    char path[]; /* empty if it has a slot */
};

static void forget(struct etw_files *files, uint64_t id, bool is_object)
{
    free(map_get_pointer(&files->open, id, is_object));
    map_remove(&files->open, id, is_object);
}

static struct known *remember(struct etw_files *files, uint64_t id, bool is_object,
                              const char *path)
{
    forget(files, id, is_object);
    if (files->open.count >= MAX_OPEN)
        return NULL;
    size_t size = strlen(path) + 1;
    struct known *known = heap_allocate(1, sizeof(*known) + size);
    memcpy(known->path, path, size);
    map_put_pointer(&files->open, id, is_object, known);
    return known;
}

static const char *read_path(struct etw_files *files, struct cursor *payload)
{
    files->text.size = 0;
    utf16_append(payload, &files->text);
    return buffer_string(&files->text);
}

static bool read_name(struct etw_files *files, const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    uint64_t key = etw_payload_pointer(&payload, record);
    if (payload.failed)
        return false;
    const struct known *known = map_get_pointer(&files->open, key, false);
    if (known && known->slot && record->opcode != OPCODE_KEY_MADE)
        files->slots.items[known->slot - 1] =
            intern_string(&files->names, read_path(files, &payload));
    else if (record->opcode <= OPCODE_KEY_MADE)
        remember(files, key, false, read_path(files, &payload));
    if (record->opcode == OPCODE_KEY_DROPPED)
        forget(files, key, false);
    return true;
}

/* Windows 8 moved the thread's id from after the IRP to after the other pointers. */
static bool read_start(struct etw_files *files, const struct etw_record *record,
                       struct etw_file_call *call)
{
    struct cursor payload = etw_payload(record);
    unsigned opcode = record->opcode;
    if (opcode == OPCODE_READ || opcode == OPCODE_WRITE)
        cursor_u64(&payload); /* the offset */
    struct etw_file_call read = {.request = etw_payload_pointer(&payload, record)};
    if (record->version < 3)
        read.tid = (uint32_t)etw_payload_pointer(&payload, record);
    read.object = etw_payload_pointer(&payload, record);
    if (opcode != OPCODE_OPEN)
        read.key = etw_payload_pointer(&payload, record);
    if ((opcode >= OPCODE_SET_INFORMATION && opcode <= OPCODE_RENAME) ||
        opcode >= OPCODE_QUERY_INFORMATION)
        etw_payload_pointer(&payload, record);
    if (record->version >= 3)
        read.tid = cursor_u32(&payload);
    if (opcode == OPCODE_OPEN && cursor_bytes(&payload, 3 * sizeof(uint32_t)))
        remember(files, read.object, true, read_path(files, &payload));
    else if (payload.failed)
        return false;
    if (opcode == OPCODE_CLOSE)
        forget(files, read.object, true);
    else
        etw_files_use(files, read.key);
    *call = read;
    return true;
}

bool etw_files_read(struct etw_files *files, const struct etw_record *record,
                    struct etw_file_call *call)
{
    struct cursor payload = etw_payload(record);
    *call = (struct etw_file_call){0};
    switch (record->opcode) {
    case OPCODE_NAME:
    case OPCODE_KEY_MADE:
    case OPCODE_KEY_DROPPED:
    case OPCODE_KEY_RUNDOWN:
        return read_name(files, record);
    case OPCODE_OPEN ... OPCODE_CONTROL:
        return read_start(files, record, call);
    case OPCODE_CALL_END:
        call->request = etw_payload_pointer(&payload, record);
        call->is_end = true;
        return !payload.failed;
    default:
        return true;
    }
}

void etw_files_use(struct etw_files *files, uint64_t key)
{
    if (!key || map_get(&files->open, key, false) || files->slots_given == UINT32_MAX)
        return;
    struct known *known = remember(files, key, false, "");
    if (!known)
        return;
    known->slot = ++files->slots_given;
    if (known->slot > files->slots.count)
        array_push(&files->slots, 0);
}

struct etw_file etw_files_find(struct etw_files *files, uint64_t key, uint64_t object)
{
    const struct known *by_key = map_get_pointer(&files->open, key, false);
    const struct known *by_object = map_get_pointer(&files->open, object, true);
    if (by_key && !by_key->slot)
        return (struct etw_file){.name = intern_string(&files->names, by_key->path)};
    struct etw_file file = {.slot = by_key ? by_key->slot : 0};
    if (by_object && !etw_files_path(files, file))
        file.name = intern_string(&files->names, by_object->path);
    return file;
}

const char *etw_files_path(const struct etw_files *files, struct etw_file file)
{
    uint32_t name = file.name || !file.slot ? file.name : files->slots.items[file.slot - 1];
    return name ? intern_get(&files->names, name) : NULL;
}

void etw_files_rewind(struct etw_files *files)
{
    map_each (entry, &files->open)
        free(entry->pointer);
    map_deinit(&files->open);
    files->slots_given = 0;
}

void etw_files_deinit(struct etw_files *files)
{
    etw_files_rewind(files);
    array_deinit(&files->slots);
    intern_deinit(&files->names);
    buffer_deinit(&files->text);
}
