#include "runtime/hotspot/counters/safepoints.h"

#include "os/os.h"
#include "runtime/gc_report.h"

/* G1 delays a cleanup after its remark by no more than its goal for a pause. */
#define MAX_CLEANUP_DELAY (200 * MILLISECOND)

static uint64_t heap_field(const struct safepoints *self, struct vm_field field)
{
    const struct vm *vm = self->clock->vm;
    return vm_get(vm, vm_get_static(vm, vm->layout.java_heap), field);
}

static uint64_t activity_of(const struct pause_counters *collectors)
{
    return collectors->begun + collectors->exit;
}

/* JDK 8 counts the time to reach a safepoint as part of it. */
static uint64_t read_uncounted(const struct safepoints *self, uint64_t total,
                               const struct pause_counters *collectors)
{
    uint64_t ticks = live_peek(self->host->process, self->sync_time_at, sizeof(ticks));
    return total - MIN(total, jvm_clock_duration(self->clock, ticks) + collectors->total);
}

/* ConcurrentMark::cleanup, in JDK 8's src/share/vm/gc_implementation/g1/concurrentMark.cpp, counts
 * as a collection of the heap, and of no collector. */
static uint64_t read_cleanups(const struct safepoints *self,
                              const struct pause_counters *collectors)
{
    uint64_t collections = heap_field(self, self->clock->vm->layout.collections);
    return collections - MIN(collections, collectors->begun);
}

void safepoints_init(struct safepoints *safepoints, const struct runtime_host *host,
                     const struct jvm_clock *clock, const struct perf_data *data,
                     const struct pause_counters *collectors)
{
    /* The names are in OpenJDK's src/hotspot/share/services/runtimeService.cpp. */
    *safepoints =
        (struct safepoints){host,
                            clock,
                            .at = {.begun = perf_data_find(data, "sun.rt.safepoints"),
                                   .total = perf_data_find(data, "sun.rt.safepointTime")},
                            .sync_time_at = perf_data_find(data, "sun.rt.safepointSyncTime"),
                            .polled_at = live_now(host->process),
                            .activity = activity_of(collectors)};
    safepoints->reported = pause_counters_read_first(clock, &safepoints->at);
    safepoints->uncounted = read_uncounted(safepoints, safepoints->reported.total, collectors);
    safepoints->cleanups = read_cleanups(safepoints, collectors);
    safepoints->recent[0].since = safepoints->recent[1].since = safepoints->polled_at;
}

static void report(const struct safepoints *self, uint64_t since, uint64_t total, uint64_t count,
                   const char *label)
{
    uint64_t end = live_now(self->host->process);
    total = MAX(MIN(total, end), 1);
    gc_report_pause(
        self->host, end,
        (struct gc_event){MIN(since, end - total), total, pause_count_of(count), GC_IS_SUM, label});
}

/* The JVM counts a safepoint as it begins, and adds its time as it ends. */
void safepoints_poll_all(struct safepoints *safepoints, const struct pause_counters *collectors)
{
    uint64_t began = live_now(safepoints->host->process);
    const struct pause_counters *old = &safepoints->reported;
    struct pause_counters now;
    if (!pause_counters_read(safepoints->clock, &safepoints->at, &now))
        return;
    safepoints->is_in_progress = now.total == old->total && now.begun != old->begun;
    if (now.total == old->total) {
        safepoints->polled_at = now.begun == old->begun ? began : safepoints->polled_at;
        return;
    }
    bool is_stopped = heap_field(safepoints, safepoints->clock->vm->layout.is_in_pause);
    now.begun -= is_stopped && now.begun > old->begun + 1;
    safepoints->is_in_progress = is_stopped;
    if (now.begun == old->begun)
        return;
    if (activity_of(collectors) != safepoints->activity && now.total > old->total)
        report(safepoints, safepoints->polled_at, now.total - old->total, now.begun - old->begun,
               NULL);
    safepoints->reported = now;
    safepoints->polled_at = began;
    safepoints->activity = is_stopped ? safepoints->activity : activity_of(collectors);
}

void safepoints_poll_remarks(struct safepoints *safepoints, const struct pause_counters *collectors)
{
    uint64_t began = live_now(safepoints->host->process);
    uint64_t cleanups = read_cleanups(safepoints, collectors);
    struct pause_counters now;
    if (heap_field(safepoints, safepoints->clock->vm->layout.is_in_pause) ||
        !pause_counters_read(safepoints->clock, &safepoints->at, &now))
        return;
    struct uncounted_time *recent = safepoints->recent;
    uint64_t uncounted =
        MAX(read_uncounted(safepoints, now.total, collectors), safepoints->uncounted);
    recent[1].total += uncounted - safepoints->uncounted;
    safepoints->uncounted = uncounted;
    bool has_cleaned = cleanups > safepoints->cleanups;
    if (has_cleaned) {
        report(safepoints, recent[0].since, recent[0].total + recent[1].total,
               2 * (cleanups - safepoints->cleanups), "remark and cleanup");
        safepoints->cleanups = cleanups;
        recent[0] = recent[1] = (struct uncounted_time){began, 0};
    } else if (began - recent[1].since > MAX_CLEANUP_DELAY) {
        recent[0] = recent[1];
        recent[1] = (struct uncounted_time){began, 0};
    }
}
