/* A place in a BPF ring buffer, from which its records are read where they lie. The layout is that
 * of kernel/bpf/ringbuf.c, which maps the data twice in a row, so that no record wraps. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "capture/bpf/records.h"

struct ring_reader {
    const uint8_t *data;
    uint64_t size; /* a power of two */
    const uint64_t *producer;
    uint64_t position;
    uint64_t end; /* the producer's position, when it was last read */
};

struct ring_record {
    const struct record_prefix *prefix; /* NULL if it is still being written, or was discarded */
    uint32_t size;
    bool is_busy;
};

/* False at the end. */
static inline bool ring_reader_peek(struct ring_reader *reader, struct ring_record *record)
{
    if (reader->position >= reader->end)
        reader->end = __atomic_load_n(reader->producer, __ATOMIC_ACQUIRE);
    if (reader->position >= reader->end)
        return false;
    const uint8_t *start = reader->data + (reader->position & (reader->size - 1));
    uint32_t length = __atomic_load_n((const uint32_t *)(const void *)start, __ATOMIC_ACQUIRE);
    record->size = length & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);
    record->is_busy = length & BPF_RINGBUF_BUSY_BIT;
    record->prefix = record->size == length && length >= sizeof(*record->prefix)
                         ? (const void *)(start + BPF_RINGBUF_HDR_SZ)
                         : NULL;
    return true;
}

static inline void ring_reader_skip(struct ring_reader *reader, const struct ring_record *record)
{
    reader->position += (BPF_RINGBUF_HDR_SZ + (uint64_t)record->size + 7) / 8 * 8;
}
