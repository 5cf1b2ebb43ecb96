/* The payload is TRACE_LOGFILE_HEADER, and its modes are EVENT_TRACE_*_MODE, in evntrace.h. Its
 * ReservedFlags gives the clock. */
#include "format/etl/etl_header.h"

#include <inttypes.h>

#include "format/etl/etw_payload.h"
#include "format/etl/etw_provider.h"

#define FILETIME_OF_1970 116444736000000000ULL

enum {
    MODE_CIRCULAR = 0x2,
    MODE_COMPRESSED = 0x4000000,
    TIME_ZONE_SIZE = 176,
    CLOCK_COUNTER = 1,
    CLOCK_SYSTEM_TIME = 2,
    CLOCK_CYCLES = 3,
    FILETIME_UNIT = 100, /* nanoseconds */
};

static uint64_t wall_time_of(uint64_t file_time)
{
    return file_time > FILETIME_OF_1970 ? (file_time - FILETIME_OF_1970) * FILETIME_UNIT : 0;
}

/* The name of the session follows the numbers. */
static bool is_from_relogger(struct cursor payload)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    utf16_append(&payload, &name);
    return strcmp(buffer_string(&name), "Relogger") == 0;
}

struct error *etl_header_parse(const struct etw_record *record, struct etl_header *header)
{
    struct cursor payload = etw_payload(record);
    header->buffer_size = cursor_u32(&payload);
    header->major_version = cursor_u8(&payload);
    header->minor_version = cursor_u8(&payload);
    cursor_u16(&payload);
    header->build = cursor_u32(&payload);
    header->cpu_count = cursor_u32(&payload);
    header->end_time = wall_time_of(cursor_u64(&payload));
    cursor_u64(&payload);
    uint32_t mode = cursor_u32(&payload);
    uint32_t written = cursor_u32(&payload);
    header->is_compressed = mode & MODE_COMPRESSED;
    header->buffer_count = mode & MODE_CIRCULAR ? 0 : written;
    cursor_u32(&payload);
    header->pointer_size = (uint8_t)cursor_u32(&payload);
    header->lost_events = cursor_u32(&payload);
    uint64_t megahertz = cursor_u32(&payload);
    /* Two pointers to names, and the time zone. */
    cursor_bytes(&payload, 2U * record->pointer_size + TIME_ZONE_SIZE);
    header->boot_time = wall_time_of(cursor_u64(&payload));
    uint64_t frequency = cursor_u64(&payload);
    uint64_t start = cursor_u64(&payload);
    uint32_t clock = cursor_u32(&payload);
    header->lost_buffers = cursor_u32(&payload);
    if (etw_provider_of(record) != ETW_EVENT_TRACE || record->opcode || payload.failed)
        return error_new("it does not start with the header of a trace");
    if (clock == CLOCK_SYSTEM_TIME)
        frequency = 1000000000 / FILETIME_UNIT;
    else if (clock == CLOCK_CYCLES)
        frequency = megahertz * 1000000;
    else if (clock > CLOCK_COUNTER)
        return error_new("its header names a clock of the unknown kind %" PRIu32, clock);
    if (!frequency)
        return error_new("its header is damaged: it says that its clock stands still");
    header->clock_kind = clock ?: CLOCK_COUNTER;
    header->is_merged = is_from_relogger(payload);
    header->wall_clock = (struct etw_clock){frequency, record->timestamp, wall_time_of(start)};
    return NULL;
}
