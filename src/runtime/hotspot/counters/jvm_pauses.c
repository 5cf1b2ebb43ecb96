#include "runtime/hotspot/counters/jvm_pauses.h"

#include "os/os.h"
#include "runtime/gc_report.h"

/* A pause whose start is less certain than this is reported as a sum. */
#define MAX_CLOCK_ERROR MILLISECOND
/* Pauses of at least this length, and at most that far apart, are polled for more often. */
#define MIN_URGENT_PAUSE (200 * MICROSECOND)
#define MAX_URGENT_SPACING (60 * MILLISECOND)
#define URGENT_TIME SECOND
#define MAX_YOUNG_ATTEMPT MILLISECOND

enum {
    MAX_TRIES = 1000, /* to find the counters, at one for each poll */
    LAST_JDK_WITH_YOUNG_ATTEMPTS = 12,
};

struct collector_type {
    const char *flag;
    const char *name;
    unsigned flags;
    const char *kinds[JVM_COLLECTORS]; /* of the pauses that each collector counts */
    bool attempts_young; /* until JDK 12, a full collection begins as a young one that gives up */
};

/* clang-format off */
static const struct collector_type types[] = {
    {"UseG1GC", "G1", 0, {"young", "full", "remark or cleanup"}, false},
    {"UseParallelGC", "Parallel", 0, {"young", "full"}, false},
    {"UseConcMarkSweepGC", "CMS", 0, {"young", "old", "initial mark or remark"}, true},
    {"UseZGC", "ZGC", GC_IS_CONCURRENT, {NULL}, false},
    {"UseShenandoahGC", "Shenandoah", GC_IS_CONCURRENT, {NULL}, false},
    {"UseEpsilonGC", "Epsilon", 0, {NULL}, false},
    /* JDK 8 chooses it without setting the flag. */
    {"UseSerialGC", "Serial", 0, {"young", "full"}, true},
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

/* Shenandoah's counters include its concurrent work, and ZGC's leave out a part of each pause. */
static bool goes_by_safepoints(const struct jvm_pauses *self)
{
    return self->type->flags & GC_IS_CONCURRENT;
}

static bool hides_remarks(const struct jvm_pauses *self)
{
    return self->type == &types[0] && !self->collectors[2].at.begun;
}

static struct pause_counters sum_collectors(const struct jvm_pauses *self)
{
    struct pause_counters sum = {0};
    for (const struct jvm_collector *at = self->collectors; at < self->collectors + JVM_COLLECTORS;
         at++) {
        sum.begun += at->latest.begun;
        sum.total += at->latest.total;
        sum.exit += at->latest.exit;
    }
    return sum;
}

static uint64_t ended_count(const struct pause_counters *counters)
{
    return counters->begun - (counters->begun && pause_counters_are_in_pause(counters));
}

static void begin_counting(struct jvm_pauses *self, struct jvm_collector *collector, bool is_new)
{
    if (!is_new)
        collector->reported = pause_counters_read_first(&self->clock, &collector->at);
    collector->latest = collector->reported;
    collector->polled_at = collector->seen_at = self->polled_at;
    collector->seen_entry = collector->reported.entry;
}

/* Does nothing until the JVM has made all of its counters. `is_new`: it had not at the first try.
 */
static void find_counters(struct jvm_pauses *self, bool is_new)
{
    CLEANUP(perf_data_deinit) struct perf_data data;
    perf_data_read(&data, self->vm);
    uint64_t started_at = live_peek(
        self->vm->process, perf_data_find(&data, "sun.rt.vmInitDoneTime"), sizeof(uint64_t));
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
    struct pause_counters sum = sum_collectors(self);
    safepoints_init(&self->safepoints, self->host, &self->clock, &data, &sum);
}

void jvm_pauses_init(struct jvm_pauses *pauses, const struct runtime_host *host,
                     const struct vm *vm)
{
    *pauses = (struct jvm_pauses){host, vm, .polled_at = live_now(vm->process)};
    find_counters(pauses, false);
}

/* False unless it is a text that the JVM could have written. */
static bool read_cause(const struct jvm_pauses *self, uint64_t address, char *text)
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
static void report(struct jvm_pauses *self, uint64_t from, uint64_t to, struct gc_event pause)
{
    uint64_t now = live_now(self->vm->process);
    bool is_exact = self->clock.latest - self->clock.earliest <= (int64_t)MAX_CLOCK_ERROR;
    uint64_t end = MIN(to + (uint64_t)self->clock.latest, now);
    uint64_t span =
        to - MIN(from, to) + (is_exact ? 0 : (uint64_t)(self->clock.latest - self->clock.earliest));
    pause.weight = MAX(MIN(pause.weight, span), 1);
    pause.since = end - MIN(end, MAX(span, pause.weight));
    pause.flags |= is_exact && pause.count <= 1 && span <= pause.weight ? 0 : GC_IS_SUM;
    gc_report_pause(self->host, end, pause);
}

static void note_spacing(struct jvm_pauses *self, uint64_t count, uint64_t total, uint64_t span)
{
    if (!self->host->is_frugal && total / count >= MIN_URGENT_PAUSE &&
        (count > 1 || span <= MAX_URGENT_SPACING))
        self->urgent_until = self->polled_at + URGENT_TIME;
}

static bool is_young_attempt(const struct jvm_pauses *self, const struct jvm_collector *collector,
                             uint64_t length)
{
    return self->type->attempts_young && self->vm->version <= LAST_JDK_WITH_YOUNG_ATTEMPTS &&
           collector == self->collectors && length < MAX_YOUNG_ATTEMPT &&
           self->collectors[1].latest.entry - collector->latest.exit < MAX_YOUNG_ATTEMPT;
}

/* `cause` is that of the last pause, or NULL. */
static void report_new(struct jvm_pauses *self, const struct jvm_collector *collector,
                       const struct pause_counters *now, const char *cause)
{
    const struct pause_counters *old = &collector->reported;
    const char *kind = self->type->kinds[collector - self->collectors];
    uint64_t count = pause_count_of(ended_count(now) - MIN(ended_count(now), ended_count(old)));
    uint64_t total = now->total - old->total;
    note_spacing(self, count, total, now->exit - old->exit);
    uint64_t last = count == 1                         ? total
                    : pause_counters_are_in_pause(now) ? 0
                                                       : now->exit - now->entry;
    if (count > 1) {
        uint64_t rest = total - last;
        uint64_t last_poll = collector->polled_at - (uint64_t)self->clock.latest;
        uint64_t to = now->exit - last;
        uint64_t from = pause_counters_are_in_pause(old)
                            ? old->entry
                            : MAX(old->exit, MIN(last_poll, to - rest));
        count -= last != 0;
        report(self, from, count == 1 && pause_counters_are_in_pause(old) ? from + rest : to,
               (struct gc_event){.weight = rest, pause_count_of(count), .label = kind});
    }
    AUTO_FREE char *label = kind && cause ? heap_format("%s (%s)", kind, cause) : NULL;
    if (last && !is_young_attempt(self, collector, last))
        report(self, now->exit - last, now->exit,
               (struct gc_event){.weight = last, .label = label ?: kind});
}

/* The JVM adds a pause's time just after it stores its end. */
static bool has_new_pauses(const struct pause_counters *old, const struct pause_counters *now)
{
    uint64_t last = pause_counters_are_in_pause(now) ? 0 : now->exit - now->entry;
    return now->exit > old->exit && now->total > old->total && now->total - old->total >= last &&
           now->total - old->total <= now->exit;
}

static void observe_clock(struct jvm_pauses *self, struct jvm_collector *collector,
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

/* One read tells that nothing has happened. */
static bool read_collector(struct jvm_pauses *self, struct jvm_collector *collector)
{
    uint64_t begun;
    if (!collector->at.begun ||
        !live_read(self->vm->process, collector->at.begun, &begun, sizeof(begun)))
        return false;
    const struct pause_counters *known =
        goes_by_safepoints(self) ? &collector->latest : &collector->reported;
    return (begun == known->begun && !pause_counters_are_in_pause(known)) ||
           pause_counters_read(&self->clock, &collector->at, &collector->latest);
}

/* The JVM keeps the cause of its last collection, and none for the pauses of a concurrent cycle. */
static bool is_last_collection(const struct jvm_pauses *self, size_t index)
{
    return index < 2 && !pause_counters_are_in_pause(&self->collectors[index].latest) &&
           self->collectors[index].latest.entry > self->collectors[!index].latest.entry;
}

static void report_collector(struct jvm_pauses *self, size_t index)
{
    struct jvm_collector *collector = &self->collectors[index];
    const struct pause_counters *now = &collector->latest;
    observe_clock(self, collector, now);
    if (has_new_pauses(&collector->reported, now)) {
        bool was_seen = *collector->cause && ended_count(now) == collector->reported.begun;
        bool has_cause = was_seen || (is_last_collection(self, index) &&
                                      read_cause(self, self->last_cause, collector->cause));
        report_new(self, collector, now, has_cause ? collector->cause : NULL);
    } else if (now->exit > collector->reported.exit && now->total == collector->reported.total) {
        return;
    }
    if (index >= 2 || !pause_counters_are_in_pause(now) ||
        !read_cause(self, self->cause, collector->cause))
        *collector->cause = 0;
    collector->reported = *now;
    collector->polled_at = self->polled_at;
}

static void poll_collectors(struct jvm_pauses *self)
{
    bool is_read[JVM_COLLECTORS];
    for (size_t index = 0; index < JVM_COLLECTORS; index++)
        is_read[index] = read_collector(self, &self->collectors[index]);
    struct pause_counters sum = sum_collectors(self);
    if (goes_by_safepoints(self)) {
        safepoints_poll_all(&self->safepoints, &sum);
        /* A poll soon after a long pause keeps that apart from the next ones. */
        if (self->safepoints.is_in_progress)
            self->urgent_until = self->polled_at + MAX_URGENT_SPACING;
        return;
    }
    if (hides_remarks(self) && is_read[0] && is_read[1])
        safepoints_poll_remarks(&self->safepoints, &sum);
    for (size_t index = 0; index < JVM_COLLECTORS; index++) {
        if (is_read[index])
            report_collector(self, index);
    }
}

void jvm_pauses_poll(struct jvm_pauses *pauses)
{
    if (!pauses->type)
        find_counters(pauses, true);
    pauses->polled_at = live_now(pauses->vm->process);
    if (pauses->type && !pauses->has_sent_mark) {
        pauses->has_sent_mark = true;
        gc_report_collector(pauses->host, pauses->obstacle ?: pauses->type->name,
                            pauses->type->flags | (pauses->obstacle ? GC_IS_UNREADABLE : 0));
    }
    if (pauses->type && !pauses->obstacle)
        poll_collectors(pauses);
}

void jvm_pauses_finish(struct jvm_pauses *pauses)
{
    jvm_pauses_poll(pauses);
    if (!pauses->type || pauses->obstacle || goes_by_safepoints(pauses))
        return;
    for (size_t index = 0; index < JVM_COLLECTORS; index++) {
        const struct jvm_collector *collector = &pauses->collectors[index];
        if (!pause_counters_are_in_pause(&collector->reported))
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
