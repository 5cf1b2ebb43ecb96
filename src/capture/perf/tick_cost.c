#include "capture/perf/tick_cost.h"

#include "capture/perf/perf_event.h"
#include "os/linux/descriptor.h"
#include "os/os.h"

#define PERIOD (250 * MICROSECOND)
#define MIN_GAP 200

enum {
    TICKS = 40,
};

static int compare_gaps(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

uint64_t tick_cost_measure(void)
{
    struct perf_event_attr attributes = perf_event_blank();
    perf_event_add_timer(&attributes, PERIOD);
    attributes.exclude_kernel = 1;
    attributes.disabled = 0;
    AUTO_CLOSE int timer = perf_event_open(&attributes, 0, -1);
    AUTO_ARRAY ARRAY(uint64_t) gaps = {0};
    uint64_t last = os_monotonic_time();
    for (uint64_t spun = 0; timer >= 0 && spun < TICKS * PERIOD;) {
        uint64_t gap = os_monotonic_time() - last;
        if (gap >= MIN_GAP)
            array_push(&gaps, gap);
        last += gap;
        spun += MIN(gap, PERIOD);
    }
    /* The longest gaps are the ticks. Their median ignores a few other interruptions. */
    array_sort(&gaps, compare_gaps);
    return gaps.count > TICKS / 2 ? gaps.items[TICKS / 2] : MIN_GAP;
}
