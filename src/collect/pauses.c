#include "collect/pauses.h"

void pauses_begin(struct pauses *pauses, uint64_t now)
{
    array_push(&pauses->spans, (struct pause_span){now, UINT64_MAX, pauses_before(pauses, now)});
}

uint64_t pauses_end(struct pauses *pauses, uint64_t now)
{
    struct pause_span *last = &pauses->spans.items[pauses->spans.count - 1];
    last->to = now;
    return now - last->from;
}

/* The last to begin by then, or NULL. Nearly every question is about the recent past. */
static const struct pause_span *latest_by(const struct pauses *pauses, uint64_t time)
{
    size_t count = pauses->spans.count;
    while (count && pauses->spans.items[count - 1].from > time)
        count--;
    return count ? &pauses->spans.items[count - 1] : NULL;
}

bool pauses_cover(const struct pauses *pauses, uint64_t time)
{
    const struct pause_span *span = latest_by(pauses, time);
    return span && time < span->to;
}

uint64_t pauses_before(const struct pauses *pauses, uint64_t time)
{
    const struct pause_span *span = latest_by(pauses, time);
    return span ? span->earlier + MIN(time, span->to) - span->from : 0;
}

uint64_t pauses_scale(const struct pauses *pauses, uint64_t amount, uint64_t since, uint64_t length)
{
    length = MIN(length, UINT64_MAX - since);
    uint64_t paused = pauses_before(pauses, since + length) - pauses_before(pauses, since);
    return paused ? (uint64_t)((__uint128_t)amount * (length - paused) / length) : amount;
}

void pauses_deinit(struct pauses *pauses)
{
    array_deinit(&pauses->spans);
}
