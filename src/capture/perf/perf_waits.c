#include "capture/perf/perf_waits.h"

#include "capture/perf/thread_times.h"
#include "os/os.h"
#include "process/linux/proc.h"
#include "process/linux/schedstat.h"

#define MIN_POLL_GAP MILLISECOND
#define POLL_JITTER (2 * MILLISECOND) /* so that polls do not align with a loop of the target's */
#define MAX_POLL_TIME MILLISECOND     /* after that, the threads' known states are stale */
#define SWITCH_WINDOW (250 * MILLISECOND)
#define MAX_SWITCH_TIME (20 * MICROSECOND)
#define RUNTIME_INTERVAL (20 * MILLISECOND)
#define RUNTIME_INTERVAL_PER_THREAD (500 * MICROSECOND) /* for each thread that was read */
#define OWN_PREEMPTION (200 * MICROSECOND)

enum {
    POLL_GAP_RATIO = 9, /* polls take at most a tenth of one CPU */
    RUNTIMES_PER_POLL = 128,
    /* Sampling a switch costs about 3 us, so this many in a window are 3% of a CPU. */
    MAX_SWITCHES = 2500,
};

struct followed_cpu {
    uint64_t last_record;     /* its time */
    uint64_t last_switch_out; /* when one of our threads last left it */
    uint64_t window_end;
    uint64_t switches;
};

struct followed_thread {
    struct thread_times times;
    struct switch_out switch_out;
    size_t place; /* in `unpolled`, from 1; 0 if it is not there */
    bool is_gone;
};

struct perf_waits {
    const struct source_options *options;
    struct map threads;
    struct map processes;                     /* that were added */
    ARRAY(struct followed_thread *) unpolled; /* off the CPU, and not yet polled */
    size_t unknown_count;                     /* of those, how many have never switched */
    ARRAY(struct followed_cpu) cpus;
    bool switches_often;
    struct thread_poller poller;
    uint64_t next_poll;
    id_list unread; /* the threads whose run times are due */
    uint64_t next_runtimes;
    uint64_t draw_count;
    uint64_t end;
};

struct perf_waits *perf_waits_create(const struct source_options *options, bool sees_kernel)
{
    log_warning(options->log,
                "only the bpf engine (root, and a kernel with BTF) tells who held a lock that was "
                "released or who ended a wait, sets throttling and the delay after a wakeup apart, "
                "and has stacks for %s",
                sees_kernel ? "the shortest waits" : "preemption and the shortest waits");
    struct perf_waits *waits = heap_allocate(1, sizeof(*waits));
    waits->options = options;
    waits->poller.stack_size = MIN(options->max_stack, PERF_SAMPLE_MAX_STACK);
    waits->end = UINT64_MAX;
    return waits;
}

static void free_thread(struct followed_thread *thread)
{
    thread_times_deinit(&thread->times);
    free(thread);
}

static void forget_all(struct perf_waits *waits)
{
    map_each (entry, &waits->threads)
        free_thread(entry->pointer);
    map_deinit(&waits->threads);
    array_deinit(&waits->unpolled);
}

void perf_waits_destroy(struct perf_waits *waits)
{
    if (!waits)
        return;
    forget_all(waits);
    map_deinit(&waits->processes);
    array_deinit(&waits->cpus);
    array_deinit(&waits->unread);
    thread_poller_deinit(&waits->poller);
    free(waits);
}

void perf_waits_request_switch_samples(struct perf_event_attr *attributes)
{
    attributes->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    attributes->sample_period = 1;
    attributes->exclude_kernel = 0;
    perf_sample_request(attributes, 0);
    attributes->sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
}

/* A thread's state must not change while it is in the list. */
static void add_unpolled(struct perf_waits *waits, struct followed_thread *thread)
{
    /* Children inherit our events even where they are no part of the target. */
    if (!waits->options->target->request->with_children &&
        !map_get(&waits->processes, thread->times.pid, 0))
        return;
    array_push(&waits->unpolled, thread);
    thread->place = waits->unpolled.count;
    waits->unknown_count += thread->times.state == THREAD_UNKNOWN;
}

static void remove_unpolled(struct perf_waits *waits, struct followed_thread *thread)
{
    if (!thread->place)
        return;
    struct followed_thread *last = waits->unpolled.items[--waits->unpolled.count];
    waits->unpolled.items[thread->place - 1] = last;
    last->place = thread->place;
    thread->place = 0;
    waits->unknown_count -= thread->times.state == THREAD_UNKNOWN;
}

static void forget(struct perf_waits *waits, uint32_t tid)
{
    struct followed_thread *thread = map_get_pointer(&waits->threads, tid, 0);
    if (!thread)
        return;
    remove_unpolled(waits, thread);
    map_remove(&waits->threads, tid, 0);
    free_thread(thread);
}

static struct followed_thread *follow(struct perf_waits *waits, uint32_t pid, uint32_t tid,
                                      uint64_t time)
{
    struct followed_thread *thread = map_get_pointer(&waits->threads, tid, 0);
    if (!thread) {
        thread = heap_allocate(1, sizeof(*thread));
        thread->times = (struct thread_times){.pid = pid, .tid = tid, .since = time};
        map_put_pointer(&waits->threads, tid, 0, thread);
    }
    return thread;
}

void perf_waits_add_process(struct perf_waits *waits, uint32_t pid, uint64_t since)
{
    map_put(&waits->processes, pid, 0, true);
    AUTO_ARRAY id_list tids = {0};
    proc_list_threads(pid, &tids);
    array_each (tid, &tids) {
        if (!map_get_pointer(&waits->threads, *tid, 0))
            add_unpolled(waits, follow(waits, pid, *tid, since));
    }
}

static struct followed_cpu *cpu_of(struct perf_waits *waits, int number)
{
    while (waits->cpus.count <= (size_t)number)
        array_push(&waits->cpus, (struct followed_cpu){0});
    return &waits->cpus.items[number];
}

static void count_switch(struct perf_waits *waits, struct followed_cpu *cpu, uint64_t time)
{
    if (time >= cpu->window_end) {
        cpu->window_end = time + SWITCH_WINDOW;
        cpu->switches = 0;
    }
    waits->switches_often |= ++cpu->switches > MAX_SWITCHES;
}

bool perf_waits_switches_often(const struct perf_waits *waits)
{
    return waits->switches_often;
}

/* False for a record that came after the end. */
static bool note_record(struct perf_waits *waits, int cpu, uint64_t time)
{
    cpu_of(waits, cpu)->last_record = time;
    return time <= waits->end;
}

static void enter(struct perf_waits *waits, struct followed_thread *thread, enum thread_state state,
                  uint64_t time, struct event_sink *sink)
{
    remove_unpolled(waits, thread);
    thread_times_enter(&thread->times, state, time, sink);
    if (state == THREAD_RUNNING)
        thread->switch_out.registers.known = 0;
    else if (state == THREAD_BLOCKED || thread->switch_out.registers.known)
        add_unpolled(waits, thread);
}

void perf_waits_on_switch(struct perf_waits *waits, const struct perf_record *record,
                          struct event_sink *sink)
{
    struct cursor body = record->body;
    uint32_t pid = cursor_u32(&body);
    uint32_t tid = cursor_u32(&body);
    if (!note_record(waits, record->cpu, record->time) || body.failed || !pid)
        return;
    struct followed_thread *thread = follow(waits, pid, tid, record->time);
    struct followed_cpu *cpu = cpu_of(waits, record->cpu);
    if (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT) {
        bool is_ready = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        enum thread_state state = is_ready ? THREAD_PREEMPTED : THREAD_BLOCKED;
        /* While its timers are being replaced, the old and the new one both report a switch. */
        if (thread->times.state == state && thread->times.since == cpu->last_switch_out)
            return;
        cpu->last_switch_out = record->time;
        enter(waits, thread, state, record->time, sink);
        return;
    }
    /* The switch itself lies between the two records. The kernel charges it to the incoming thread,
     * and it would otherwise lengthen the shortest waits considerably. */
    bool is_direct_switch = record->time - cpu->last_switch_out < MAX_SWITCH_TIME &&
                            cpu->last_switch_out > thread->times.since;
    enter(waits, thread, THREAD_RUNNING, is_direct_switch ? cpu->last_switch_out : record->time,
          sink);
}

/* A thread that does something is on a CPU, even if it has not switched since we attached. */
static void note_running(struct perf_waits *waits, struct followed_thread *thread, uint64_t time,
                         struct event_sink *sink)
{
    remove_unpolled(waits, thread);
    if (thread->times.state == THREAD_UNKNOWN)
        thread->times.state = THREAD_RUNNING;
    else if (thread->times.state != THREAD_RUNNING)
        thread->times.since = time; /* the record of its return was lost */
    thread_times_enter(&thread->times, THREAD_RUNNING, time, sink);
}

void perf_waits_on_sample(struct perf_waits *waits, const struct perf_sample *sample, int cpu,
                          struct event_sink *sink)
{
    const struct event *event = &sample->event;
    struct followed_thread *thread = map_get_pointer(&waits->threads, event->tid, 0);
    if (!note_record(waits, cpu, event->time) || !thread)
        return;
    if (!sample->is_switch_out) {
        if (thread->times.state == THREAD_UNKNOWN || thread->times.state == THREAD_RUNNING)
            note_running(waits, thread, event->time, sink);
        return;
    }
    count_switch(waits, cpu_of(waits, cpu), event->time);
    struct switch_out *switch_out = &thread->switch_out;
    switch_out->registers = sample->registers;
    switch_out->kernel_frame_count = MIN(event->stack.kernel_frame_count, SWITCH_OUT_MAX_FRAMES);
    if (switch_out->kernel_frame_count)
        memcpy(switch_out->kernel_frames, event->stack.kernel_frames,
               switch_out->kernel_frame_count * sizeof(uint64_t));
}

/* No exit record comes for a thread that was exiting when we listed it, or whose exec changed its
 * id. */
static bool is_gone(uint32_t tid)
{
    struct proc_status status;
    return !proc_read_status(tid, &status) || status.state == 'Z' || status.state == 'X';
}

static void close_thread(struct followed_thread *thread, uint64_t time, struct event_sink *sink)
{
    if (thread->is_gone)
        thread->times.since = time;
    thread_times_close(&thread->times, time, sink);
}

/* Records were lost, so no time is counted for the gap, and every thread's state is unknown
 * again. */
static void on_loss(struct perf_waits *waits, uint64_t from, uint64_t to, struct event_sink *sink)
{
    map_each (entry, &waits->threads) {
        struct followed_thread *thread = entry->pointer;
        remove_unpolled(waits, thread);
        thread->is_gone = is_gone(thread->times.tid);
        close_thread(thread, MAX(from, thread->times.since), sink);
        thread->times.since = to;
        thread->switch_out.registers.known = 0;
        add_unpolled(waits, thread);
    }
}

void perf_waits_on_history(struct perf_waits *waits, const struct event *event, int cpu,
                           struct event_sink *sink)
{
    uint64_t before = cpu_of(waits, cpu)->last_record;
    bool is_in_time = note_record(waits, cpu, event->time);
    uint64_t time = MIN(event->time, waits->end);
    struct followed_thread *thread = map_get_pointer(&waits->threads, event->tid, 0);
    if (event->kind == EVENT_HISTORY_LOST) {
        on_loss(waits, MIN(before, time), time, sink);
    } else if (event->kind == EVENT_START && is_in_time) {
        forget(waits, event->tid);
        follow(waits, event->pid, event->tid, time)->times.state = THREAD_NEW;
    } else if (thread && event->kind == EVENT_EXIT) {
        if (is_in_time)
            note_running(waits, thread, time, sink);
        remove_unpolled(waits, thread);
        thread_times_close(&thread->times, time, sink);
        forget(waits, event->tid);
    } else if (thread && (event->kind == EVENT_RENAME || event->kind == EVENT_EXEC)) {
        /* Under its new name it is another thread to the recording. */
        if (thread->times.state == THREAD_RUNNING)
            note_running(waits, thread, time, sink);
        thread_times_flush(&thread->times, time, sink);
    }
}

static void poll_thread(struct perf_waits *waits, struct followed_thread *thread)
{
    remove_unpolled(waits, thread);
    struct thread_times *times = &thread->times;
    times->observation =
        times->state == THREAD_PREEMPTED
            ? thread_poll_preempted(&waits->poller, times->tid, &thread->switch_out)
            : thread_poll_blocked(&waits->poller, times->tid, &thread->switch_out);
}

/* A reading lasts until the thread's next switch, so a thread that stays blocked is read only
 * once. */
static void list_unread(struct perf_waits *waits, uint64_t now)
{
    waits->unread.count = 0;
    map_each (entry, &waits->threads) {
        if (!((struct followed_thread *)entry->pointer)->times.reading.time)
            array_push(&waits->unread, (uint32_t)entry->first);
    }
    waits->next_runtimes =
        now + MAX(waits->unread.count * RUNTIME_INTERVAL_PER_THREAD, RUNTIME_INTERVAL);
}

static void read_runtimes(struct perf_waits *waits, size_t max_count)
{
    for (; waits->unread.count && max_count; max_count--) {
        uint32_t tid = waits->unread.items[--waits->unread.count];
        struct followed_thread *thread = map_get_pointer(&waits->threads, tid, 0);
        struct schedstat totals;
        if (thread && schedstat_read(tid, &totals))
            thread_times_add_runtime(&thread->times, totals.runtime, os_monotonic_time());
    }
}

static uint64_t draw(struct perf_waits *waits, uint64_t limit)
{
    return time_random_offset(++waits->draw_count, limit);
}

uint64_t perf_waits_poll(struct perf_waits *waits, size_t stack_size)
{
    uint64_t began = os_monotonic_time();
    if (began < waits->next_poll)
        return waits->next_poll;
    waits->poller.stack_size = stack_size;
    uint64_t now = began;
    AUTO_ARRAY ARRAY(struct followed_thread *) later = {0};
    while (waits->unpolled.count && now - began < MAX_POLL_TIME) {
        struct followed_thread *thread = waits->unpolled.items[draw(waits, waits->unpolled.count)];
        /* Polling the thread that we have just preempted would only prolong its wait. */
        if (thread->times.state == THREAD_PREEMPTED &&
            thread->times.since + OWN_PREEMPTION > began) {
            remove_unpolled(waits, thread);
            array_push(&later, thread);
        } else {
            poll_thread(waits, thread);
        }
        now = os_monotonic_time();
    }
    array_each (thread, &later)
        add_unpolled(waits, *thread);
    if (now >= waits->next_runtimes && !waits->unread.count)
        list_unread(waits, now);
    read_runtimes(waits, RUNTIMES_PER_POLL);
    /* Threads that were blocked before the attach are polled once each, without a pause. */
    uint64_t gap = waits->unknown_count ? 0 : (now - began) * POLL_GAP_RATIO;
    waits->next_poll = now + MAX(gap, MIN_POLL_GAP) + draw(waits, POLL_JITTER);
    return waits->next_poll;
}

void perf_waits_flush(struct perf_waits *waits, struct event_sink *sink)
{
    uint64_t now = os_monotonic_time();
    map_each (entry, &waits->threads)
        thread_times_flush(&((struct followed_thread *)entry->pointer)->times, now, sink);
}

void perf_waits_stop(struct perf_waits *waits)
{
    while (waits->unpolled.count)
        poll_thread(waits, waits->unpolled.items[0]);
    list_unread(waits, os_monotonic_time());
    read_runtimes(waits, SIZE_MAX);
    /* A thread that has only just exited is closed by its exit record, which is still to come. */
    map_each (entry, &waits->threads) {
        struct followed_thread *thread = entry->pointer;
        thread->is_gone = is_gone(thread->times.tid);
        thread->times.last_switches = proc_blocked_switches(thread->times.tid);
    }
    waits->end = os_monotonic_time();
}

void perf_waits_finish(struct perf_waits *waits, struct event_sink *sink)
{
    map_each (entry, &waits->threads)
        close_thread(entry->pointer, waits->end, sink);
    forget_all(waits);
}
