/* A buffer starts with WMI_BUFFER_HEADER, and its flags are ETW_BUFFER_FLAG_*. A record starts with
 * SYSTEM_TRACE_HEADER, PERFINFO_TRACE_HEADER or MESSAGE_TRACE_HEADER. All those are in phnt's
 * ntwmi.h. The other records start with EVENT_TRACE_HEADER (evntrace.h) or EVENT_HEADER
 * (evntcons.h). */
#include "format/etl/etl_buffer.h"

#include "format/etl/etw_provider.h"

enum {
    BUFFER_EVENTS_LOST = 0x02,
    BUFFER_BUFFERS_LOST = 0x04,
    BUFFER_WIDE_CPU = 0x20,
    BUFFER_COMPRESSED = 0x40,
    RECORD_ALIGNMENT = 8,
    MAX_FIXED_HEADER = 128,
};

/* The third byte of a record: TRACE_HEADER_TYPE_* in ntwmi.h. */
enum header_type {
    SYSTEM_32 = 1,
    SYSTEM_64 = 2,
    COMPACT_32 = 3,
    COMPACT_64 = 4,
    CLASSIC_32 = 10,
    INSTANCE_32 = 11,
    TIMED = 12,
    LOGGING_ERROR = 13,
    WNODE = 14,
    MESSAGE = 15,
    PERF_INFO_32 = 16,
    PERF_INFO_64 = 17,
    EVENT_32 = 18,
    EVENT_64 = 19,
    CLASSIC_64 = 20,
    INSTANCE_64 = 21,
};

bool etl_buffer_parse_header(struct cursor bytes, struct etl_buffer_header *header)
{
    header->stored_size = cursor_u32(&bytes);
    uint32_t saved_size = cursor_u32(&bytes);
    cursor_bytes(&bytes, 32);
    uint16_t cpu = cursor_u16(&bytes);
    cursor_u16(&bytes);
    header->compression = (uint16_t)cursor_u32(&bytes);
    uint32_t filled_size = cursor_u32(&bytes);
    uint16_t flags = cursor_u16(&bytes);
    cursor_bytes(&bytes, 18);
    header->used_size = filled_size ? filled_size : saved_size;
    header->cpu = flags & BUFFER_WIDE_CPU ? cpu : (uint8_t)cpu;
    header->is_compressed = flags & BUFFER_COMPRESSED;
    header->follows_loss = flags & (BUFFER_EVENTS_LOST | BUFFER_BUFFERS_LOST);
    return !bytes.failed && header->stored_size >= ETL_BUFFER_HEADER_SIZE &&
           header->stored_size <= ETL_MAX_BUFFER && header->used_size >= ETL_BUFFER_HEADER_SIZE &&
           header->used_size <= (header->is_compressed ? ETL_MAX_BUFFER : header->stored_size);
}

/* The first `wanted` bytes of the records, or fewer. */
static struct cursor unpack(const struct etl_buffer_header *header, struct cursor bytes,
                            enum etl_compression compression, uint8_t *output, size_t wanted)
{
    bytes.left = MIN(bytes.left, header->stored_size);
    cursor_bytes(&bytes, ETL_BUFFER_HEADER_SIZE);
    if (header->is_compressed)
        return cursor_over(output, etl_decompress(compression, bytes, output, wanted));
    return cursor_over(bytes.next, MIN(bytes.left, wanted));
}

void etl_buffer_open(struct etl_buffer *buffer, struct cursor bytes,
                     enum etl_compression compression, struct buffer *scratch)
{
    struct etl_buffer_header header;
    *buffer = (struct etl_buffer){.is_damaged = true};
    if (!etl_buffer_parse_header(bytes, &header))
        return;
    size_t size = header.used_size - ETL_BUFFER_HEADER_SIZE;
    scratch->size = 0;
    uint8_t *output = header.is_compressed ? buffer_extend(scratch, size) : NULL;
    buffer->records = unpack(&header, bytes, compression, output, size);
    buffer->is_damaged = buffer->records.left < size;
    buffer->cpu = header.cpu;
}

static void read_origin(struct cursor *bytes, struct etw_record *record)
{
    record->tid = cursor_u32(bytes);
    record->pid = cursor_u32(bytes);
}

static void read_guid(struct cursor *bytes, struct etw_record *record)
{
    const uint8_t *guid = cursor_bytes(bytes, sizeof(record->provider));
    if (guid)
        memcpy(record->provider.bytes, guid, sizeof(record->provider));
}

/* Each reader below starts after a record's first four bytes, and stops at its payload. */

static size_t read_kernel_header(struct cursor *bytes, enum header_type type, uint16_t version,
                                 struct etw_record *record)
{
    /* By the high byte of EVENT_TRACE_GROUP_*. */
    static const uint8_t classes[UINT8_MAX + 1] = {
        [0x00] = ETW_EVENT_TRACE,   [0x03] = ETW_PROCESS,   [0x05] = ETW_THREAD,
        [0x0b] = ETW_SYSTEM_CONFIG, [0x0f] = ETW_PERF_INFO, [0x14] = ETW_IMAGE,
        [0x18] = ETW_STACK_WALK,    [0x01] = ETW_DISK_IO,   [0x04] = ETW_FILE_IO,
    };
    size_t size = cursor_u16(bytes);
    record->version = (uint8_t)version;
    record->opcode = cursor_u8(bytes);
    enum etw_provider provider = classes[cursor_u8(bytes)];
    /* The load of an image is logged in the group of processes. */
    bool is_load = provider == ETW_PROCESS && record->opcode == 10;
    record->provider = etw_provider_guid(is_load ? ETW_IMAGE : provider);
    if (type <= COMPACT_64)
        read_origin(bytes, record);
    record->timestamp = cursor_u64(bytes);
    /* CPU times, and then the hardware counters and the PEBS index that the version announces. */
    cursor_bytes(bytes, sizeof(uint64_t) *
                            ((type <= SYSTEM_64) + (version >> 8 & 7U) + (version >> 15 & 1U)));
    return size;
}

static void read_classic_header(struct cursor *bytes, bool is_instance, struct etw_record *record)
{
    record->opcode = cursor_u8(bytes);
    cursor_u8(bytes);
    record->version = (uint8_t)cursor_u16(bytes);
    read_origin(bytes, record);
    record->timestamp = cursor_u64(bytes);
    read_guid(bytes, record);
    cursor_bytes(bytes, is_instance ? 32 : 8);
}

static void read_event_header(struct cursor *bytes, struct etw_record *record)
{
    bool has_item = cursor_u32(bytes) & 1;
    read_origin(bytes, record);
    record->timestamp = cursor_u64(bytes);
    read_guid(bytes, record);
    record->id = cursor_u16(bytes);
    record->version = cursor_u8(bytes);
    cursor_u16(bytes);
    record->opcode = cursor_u8(bytes);
    cursor_bytes(bytes, 34);
    while (has_item) {
        cursor_u32(bytes);
        has_item = cursor_u16(bytes) & 1;
        size_t size = cursor_u16(bytes);
        cursor_bytes(bytes, size + -size % RECORD_ALIGNMENT);
    }
}

/* A message of WPP has only the fields that its flags name: TRACE_MESSAGE_* in evntrace.h. */
static void read_message_header(struct cursor *bytes, struct etw_record *record)
{
    enum {
        SEQUENCE = 1,
        GUID = 2,
        COMPONENT = 4,
        TIME = 8 | 16,
        ORIGIN = 32,
        WIDE = 128
    };
    record->id = cursor_u16(bytes);
    uint16_t flags = cursor_u16(bytes);
    record->pointer_size = flags & WIDE ? 8 : 4;
    if (flags & SEQUENCE)
        cursor_u32(bytes);
    if (flags & COMPONENT)
        cursor_u32(bytes);
    else if (flags & GUID)
        read_guid(bytes, record);
    if (flags & TIME)
        record->timestamp = cursor_u64(bytes);
    if (flags & ORIGIN)
        read_origin(bytes, record);
}

/* Returns the size of the whole record, or 0 if this is none. */
static size_t read_header(struct cursor *bytes, struct etw_record *record)
{
    const uint32_t wide_types = 1U << SYSTEM_64 | 1U << COMPACT_64 | 1U << PERF_INFO_64 |
                                1U << EVENT_64 | 1U << CLASSIC_64 | 1U << INSTANCE_64;
    uint16_t first = cursor_u16(bytes);
    enum header_type type = cursor_u8(bytes);
    unsigned marker = cursor_u8(bytes) & 0xd0U;
    if (marker == 0x90)
        type = MESSAGE;
    else if (marker != 0xc0 || type > INSTANCE_64)
        return 0;
    record->pointer_size = wide_types >> type & 1 ? 8 : 4;
    switch (type) {
    case SYSTEM_32 ... COMPACT_64:
    case PERF_INFO_32 ... PERF_INFO_64:
        return read_kernel_header(bytes, type, first, record);
    case CLASSIC_32 ... INSTANCE_32:
    case CLASSIC_64 ... INSTANCE_64:
        read_classic_header(bytes, type == INSTANCE_32 || type == INSTANCE_64, record);
        return first;
    case EVENT_32 ... EVENT_64:
        read_event_header(bytes, record);
        return first;
    case MESSAGE:
        read_message_header(bytes, record);
        return first;
    case TIMED ... WNODE:
        return first;
    default:
        return 0;
    }
}

bool etl_buffer_next(struct etl_buffer *buffer, struct etw_record *record)
{
    struct cursor bytes = buffer->records;
    struct cursor padding = bytes;
    if (!bytes.left || cursor_u32(&padding) == UINT32_MAX)
        return false;
    *record = (struct etw_record){
        .cpu = buffer->cpu, .pid = UINT32_MAX, .tid = UINT32_MAX, .timestamp = buffer->timestamp};
    size_t size = read_header(&bytes, record);
    size_t header_size = buffer->records.left - bytes.left;
    record->size = size - header_size;
    record->payload = cursor_bytes(&bytes, record->size);
    if (size < header_size || bytes.failed) {
        buffer->is_damaged = true;
        buffer->records.left = 0;
        return false;
    }
    cursor_bytes(&bytes, MIN(-size % RECORD_ALIGNMENT, bytes.left));
    buffer->records = bytes;
    buffer->timestamp = record->timestamp;
    return true;
}

bool etl_buffer_first_time(struct cursor bytes, enum etl_compression compression, uint64_t *time)
{
    struct etl_buffer_header header;
    if (!etl_buffer_parse_header(bytes, &header))
        return false;
    uint8_t output[MAX_FIXED_HEADER];
    size_t size = MIN(sizeof(output), header.used_size - ETL_BUFFER_HEADER_SIZE);
    struct cursor first = unpack(&header, bytes, compression, output, size);
    struct etw_record record = {0};
    bool is_record = read_header(&first, &record);
    *time = record.timestamp;
    return is_record;
}
