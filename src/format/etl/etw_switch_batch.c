#include "format/etl/etw_switch_batch.h"

#include "format/etl/etw_payload.h"
#include "format/etl/etw_provider.h"

enum {
    OPCODE_SWITCH_BATCH = 37, /* PERFINFO_LOG_TYPE_CONTEXTSWAP_BATCH in phnt's ntwmi.h */
    TYPE_BITS = 2,            /* PERFINFO_CCSWAP_BIT_TYPE */
};

/* The low bits of a packet. The fields that follow are given from the low bits up. */
enum packet_type {
    IDLE_SHORT, /* time 14 */
    IDLE,       /* time 30 */
    LITE,       /* thread 4, priority 3, reason 6, time 17 */
    FULL,       /* time 30, thread 4, reason 6, priority 5, the incoming thread's wait 17 */
};

bool etw_is_switch_batch(const struct etw_record *record)
{
    return record->opcode == OPCODE_SWITCH_BATCH && etw_provider_of(record) == ETW_THREAD;
}

/* One field holds a waiting thread's reason, or any other thread's state plus MaximumWaitReason
 * (wdm.h), which has grown over the years. */
static unsigned count_wait_reasons(uint32_t build)
{
    static const struct {
        uint32_t first_build;
        unsigned count;
    } releases[] = {{26100, 43}, {22000, 42}, {16299, 40}, {9200, 39}, {0, 37}};
    size_t index = 0;
    while (build < releases[index].first_build)
        index++;
    return releases[index].count;
}

struct etw_switch_batch etw_switch_batch_open(const struct etw_record *record, uint32_t build)
{
    struct etw_switch_batch batch = {etw_payload(record),
                                     .reason_count = count_wait_reasons(build)};
    batch.ticks = cursor_u64(&batch.packets);
    for (size_t index = 0; index < ETW_BATCH_THREADS; index++)
        batch.tids[index] = cursor_u32(&batch.packets);
    cursor_bytes(&batch.packets, ETW_BATCH_THREADS); /* their base priorities */
    return batch;
}

static uint32_t bits(uint64_t packet, unsigned first, unsigned count)
{
    return (uint32_t)(packet >> first) & ((1U << count) - 1);
}

bool etw_switch_batch_next(struct etw_switch_batch *batch, struct etw_compact_switch *change)
{
    static const uint8_t sizes[] = {[IDLE_SHORT] = 2, [IDLE] = 4, [LITE] = 4, [FULL] = 8};
    if (!batch->packets.left)
        return false;
    enum packet_type type = bits(*batch->packets.next, 0, TYPE_BITS);
    uint64_t packet = cursor_unsigned(&batch->packets, sizes[type]);
    batch->ticks += type == LITE ? bits(packet, 15, 17) : bits(packet, TYPE_BITS, 30);
    *change = (struct etw_compact_switch){.ticks = batch->ticks};
    if (type == LITE || type == FULL) {
        unsigned reason = bits(packet, type == LITE ? 9 : 36, 6);
        change->previous = batch->tids[bits(packet, type == LITE ? TYPE_BITS : 32, 4)];
        change->is_waiting = reason < batch->reason_count;
        change->reason = change->is_waiting ? (uint8_t)reason : 0;
    }
    return !batch->packets.failed;
}
