/* The first record of a trace, which describes its machine and its clock. */
#pragma once

#include "base/error.h"
#include "format/etl/etw_clock.h"
#include "format/etl/etw_record.h"

struct etl_header {
    struct etw_clock wall_clock; /* gives nanoseconds since 1970, in UTC */
    uint64_t boot_time;          /* as that clock gives them */
    uint64_t end_time;           /* 0 if the session was not stopped */
    uint32_t clock_kind;         /* sessions of one boot with the same kind count the same ticks */
    uint32_t cpu_count;
    uint32_t buffer_size;
    uint32_t buffer_count; /* 0 if it is not known */
    uint32_t lost_events;
    uint32_t lost_buffers;
    uint32_t build;
    uint8_t major_version;
    uint8_t minor_version;
    uint8_t pointer_size;
    bool is_compressed;
    bool is_merged; /* it is a copy of the records of other files */
};

/* The error is the cause alone. */
MUST_CHECK struct error *etl_header_parse(const struct etw_record *record,
                                          struct etl_header *header);
