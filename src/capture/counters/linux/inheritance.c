#include "capture/counters/linux/inheritance.h"

#include "os/memory.h"
#include "os/os.h"

#define EVENT_COST 2500 /* nanoseconds to copy one and free it, as bench/hardware.py measures */
#define MAX_BURST_COST (80 * MILLISECOND)

enum {
    BUDGET_PARTS = 20, /* the starts may take one part in this many of a CPU */
    EVENT_BYTES = 1536,
    MAX_EVENTS = 256 << 10,
};

bool inheritance_allows(struct inheritance *self, size_t event_count, uint64_t time)
{
    self->spent_until = MAX(self->spent_until, time) + event_count * EVENT_COST * BUDGET_PARTS;
    return self->spent_until - time <= MAX_BURST_COST * BUDGET_PARTS;
}

size_t inheritance_max_events(void)
{
    return memory_fit_buffer((uint64_t)MAX_EVENTS * EVENT_BYTES) / EVENT_BYTES;
}
