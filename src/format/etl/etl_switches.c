#include "format/etl/etl_switches.h"

#include "format/etl/etw_provider.h"
#include "format/etl/etw_switch_batch.h"
#include "format/seekable_input.h"

enum {
    OPCODE_SWITCH = 36,
    STATE_READY = 1,
    STATE_WAITING = 5,
};

/* The class CSwitch, which is WMI_CONTEXTSWAP in phnt's ntwmi.h. The states are KTHREAD_STATE. */
struct switch_payload {
    uint32_t next;
    uint32_t previous;
    uint32_t priorities;
    uint8_t reason;
    uint8_t mode;
    uint8_t state;
    uint8_t rest[9];
};

struct etl_switches {
    const struct etl_index *index;
    const struct etl_index_entry *next_entry;
    struct etl_buffer buffer;
    struct buffer stored;
    struct buffer expanded;
    struct etw_switch_batch batch;
    uint64_t batch_logged;
    struct etw_compact_switch ahead; /* the next to be given */
    bool has_ahead;
    bool is_after_loss; /* switches may be missing before that one */
    struct switch_payload payload;
};

static bool next_record(struct etl_switches *self, struct etw_record *record)
{
    while (!etl_buffer_next(&self->buffer, record)) {
        const struct etl_index_entry *entry = self->next_entry;
        if (!entry)
            return false;
        self->next_entry = entry->next_of_cpu;
        etl_buffer_open(&self->buffer,
                        seekable_input_read(self->index->stream, entry->offset, entry->stored_size,
                                            &self->stored),
                        self->index->compression, &self->expanded);
    }
    return true;
}

static bool next_batch(struct etl_switches *self)
{
    const struct etl_header *header = &self->index->header;
    struct etw_record record;
    while (next_record(self, &record)) {
        if (!etw_is_switch_batch(&record))
            continue;
        struct etw_switch_batch batch = etw_switch_batch_open(&record, header->build);
        /* The batch that an earlier session left unfinished is logged in this one. */
        if (batch.ticks < header->wall_clock.origin_ticks)
            continue;
        self->is_after_loss |= self->batch.packets.failed || batch.ticks > self->batch_logged;
        self->batch = batch;
        self->batch_logged = record.timestamp;
        return true;
    }
    return false;
}

static bool read_ahead(struct etl_switches *self)
{
    self->is_after_loss = false;
    while (!etw_switch_batch_next(&self->batch, &self->ahead)) {
        if (!next_batch(self))
            return false;
    }
    return true;
}

struct etl_switches *etl_switches_create(const struct etl_index *index,
                                         const struct etl_index_entry *first)
{
    struct etl_switches *self = heap_allocate(1, sizeof(*self));
    *self = (struct etl_switches){index, .next_entry = first};
    self->has_ahead = read_ahead(self);
    return self;
}

void etl_switches_destroy(struct etl_switches *switches)
{
    if (!switches)
        return;
    buffer_deinit(&switches->stored);
    buffer_deinit(&switches->expanded);
    free(switches);
}

bool etl_switches_next(struct etl_switches *switches, struct etw_record *record)
{
    if (!switches->has_ahead)
        return false;
    struct etw_compact_switch change = switches->ahead;
    switches->has_ahead = read_ahead(switches);
    bool knows_next = switches->has_ahead && !switches->is_after_loss;
    switches->payload = (struct switch_payload){
        .next = knows_next ? switches->ahead.previous : ETW_UNKNOWN_THREAD,
        .previous = change.previous,
        .reason = change.reason,
        .state = change.is_waiting ? STATE_WAITING : STATE_READY,
    };
    *record = (struct etw_record){
        .provider = etw_provider_guid(ETW_THREAD),
        .opcode = OPCODE_SWITCH,
        .version = 2,
        .pointer_size = switches->index->header.pointer_size == 4 ? 4 : 8,
        .cpu = switches->buffer.cpu,
        .pid = UINT32_MAX,
        .tid = UINT32_MAX,
        .timestamp = change.ticks,
        .payload = (const uint8_t *)&switches->payload,
        .size = sizeof(switches->payload),
    };
    return true;
}
