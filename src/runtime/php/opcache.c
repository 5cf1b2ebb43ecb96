#include "runtime/php/opcache.h"

#include "base/map.h"

/* The words of zend_smm_shared_globals, with which the memory starts, and of zend_shared_segment as
 * it is from PHP 8.0. See ext/opcache/zend_shared_alloc.h, which PHP does not install. */
enum {
    HEADER_SEGMENTS = 0,
    HEADER_SEGMENT_COUNT = 1,
    HEADER_ACCELERATOR = 7,
    HEADER_WORDS_WITHOUT_JIT = 8,
    HEADER_WORDS = 10,

    SEGMENT_SIZE = 0,
    SEGMENT_END = 1,
    SEGMENT_START = 3,
};

/* zend_accel_shared_globals, in ext/opcache/ZendAccelerator.h. The counts of restarts follow three
 * others. Then come a zend_accel_hash and map_ptr_last, which change all the time. One of the next
 * two words is start_time, depending on the version, and the other changes only with a restart. */
enum {
    WORDS_BEFORE_RESTARTS = 3,
    KINDS_OF_RESTART = 3,
    START_WORDS = 2,
};

static size_t bytes_skipped(uint8_t word_size)
{
    return word_size == 4 ? 24 : 40;
}

static uint64_t word_at(struct live_process *process, uint64_t address, uint64_t index)
{
    return live_peek_word(process, address + index * process->word_size);
}

/* The JIT takes the end of the last segment. The header's own words for that are uninitialised if
 * there is no JIT. */
static void find_jit(struct live_process *process, uint64_t segments, struct opcache *opcache)
{
    uint32_t count = (uint32_t)word_at(process, opcache->start, HEADER_SEGMENT_COUNT);
    uint64_t last = word_at(process, segments, count - 1);
    uint64_t start = word_at(process, last, SEGMENT_START);
    uint64_t end = word_at(process, last, SEGMENT_END);
    uint64_t size = word_at(process, last, SEGMENT_SIZE);
    if (!start || !end || end >= size)
        return;
    opcache->jit_start = start + end;
    opcache->jit_end = start + size;
    if (start == opcache->start)
        opcache->end = MIN(opcache->end, opcache->jit_start);
}

struct opcache opcache_at(struct live_process *process, uint64_t start, uint64_t end)
{
    uint64_t word_size = process->word_size;
    /* The list of segments is the second thing that it allocates. */
    uint64_t segments = word_at(process, start, HEADER_SEGMENTS);
    bool may_have_jit = segments == start + HEADER_WORDS * word_size;
    if (!may_have_jit && segments != start + HEADER_WORDS_WITHOUT_JIT * word_size)
        return (struct opcache){0};
    uint64_t accelerator = word_at(process, start, HEADER_ACCELERATOR);
    if (accelerator <= start || accelerator >= end)
        return (struct opcache){0};
    struct opcache opcache = {
        .start = start,
        .end = end,
        .stamp_address = accelerator + WORDS_BEFORE_RESTARTS * word_size,
        .stamp_size =
            (KINDS_OF_RESTART + START_WORDS) * word_size + bytes_skipped(process->word_size),
    };
    if (may_have_jit)
        find_jit(process, segments, &opcache);
    return opcache;
}

uint64_t opcache_stamp(struct cursor bytes, uint8_t word_size)
{
    uint64_t stamp = 0;
    for (size_t kind = 0; kind < KINDS_OF_RESTART; kind++)
        stamp += cursor_unsigned(&bytes, word_size);
    cursor_bytes(&bytes, bytes_skipped(word_size));
    for (size_t index = 0; index < START_WORDS; index++)
        stamp = map_mix(stamp) ^ cursor_unsigned(&bytes, word_size);
    return bytes.failed ? 0 : stamp ?: 1;
}

uint64_t opcache_read_stamp(const struct opcache *opcache, struct live_process *process)
{
    uint8_t bytes[OPCACHE_MAX_STAMP_SIZE];
    if (!live_read(process, opcache->stamp_address, bytes, opcache->stamp_size))
        return 0;
    return opcache_stamp(cursor_over(bytes, opcache->stamp_size), process->word_size);
}
