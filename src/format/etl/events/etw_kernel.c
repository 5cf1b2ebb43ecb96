#include "format/etl/events/etw_kernel.h"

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

/* False if the record tells of neither a start, an end nor a rundown. */
static bool begin_fact(struct etw_fact *fact, enum etw_subject subject, unsigned opcode,
                       const struct etw_record *record)
{
    *fact = (struct etw_fact){.ticks = record->timestamp, .subject = subject, .name = ""};
    fact->phase = opcode == OPCODE_START ? ETW_BEGUN : opcode == OPCODE_END ? ETW_ENDED : ETW_FOUND;
    return opcode >= OPCODE_START && opcode <= OPCODE_CLOSING_RUNDOWN;
}

/* Four zero bytes, or a TOKEN_USER and the SID that it points to. */
static void skip_account(struct cursor *payload, const struct etw_record *record)
{
    if (!cursor_u32(payload))
        return;
    cursor_bytes(payload, 2U * record->pointer_size - sizeof(uint32_t) + 1);
    size_t authorities = cursor_u8(payload);
    cursor_bytes(payload, 6 + authorities * sizeof(uint32_t));
}

static bool read_process(struct etw_facts *facts, const struct etw_record *record)
{
    struct etw_fact fact;
    if (!begin_fact(&fact, ETW_FACT_PROCESS, record->opcode, record))
        return true;
    struct cursor payload = etw_payload(record);
    fact.pid = (uint32_t)etw_payload_pointer(&payload, record);
    if (record->version == 0) {
        fact.parent_pid = (uint32_t)etw_payload_pointer(&payload, record);
    } else {
        fact.pid = cursor_u32(&payload);
        fact.parent_pid = cursor_u32(&payload);
        cursor_u64(&payload); /* the session and the exit status */
    }
    if (record->version >= 3)
        etw_payload_pointer(&payload, record);
    if (record->version >= 4)
        fact.word_size = cursor_u32(&payload) & PROCESS_WOW64 ? 4 : record->pointer_size;
    else if (record->pointer_size == 4)
        fact.word_size = 4;
    skip_account(&payload, record);
    fact.name = etw_facts_keep(facts, cursor_string(&payload));
    if (payload.failed)
        return false;
    if (fact.phase == ETW_BEGUN)
        map_put(&facts->pid_turns, fact.pid, 0, map_get(&facts->pid_turns, fact.pid, 0) + 1);
    array_push(&facts->list, fact);
    return true;
}

/* The pointers are the bounds of two stacks, an affinity, the start address and the TEB. */
static void read_thread_kind(struct etw_facts *facts, const struct etw_fact *fact,
                             struct cursor pointers, const struct etw_record *record)
{
    cursor_bytes(&pointers, 5U * record->pointer_size);
    uint64_t start = etw_payload_pointer(&pointers, record);
    uint64_t teb = etw_payload_pointer(&pointers, record);
    if (!pointers.failed && !teb && etw_facts_is_kernel(facts, start, record->pointer_size))
        map_put(&facts->kernel_threads, fact->pid, fact->tid, true);
    else
        map_remove(&facts->kernel_threads, fact->pid, fact->tid);
}

static bool read_thread(struct etw_facts *facts, const struct etw_record *record)
{
    struct etw_fact fact;
    bool is_name = record->opcode == OPCODE_THREAD_NAME;
    if (!begin_fact(&fact, is_name ? ETW_FACT_THREAD_NAME : ETW_FACT_THREAD, record->opcode,
                    record) &&
        !is_name)
        return true;
    struct cursor payload = etw_payload(record);
    uint32_t first = cursor_u32(&payload);
    uint32_t second = cursor_u32(&payload);
    if (payload.failed)
        return false;
    fact.pid = record->version ? first : second;
    fact.tid = record->version ? second : first;
    if (!is_name && record->version >= 2)
        read_thread_kind(facts, &fact, payload, record);
    /* Windows 10 added the name, after the stacks' bounds and the priorities. */
    if (is_name || (record->version >= 3 && cursor_bytes(&payload, 7U * record->pointer_size + 8)))
        fact.name = etw_facts_keep_text(facts, &payload);
    array_push(&facts->list, fact);
    return true;
}

static struct module known_identity(const struct etw_facts *facts, uint32_t pid, uint64_t base)
{
    const struct module *known = map_get_pointer(&facts->identities, pid, base);
    return known ? *known : (struct module){0};
}

/* Every process has much the same images, so each distinct one is stored once. */
static struct module *keep_module(struct etw_facts *facts, const struct module *module)
{
    struct module unpadded;
    memset(&unpadded, 0, sizeof(unpadded));
    unpadded.kind = module->kind;
    unpadded.path = module->path;
    unpadded.build_id = module->build_id;
    unpadded.stamp = module->stamp;
    unpadded.debug_path = module->debug_path;
    uint32_t number = intern_bytes(&facts->interned, &unpadded, sizeof(unpadded));
    return (struct module *)intern_get(&facts->interned, number);
}

/* The stamp and the PDB of an image, which merging puts just before the image's own record. */
static bool read_identity(struct etw_facts *facts, const struct etw_record *record)
{
    if (record->opcode != OPCODE_IMAGE_STAMP && record->opcode != OPCODE_IMAGE_PDB)
        return true;
    struct cursor payload = etw_payload(record);
    uint64_t base = etw_payload_pointer(&payload, record);
    uint64_t size =
        record->opcode == OPCODE_IMAGE_STAMP ? etw_payload_pointer(&payload, record) : 0;
    uint32_t pid = cursor_u32(&payload);
    struct module module = known_identity(facts, pid, base);
    if (record->opcode == OPCODE_IMAGE_STAMP) {
        module.stamp = (struct image_stamp){cursor_u32(&payload), (uint32_t)size};
    } else {
        const uint8_t *identity = cursor_bytes(&payload, PDB_IDENTITY_SIZE);
        if (!identity)
            return false;
        module.build_id.size = PDB_IDENTITY_SIZE;
        memcpy(module.build_id.bytes, identity, PDB_IDENTITY_SIZE);
        module.debug_path = etw_facts_keep(facts, cursor_string(&payload));
    }
    if (!payload.failed)
        map_put_pointer(&facts->identities, pid, base, keep_module(facts, &module));
    return !payload.failed;
}

static bool read_image(struct etw_facts *facts, const struct etw_record *record)
{
    struct etw_fact fact;
    unsigned opcode = record->opcode == OPCODE_IMAGE_LOAD ? OPCODE_START : record->opcode;
    if (!begin_fact(&fact, ETW_FACT_IMAGE, opcode, record))
        return true;
    struct cursor payload = etw_payload(record);
    fact.start = etw_payload_pointer(&payload, record);
    uint32_t size =
        record->version ? (uint32_t)etw_payload_pointer(&payload, record) : cursor_u32(&payload);
    fact.end = fact.start + size;
    fact.pid = record->version ? cursor_u32(&payload) : record->pid;
    struct module module = known_identity(facts, fact.pid, fact.start);
    map_remove(&facts->identities, fact.pid, fact.start);
    if (!module.stamp.size)
        module.stamp.size = size;
    if (record->version >= 2) {
        cursor_u32(&payload);
        uint32_t time = cursor_u32(&payload);
        module.stamp.time = module.stamp.time ? module.stamp.time : time;
        cursor_bytes(&payload, record->pointer_size + 5 * sizeof(uint32_t));
    }
    module.path = etw_facts_keep_text(facts, &payload);
    if (payload.failed || fact.end <= fact.start)
        return false;
    if (fact.pid == 0 && (!facts->lowest_driver || fact.start < facts->lowest_driver))
        facts->lowest_driver = fact.start;
    if (etw_facts_is_kernel(facts, fact.start, record->pointer_size)) {
        module.kind = MODULE_KERNEL;
        fact.pid = 0;
    }
    fact.module = keep_module(facts, &module);
    array_push(&facts->list, fact);
    return true;
}

static void read_merge_config(struct etw_facts *facts, const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    if (record->opcode == CONFIG_BUILD) {
        cursor_u64(&payload);
        etw_facts_keep_text(facts, &payload);
        facts->product = etw_facts_keep_text(facts, &payload);
    } else if (record->opcode == CONFIG_FOLDERS) {
        etw_facts_keep_text(facts, &payload);
        facts->windows_folder = etw_facts_keep_text(facts, &payload);
    } else if (record->opcode == CONFIG_VOLUME && facts->volumes.count < MAX_VOLUMES) {
        struct etw_volume volume = {.device = etw_facts_keep_text(facts, &payload)};
        volume.drive = etw_facts_keep_text(facts, &payload);
        if (*volume.device)
            array_push(&facts->volumes, volume);
    }
}

bool etw_facts_read(struct etw_facts *facts, enum etw_provider provider,
                    const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    switch (provider) {
    case ETW_PROCESS:
        return read_process(facts, record);
    case ETW_THREAD:
        return read_thread(facts, record);
    case ETW_IMAGE:
        return read_image(facts, record);
    case ETW_IMAGE_ID:
        return read_identity(facts, record);
    case ETW_CLR:
    case ETW_CLR_RUNDOWN:
        return etw_clr_read(facts, provider == ETW_CLR_RUNDOWN, record);
    case ETW_MERGE_CONFIG:
        read_merge_config(facts, record);
        return true;
    case ETW_SYSTEM_CONFIG:
        if (record->opcode == CONFIG_CPU && cursor_bytes(&payload, 5 * sizeof(uint32_t)))
            facts->host = etw_facts_keep_text(facts, &payload);
        return !payload.failed;
    default:
        return true;
    }
}
