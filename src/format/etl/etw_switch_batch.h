/* The compact form of context switches (xperf's COMPACT_CSWITCH): one record that holds many of one
 * CPU's switches, each with its outgoing thread alone. phnt's ntwmi.h has the layout, as
 * PERFINFO_CCSWAP_BUFFER. */
#pragma once

#include "base/cursor.h"
#include "format/etl/etw_record.h"

enum {
    ETW_BATCH_THREADS = 16,
};

/* It borrows the record's payload. A zeroed batch is empty. */
struct etw_switch_batch {
    struct cursor packets; /* it has failed if the batch is malformed */
    uint64_t ticks;        /* of the last switch that was taken, or else of the first */
    uint32_t tids[ETW_BATCH_THREADS];
    unsigned reason_count;
};

struct etw_compact_switch {
    uint64_t ticks;
    uint32_t previous; /* 0 for the idle thread */
    bool is_waiting;   /* or else it was still ready, or has ended */
    uint8_t reason;    /* for the wait */
};

bool etw_is_switch_batch(const struct etw_record *record);

/* `build` is that of the Windows which wrote it. */
struct etw_switch_batch etw_switch_batch_open(const struct etw_record *record, uint32_t build);

/* False after the last. */
bool etw_switch_batch_next(struct etw_switch_batch *batch, struct etw_compact_switch *change);
