#include "runtime/hotspot/counters/jvm_clock.h"

#include "os/os.h"

/* A thread may be preempted between reading the clock and storing what it read. */
#define MAX_STORE_DELAY (100 * MILLISECOND)
#define MAX_ELAPSED ((uint64_t)1 << 61)

enum {
    MAX_SEARCHED_BYTES = 4 << 20,
    MARGIN_BYTES = 64 << 10,
    BLOCK_BYTES = 4096,
};

uint64_t jvm_clock_duration(const struct jvm_clock *clock, uint64_t ticks)
{
    __uint128_t nanoseconds = (__uint128_t)ticks * SECOND / clock->frequency;
    return nanoseconds < MAX_ELAPSED ? (uint64_t)nanoseconds : MAX_ELAPSED;
}

/* The variable is initial_time_count in OpenJDK's src/hotspot/os/posix/os_posix.cpp, and
 * initial_performance_count in os/windows/os_windows.cpp. The linker puts it among those that the
 * tables list. Any other time that the JVM keeps is later, so the least one is it. */
static void search(struct jvm_clock *clock)
{
    const struct layout *layout = &clock->vm->layout;
    uint64_t known[] = {layout->interpreter.value, layout->counters.value, layout->java_heap.value};
    uint64_t from = MIN(MIN(known[0], known[1]), known[2]);
    uint64_t to = MAX(MAX(known[0], known[1]), known[2]);
    if (from < MARGIN_BYTES || to - from > MAX_SEARCHED_BYTES)
        return;
    int64_t least = INT64_MAX;
    uint64_t start = (from - MARGIN_BYTES) / BLOCK_BYTES * BLOCK_BYTES;
    for (uint64_t done = 0; done < to - start + MARGIN_BYTES; done += BLOCK_BYTES) {
        uint64_t words[BLOCK_BYTES / sizeof(uint64_t)];
        if (!live_read(clock->vm->process, start + done, words, sizeof(words)))
            continue;
        for (size_t index = 0; index < COUNT_OF(words); index++) {
            int64_t time = words[index] ? (int64_t)jvm_clock_duration(clock, words[index]) : 0;
            if (time && time >= clock->earliest - (int64_t)MAX_STORE_DELAY && time <= clock->latest)
                least = MIN(least, time);
        }
    }
    if (least != INT64_MAX)
        clock->earliest = clock->latest = least;
}

void jvm_clock_observe(struct jvm_clock *clock, uint64_t elapsed, uint64_t after, uint64_t before)
{
    int64_t earliest = after ? (int64_t)(after - elapsed) : -(int64_t)MAX_ELAPSED;
    int64_t latest = (int64_t)(before - elapsed);
    bool agrees = clock->has_bounds && latest >= clock->earliest &&
                  earliest <= clock->latest + (int64_t)MAX_STORE_DELAY;
    clock->latest = agrees ? MIN(clock->latest, latest) : latest;
    clock->earliest = MIN(agrees ? MAX(clock->earliest, earliest) : earliest, clock->latest);
    clock->has_bounds = true;
    if (after && !clock->has_searched) {
        clock->has_searched = true;
        search(clock);
    }
}
