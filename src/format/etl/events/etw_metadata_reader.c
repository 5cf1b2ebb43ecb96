/* The payloads are the MOF classes Process_TypeGroup1, Thread_TypeGroup1, Image_Load and
 * SystemConfig_CPU, in their several versions. Microsoft documents the older versions; all are in
 * KernelTraceEventParser.cs, in microsoft/perfview. The records that merging adds are in its
 * SymbolTraceEventParser.cs. */
#include "format/etl/events/etw_metadata_reader.h"

#include "format/etl/events/etw_clr.h"

enum {
    OPCODE_START = 1,
    OPCODE_END = 2,
    OPCODE_OPENING_RUNDOWN = 3,
    OPCODE_CLOSING_RUNDOWN = 4,
    OPCODE_IMAGE_LOAD = 10,
    OPCODE_THREAD_NAME = 72,
    OPCODE_IMAGE_STAMP = 0,
    OPCODE_IMAGE_PDB = 36,
    CONFIG_CPU = 10,
    CONFIG_BUILD = 32,
    CONFIG_FOLDERS = 33,
    CONFIG_VOLUME = 35,
    MAX_VOLUMES = 256,
    PROCESS_WOW64 = 2,
    PDB_IDENTITY_SIZE = 20,
};

/* False if the record is not a start, an end or a rundown. */
static bool begin_entry(struct etw_metadata_entry *entry, enum etw_subject subject, unsigned opcode,
                        const struct etw_record *record)
{
    *entry =
        (struct etw_metadata_entry){.ticks = record->timestamp, .subject = subject, .name = ""};
    entry->phase = opcode == OPCODE_START ? ETW_BEGUN
                   : opcode == OPCODE_END ? ETW_ENDED
                                          : ETW_FOUND;
    return opcode >= OPCODE_START && opcode <= OPCODE_CLOSING_RUNDOWN;
}

/* Four zero bytes, or a TOKEN_USER and the SID that it points to. */
static void skip_account(struct cursor *payload, const struct etw_record *record)
{
    if (!cursor_u32(payload))
        return;
    cursor_bytes(payload, 2U * record->pointer_size - sizeof(uint32_t) + 1);
    size_t sub_authorities = cursor_u8(payload);
    cursor_bytes(payload, 6 + sub_authorities * sizeof(uint32_t));
}

static bool read_process(struct etw_metadata *metadata, const struct etw_record *record)
{
    struct etw_metadata_entry entry;
    if (!begin_entry(&entry, ETW_SUBJECT_PROCESS, record->opcode, record))
        return true;
    struct cursor payload = etw_payload(record);
    entry.pid = (uint32_t)etw_payload_pointer(&payload, record);
    if (record->version == 0) {
        entry.parent_pid = (uint32_t)etw_payload_pointer(&payload, record);
    } else {
        entry.pid = cursor_u32(&payload);
        entry.parent_pid = cursor_u32(&payload);
        cursor_u64(&payload); /* the session and the exit status */
    }
    if (record->version >= 3)
        etw_payload_pointer(&payload, record);
    if (record->version >= 4)
        entry.word_size = cursor_u32(&payload) & PROCESS_WOW64 ? 4 : record->pointer_size;
    else if (record->pointer_size == 4)
        entry.word_size = 4;
    skip_account(&payload, record);
    entry.name = etw_metadata_intern(metadata, cursor_string(&payload));
    if (payload.failed)
        return false;
    if (entry.phase == ETW_BEGUN) {
        map_put(&metadata->pid_generations, entry.pid, 0,
                map_get(&metadata->pid_generations, entry.pid, 0) + 1);
        clr_reports_forget(&metadata->clr, entry.pid);
    }
    array_push(&metadata->list, entry);
    return true;
}

/* The pointers are the bounds of two stacks, an affinity, the start address and the TEB. */
static void read_thread_kind(struct etw_metadata *metadata, const struct etw_metadata_entry *entry,
                             struct cursor pointers, const struct etw_record *record)
{
    cursor_bytes(&pointers, 5U * record->pointer_size);
    uint64_t start = etw_payload_pointer(&pointers, record);
    uint64_t teb = etw_payload_pointer(&pointers, record);
    if (!pointers.failed && !teb && etw_metadata_is_kernel(metadata, start, record->pointer_size))
        map_put(&metadata->kernel_threads, entry->pid, entry->tid, true);
    else
        map_remove(&metadata->kernel_threads, entry->pid, entry->tid);
}

static bool read_thread(struct etw_metadata *metadata, const struct etw_record *record)
{
    struct etw_metadata_entry entry;
    bool is_name = record->opcode == OPCODE_THREAD_NAME;
    if (!begin_entry(&entry, is_name ? ETW_SUBJECT_THREAD_NAME : ETW_SUBJECT_THREAD, record->opcode,
                     record) &&
        !is_name)
        return true;
    struct cursor payload = etw_payload(record);
    uint32_t first = cursor_u32(&payload);
    uint32_t second = cursor_u32(&payload);
    if (payload.failed)
        return false;
    entry.pid = record->version ? first : second;
    entry.tid = record->version ? second : first;
    if (!is_name && record->version >= 2)
        read_thread_kind(metadata, &entry, payload, record);
    /* Windows 10 added the name, after the stacks' bounds and the priorities. */
    if (is_name || (record->version >= 3 && cursor_bytes(&payload, 7U * record->pointer_size + 8)))
        entry.name = etw_metadata_read_text(metadata, &payload);
    array_push(&metadata->list, entry);
    return true;
}

static struct module known_identity(const struct etw_metadata *metadata, uint32_t pid,
                                    uint64_t base)
{
    const struct module *known = map_get_pointer(&metadata->identities, pid, base);
    return known ? *known : (struct module){0};
}

/* Every process has much the same images, so each distinct one is stored once. */
static struct module *keep_module(struct etw_metadata *metadata, const struct module *module)
{
    struct module unpadded;
    memset(&unpadded, 0, sizeof(unpadded));
    unpadded.kind = module->kind;
    unpadded.path = module->path;
    unpadded.build_id = module->build_id;
    unpadded.stamp = module->stamp;
    unpadded.debug_path = module->debug_path;
    uint32_t number = intern_bytes(&metadata->interned, &unpadded, sizeof(unpadded));
    return (struct module *)intern_get(&metadata->interned, number);
}

/* The stamp and the PDB of an image, which merging puts just before the image's own record. */
static bool read_identity(struct etw_metadata *metadata, const struct etw_record *record)
{
    if (record->opcode != OPCODE_IMAGE_STAMP && record->opcode != OPCODE_IMAGE_PDB)
        return true;
    struct cursor payload = etw_payload(record);
    uint64_t base = etw_payload_pointer(&payload, record);
    uint64_t size =
        record->opcode == OPCODE_IMAGE_STAMP ? etw_payload_pointer(&payload, record) : 0;
    uint32_t pid = cursor_u32(&payload);
    struct module module = known_identity(metadata, pid, base);
    if (record->opcode == OPCODE_IMAGE_STAMP) {
        module.stamp = (struct image_stamp){cursor_u32(&payload), (uint32_t)size};
    } else {
        const uint8_t *identity = cursor_bytes(&payload, PDB_IDENTITY_SIZE);
        if (!identity)
            return false;
        module.build_id.size = PDB_IDENTITY_SIZE;
        memcpy(module.build_id.bytes, identity, PDB_IDENTITY_SIZE);
        module.debug_path = etw_metadata_intern(metadata, cursor_string(&payload));
    }
    if (!payload.failed)
        map_put_pointer(&metadata->identities, pid, base, keep_module(metadata, &module));
    return !payload.failed;
}

static bool read_image(struct etw_metadata *metadata, const struct etw_record *record)
{
    struct etw_metadata_entry entry;
    unsigned opcode = record->opcode == OPCODE_IMAGE_LOAD ? OPCODE_START : record->opcode;
    if (!begin_entry(&entry, ETW_SUBJECT_IMAGE, opcode, record))
        return true;
    struct cursor payload = etw_payload(record);
    entry.start = etw_payload_pointer(&payload, record);
    uint32_t size =
        record->version ? (uint32_t)etw_payload_pointer(&payload, record) : cursor_u32(&payload);
    entry.end = entry.start + size;
    entry.pid = record->version ? cursor_u32(&payload) : record->pid;
    struct module module = known_identity(metadata, entry.pid, entry.start);
    map_remove(&metadata->identities, entry.pid, entry.start);
    if (!module.stamp.size)
        module.stamp.size = size;
    if (record->version >= 2) {
        cursor_u32(&payload);
        uint32_t time = cursor_u32(&payload);
        module.stamp.time = module.stamp.time ? module.stamp.time : time;
        cursor_bytes(&payload, record->pointer_size + 5 * sizeof(uint32_t));
    }
    module.path = etw_metadata_read_text(metadata, &payload);
    if (payload.failed || entry.end <= entry.start)
        return false;
    if (entry.pid == 0 && (!metadata->lowest_driver || entry.start < metadata->lowest_driver))
        metadata->lowest_driver = entry.start;
    if (etw_metadata_is_kernel(metadata, entry.start, record->pointer_size)) {
        module.kind = MODULE_KERNEL;
        entry.pid = 0;
    }
    entry.module = keep_module(metadata, &module);
    array_push(&metadata->list, entry);
    return true;
}

static void read_merge_config(struct etw_metadata *metadata, const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    if (record->opcode == CONFIG_BUILD) {
        cursor_u64(&payload);
        etw_metadata_read_text(metadata, &payload);
        metadata->product = etw_metadata_read_text(metadata, &payload);
    } else if (record->opcode == CONFIG_FOLDERS) {
        etw_metadata_read_text(metadata, &payload);
        metadata->windows_folder = etw_metadata_read_text(metadata, &payload);
    } else if (record->opcode == CONFIG_VOLUME && metadata->volumes.count < MAX_VOLUMES) {
        struct etw_volume volume = {.device = etw_metadata_read_text(metadata, &payload)};
        volume.drive = etw_metadata_read_text(metadata, &payload);
        if (*volume.device)
            array_push(&metadata->volumes, volume);
    }
}

bool etw_metadata_read(struct etw_metadata *metadata, enum etw_provider provider,
                       const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    switch (provider) {
    case ETW_PROCESS:
        return read_process(metadata, record);
    case ETW_THREAD:
        return read_thread(metadata, record);
    case ETW_IMAGE:
        return read_image(metadata, record);
    case ETW_IMAGE_ID:
        return read_identity(metadata, record);
    case ETW_CLR:
    case ETW_CLR_RUNDOWN:
        return etw_clr_read(metadata, provider == ETW_CLR_RUNDOWN, record);
    case ETW_MERGE_CONFIG:
        read_merge_config(metadata, record);
        return true;
    case ETW_SYSTEM_CONFIG:
        if (record->opcode == CONFIG_CPU && cursor_bytes(&payload, 5 * sizeof(uint32_t)))
            metadata->host = etw_metadata_read_text(metadata, &payload);
        return !payload.failed;
    default:
        return true;
    }
}
