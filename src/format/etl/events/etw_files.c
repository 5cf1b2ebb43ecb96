/* The opcodes and payloads are those of the MOF class FileIo: FileIo_Name, FileIo_Create,
 * FileIo_ReadWrite, FileIo_Info, FileIo_SimpleOp and FileIo_OpEnd. */
#include "format/etl/events/etw_files.h"

#include "format/etl/etw_payload.h"

enum {
    OPCODE_NAME = 0,
    OPCODE_KEY_CREATE = 32,
    OPCODE_KEY_DELETE = 35,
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
    MAX_OPEN_FILES = 1 << 20, /* an opening that fails is never closed */
};

struct entry {
    uint32_t slot;
    char path[]; /* empty if it has a slot */
};

static void remove_entry(struct etw_files *files, uint64_t id, bool is_object)
{
    free(map_get_pointer(&files->open, id, is_object));
    map_remove(&files->open, id, is_object);
}

static struct entry *add_entry(struct etw_files *files, uint64_t id, bool is_object,
                               const char *path)
{
    remove_entry(files, id, is_object);
    if (files->open.count >= MAX_OPEN_FILES)
        return NULL;
    size_t size = strlen(path) + 1;
    struct entry *entry = heap_allocate(1, sizeof(*entry) + size);
    memcpy(entry->path, path, size);
    map_put_pointer(&files->open, id, is_object, entry);
    return entry;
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
    const struct entry *entry = map_get_pointer(&files->open, key, false);
    if (entry && entry->slot && record->opcode != OPCODE_KEY_CREATE)
        files->slots.items[entry->slot - 1] =
            intern_string(&files->names, read_path(files, &payload));
    else if (record->opcode <= OPCODE_KEY_CREATE)
        add_entry(files, key, false, read_path(files, &payload));
    if (record->opcode == OPCODE_KEY_DELETE)
        remove_entry(files, key, false);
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
        add_entry(files, read.object, true, read_path(files, &payload));
    else if (payload.failed)
        return false;
    if (opcode == OPCODE_CLOSE)
        remove_entry(files, read.object, true);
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
    case OPCODE_KEY_CREATE:
    case OPCODE_KEY_DELETE:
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
    struct entry *entry = add_entry(files, key, false, "");
    if (!entry)
        return;
    entry->slot = ++files->slots_given;
    if (entry->slot > files->slots.count)
        array_push(&files->slots, 0);
}

struct etw_file etw_files_find(struct etw_files *files, uint64_t key, uint64_t object)
{
    const struct entry *by_key = map_get_pointer(&files->open, key, false);
    const struct entry *by_object = map_get_pointer(&files->open, object, true);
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
