#include "runtime/hotspot/counters/gc_pauses.h"

#include "os/os.h"
#include "runtime/gc_report.h"
#include "runtime/hotspot/counters/perf_data.h"

/* A pause whose start is less certain than this is reported as a sum. */
#define MAX_CLOCK_ERROR MILLISECOND
/* Pauses of at least this length, and at most that far apart, are polled for more often. */
#define MIN_URGENT_PAUSE (200 * MICROSECOND)
#define MAX_URGENT_SPACING (60 * MILLISECOND)
#define URGENT_TIME SECOND

enum {
    MAX_TRIES = 1000, /* to find the counters, at one for each poll */
};

struct collector_type {
    const char *flag;
    const char *name;
    unsigned flags;
    const char *kinds[JVM_COLLECTORS]; /* of the pauses that each collector counts */
    /* Its collector counts concurrent work as well, so the safepoints during that are its pauses. See
     * OpenJDK's src/hotspot/share/gc/shenandoah/shenandoahMonitoringSupport.cpp. */
    bool goes_by_safepoints;
};

/* clang-format off */
static const struct collector_type types[] = {
    {"UseG1GC", "G1", 0, {"young", "full", "remark or cleanup"}, false},
    {"UseParallelGC", "Parallel", 0, {"young", "full"}, false},
    {"UseConcMarkSweepGC", "CMS", 0, {"young", "old", "initial mark or remark"}, false},
    {"UseZGC", "ZGC", GC_IS_CONCURRENT, {"minor cycle", NULL, "major cycle"}, false},
    {"UseShenandoahGC", "Shenandoah", GC_IS_CONCURRENT, {NULL}, true},
    {"UseEpsilonGC", "Epsilon", 0, {NULL}, false},
    /* JDK 8 chooses it without setting the flag. */
    {"UseSerialGC", "Serial", 0, {"young", "full"}, false},
};
/* clang-format on */

static const struct collector_type *find_type(const struct vm *vm)
{
    const char *names[COUNT_OF(types)];
    bool is_on[COUNT_OF(types)];
    for (size_t index = 0; index < COUNT_OF(types); index++)
        names[index] = types[index].flag;
    vm_read_flags(vm, names, COUNT_OF(types), is_on);
    size_t chosen = 0;
    while (chosen + 1 < COUNT_OF(types) && !is_on[chosen])
        chosen++;
    return &types[chosen];
}

/* The names are in OpenJDK's src/hotspot/share/gc/shared/collectorCounters.cpp. */
static uint64_t find_counter(const struct perf_data *data, size_t collector, const char *name)
{
    AUTO_FREE char *whole = heap_format("sun.gc.collector.%zu.%s", collector, name);
    return perf_data_find(data, whole);
}

static bool read_number(const struct gc_pauses *self, uint64_t address, uint64_t *value)
{
    *value = 0;
    return !address || live_read(self->vm->process, address, value, sizeof(*value));
}

/* The JVM writes these in the order of `begun`, `entry`, `exit` and `total`. A read that is framed
 * by two equal ones of the first and the last has all of them from one moment. */
static bool read_counters(const struct gc_pauses *self, const struct jvm_collector *collector,
                          struct pause_counters *now)
{
    const struct pause_counters *at = &collector->at;
    uint64_t begun, total;
    if (!read_number(self, at->total, &total) || !read_number(self, at->begun, &begun) ||
        !read_number(self, at->entry, &now->entry) || !read_number(self, at->exit, &now->exit) ||
        !read_number(self, at->begun, &now->begun) || !read_number(self, at->total, &now->total) ||
        begun != now->begun || total != now->total)
        return false;
    now->total = jvm_clock_duration(&self->clock, now->total);
    now->entry = jvm_clock_duration(&self->clock, now->entry);
    now->exit = jvm_clock_duration(&self->clock, now->exit);
    return true;
}

static bool is_in_pause(const struct pause_counters *counters)
{
    return counters->entry > counters->exit;
}

static uint64_t ended_count(const struct pause_counters *counters)
{
    return counters->begun - (counters->begun && is_in_pause(counters));
}

static void begin_counting(struct gc_pauses *self, struct jvm_collector *collector, bool is_new)
{
    /* The counters can change during one read, but hardly during each of several. */
    for (int tries = 0; !is_new && tries < 8; tries++) {
        if (read_counters(self, collector, &collector->reported))
            break;
    }
    collector->polled_at = collector->seen_at = self->polled_at;
    collector->seen_entry = collector->reported.entry;
}

/* Does nothing until the JVM has made all of its counters. `is_new`: it had not at the first try. */
static void find_counters(struct gc_pauses *self, bool is_new)
{
    CLEANUP(perf_data_deinit) struct perf_data data;
    perf_data_read(&data, self->vm);
    uint64_t started_at =
        live_peek(self->vm->process, perf_data_find(&data, "sun.rt.vmInitDoneTime"), sizeof(uint64_t));
    if (data.start && !started_at && self->tries++ < MAX_TRIES)
        return;
    self->type = find_type(self->vm);
    self->clock = (struct jvm_clock){self->vm,
                                     live_peek(self->vm->process,
                                               perf_data_find(&data, "sun.os.hrt.frequency"),
                                               sizeof(uint64_t)),
                                     .has_bounds = false};
    if (!self->clock.frequency) {
        self->obstacle = "it runs with -XX:-UsePerfData";
        return;
    }
    self->cause = perf_data_find(&data, "sun.gc.cause");
    self->last_cause = perf_data_find(&data, "sun.gc.lastCause");
    for (size_t index = 0; index < JVM_COLLECTORS; index++) {
        self->collectors[index].at = (struct pause_counters){
            find_counter(&data, index, "invocations"), find_counter(&data, index, "time"),
            find_counter(&data, index, "lastEntryTime"),
            find_counter(&data, index, "lastExitTime")};
        begin_counting(self, &self->collectors[index], is_new);
    }
    if (!self->type->goes_by_safepoints)
        return;
    self->safepoints.at = (struct pause_counters){perf_data_find(&data, "sun.rt.safepoints"),
                                                  perf_data_find(&data, "sun.rt.safepointTime"), 0, 0};
    begin_counting(self, &self->safepoints, is_new);
}

void gc_pauses_init(struct gc_pauses *pauses, const struct runtime_host *host, const struct vm *vm)
{
    *pauses = (struct gc_pauses){host, vm, .polled_at = live_now(vm->process)};
    find_counters(pauses, false);
}

/* False unless it is a text that the JVM could have written. */
static bool read_cause(const struct gc_pauses *self, uint64_t address, char *text)
{
    if (!address || !live_read(self->vm->process, address, text, JVM_CAUSE_BYTES))
        return false;
    size_t length = strnlen(text, JVM_CAUSE_BYTES);
    for (size_t index = 0; index < length; index++) {
        if (text[index] < ' ' || text[index] > '~')
            return false;
    }
    return length && length < JVM_CAUSE_BYTES && strcmp(text, "No GC") != 0;
}

/* For pauses between two times on the JVM's clock. They ended after the collector's last poll. */
static void report(struct gc_pauses *self, uint64_t from, uint64_t to, struct gc_event pause)
{
    uint64_t now = live_now(self->vm->process);
    bool is_exact = self->clock.latest - self->clock.earliest <= (int64_t)MAX_CLOCK_ERROR;
    uint64_t end = MIN(to + (uint64_t)self->clock.latest, now);
    uint64_t span = to - MIN(from, to) +
                    (is_exact ? 0 : (uint64_t)(self->clock.latest - self->clock.earliest));
    pause.weight = MAX(MIN(pause.weight, span), 1);
    pause.since = end - MIN(end, MAX(span, pause.weight));
    pause.flags |= is_exact && pause.count <= 1 && span <= pause.weight ? 0 : GC_IS_SUM;
    gc_report_pause(self->host, end, pause);
}

static uint32_t count_of(uint64_t pauses)
{
    return (uint32_t)MIN(MAX(pauses, 1), UINT32_MAX);
}

static void note_spacing(struct gc_pauses *self, uint64_t count, uint64_t total, uint64_t span)
{
    if (total / count >= MIN_URGENT_PAUSE && span / count <= MAX_URGENT_SPACING)
        self->urgent_until = self->polled_at + URGENT_TIME;
}

/* `cause` is that of the last pause, or NULL. */
static void report_new(struct gc_pauses *self, const struct jvm_collector *collector,
                       const struct pause_counters *now, const char *cause)
{
    const struct pause_counters *old = &collector->reported;
    const char *kind = self->type->kinds[collector - self->collectors];
    uint64_t count = count_of(ended_count(now) - MIN(ended_count(now), ended_count(old)));
    uint64_t total = now->total - old->total;
    note_spacing(self, count, total, now->exit - old->exit);
    uint64_t last = count == 1 ? total : is_in_pause(now) ? 0 : now->exit - now->entry;
    if (count > 1) {
        uint64_t rest = total - last;
        uint64_t last_poll = collector->polled_at - (uint64_t)self->clock.latest;
        uint64_t to = now->exit - last;
        uint64_t from = is_in_pause(old) ? old->entry : MAX(old->exit, MIN(last_poll, to - rest));
        count -= last != 0;
        report(self, from, count == 1 && is_in_pause(old) ? from + rest : to,
               (struct gc_event){.weight = rest, count_of(count), .label = kind});
    }
    AUTO_FREE char *label = kind && cause ? heap_format("%s (%s)", kind, cause) : NULL;
    if (last)
        report(self, now->exit - last, now->exit,
               (struct gc_event){.weight = last, .label = label ?: kind});
}

/* The JVM adds a pause's time just after it stores its end. */
static bool has_new_pauses(const struct pause_counters *old, const struct pause_counters *now)
{
    uint64_t last = is_in_pause(now) ? 0 : now->exit - now->entry;
    return now->exit > old->exit && now->total > old->total && now->total - old->total >= last &&
           now->total - old->total <= now->exit;
}

static void observe_clock(struct gc_pauses *self, struct jvm_collector *collector,
                          const struct pause_counters *now)
{
    uint64_t time = live_now(self->vm->process);
    if (now->entry != collector->seen_entry) {
        jvm_clock_observe(&self->clock, now->entry, collector->polled_at, time);
        collector->seen_entry = now->entry;
        collector->seen_at = time;
    }
    if (now->exit != collector->reported.exit)
        jvm_clock_observe(&self->clock, now->exit, collector->polled_at, time);
}

/* One cheap read tells that nothing has happened. */
static bool poll_collector(struct gc_pauses *self, struct jvm_collector *collector,
                           struct pause_counters *now)
{
    uint64_t begun;
    *now = collector->reported;
    if (!collector->at.begun || !read_number(self, collector->at.begun, &begun))
        return false;
    return (begun == now->begun && !is_in_pause(now)) || read_counters(self, collector, now);
}

static void poll_collectors(struct gc_pauses *self)
{
    struct pause_counters now[JVM_COLLECTORS];
    bool is_read[JVM_COLLECTORS];
    size_t latest = 0;
    for (size_t index = 0; index < JVM_COLLECTORS; index++) {
        is_read[index] = poll_collector(self, &self->collectors[index], &now[index]);
        if (is_read[index])
            observe_clock(self, &self->collectors[index], &now[index]);
        latest = is_read[index] && now[index].entry > now[latest].entry ? index : latest;
    }
    for (size_t index = 0; index < JVM_COLLECTORS; index++) {
        struct jvm_collector *collector = &self->collectors[index];
        if (!is_read[index])
            continue;
        if (has_new_pauses(&collector->reported, &now[index])) {
            char cause[JVM_CAUSE_BYTES];
            /* The JVM keeps one cause, and sets none for the pauses of a concurrent cycle. */
            bool has_cause = index == latest && index < 2 && !is_in_pause(&now[index]) &&
                             !(self->type->flags & GC_IS_CONCURRENT) &&
                             read_cause(self, self->last_cause, cause);
            report_new(self, collector, &now[index], has_cause ? cause : NULL);
        } else if (now[index].exit > collector->reported.exit &&
                   now[index].total == collector->reported.total) {
            continue;
        }
        collector->reported = now[index];
        collector->polled_at = self->polled_at;
    }
}

/* The JVM counts a safepoint as it begins, and adds its time as it ends. */
static void poll_safepoints(struct gc_pauses *self)
{
    struct jvm_collector *safepoints = &self->safepoints;
    struct jvm_collector *cycles = &self->collectors[1];
    struct pause_counters now, cycle;
    if (!read_counters(self, safepoints, &now) || !read_counters(self, cycles, &cycle))
        return;
    const struct pause_counters *old = &safepoints->reported;
    uint64_t heap = vm_get_static(self->vm, self->vm->layout.java_heap);
    bool is_stopped = vm_get(self->vm, heap, self->vm->layout.is_in_pause);
    if (now.total == old->total && (now.begun != old->begun || is_stopped))
        return;
    now.begun -= is_stopped && now.begun > old->begun + 1;
    if (now.total > old->total && now.begun <= old->begun)
        return;
    bool is_collecting = cycle.begun != cycles->reported.begun || cycle.exit != cycles->reported.exit;
    uint64_t end = live_now(self->vm->process);
    if (is_collecting && now.total > old->total) {
        uint64_t count = count_of(now.begun - old->begun);
        uint64_t total = MIN(now.total - old->total, end);
        note_spacing(self, count, total, end - safepoints->seen_at);
        gc_report_pause(self->host, end,
                             (struct gc_event){MIN(safepoints->polled_at, end - total), total,
                                               count_of(count), GC_IS_SUM, NULL});
        safepoints->seen_at = end;
    }
    safepoints->reported = now;
    safepoints->polled_at = self->polled_at;
    /* While a pause lasts, its cycle's counters stand still. */
    if (!is_stopped)
        cycles->reported = cycle;
}

void gc_pauses_poll(struct gc_pauses *pauses)
{
    if (!pauses->type)
        find_counters(pauses, true);
    pauses->polled_at = live_now(pauses->vm->process);
    if (pauses->type && !pauses->has_sent_mark) {
        pauses->has_sent_mark = true;
        gc_report_collector(pauses->host, pauses->obstacle ?: pauses->type->name,
                                 pauses->type->flags | (pauses->obstacle ? GC_IS_UNREADABLE : 0));
    }
    if (!pauses->type || pauses->obstacle)
        return;
    if (pauses->type->goes_by_safepoints)
        poll_safepoints(pauses);
    else
        poll_collectors(pauses);
}

void gc_pauses_finish(struct gc_pauses *pauses)
{
    gc_pauses_poll(pauses);
    if (!pauses->type || pauses->obstacle || pauses->type->goes_by_safepoints)
        return;
    for (size_t index = 0; index < JVM_COLLECTORS; index++) {
        const struct jvm_collector *collector = &pauses->collectors[index];
        if (!is_in_pause(&collector->reported))
            continue;
        /* It is known to have lasted from the first poll that saw it to the last. */
        uint64_t since = collector->seen_at;
        if (pauses->clock.has_bounds)
            since = MIN(since, collector->reported.entry + (uint64_t)pauses->clock.latest);
        if (since < collector->polled_at)
            gc_report_pause(pauses->host, collector->polled_at,
                                 (struct gc_event){since, collector->polled_at - since,
                                                   .flags = GC_IS_UNFINISHED,
                                                   .label = pauses->type->kinds[index]});
        return;
    }
}
