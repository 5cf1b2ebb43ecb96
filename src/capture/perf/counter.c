#include "capture/perf/counter.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "capture/perf/perf_sample.h"
#include "model/counter.h"
#include "os/os.h"

/* Less than this is noise in the kernel's accounts. */
#define LEAST_SCALE 1.01

enum {
    TICKS_PER_SAMPLE = 4, /* each event may take this part of the timer's samples */
    SCALING_COST_RATIO = 100,
};

struct reading {
    uint64_t count;
    uint64_t enabled;
    uint64_t running;
};

/* Returns a descriptor or a negative errno, which is -ENODEV if this CPU lacks the event. */
static int open_event(const struct counter *counter, int tid, int cpu, bool is_probe)
{
    const struct counter_context *context = counter->context;
    struct perf_event_attr attributes = perf_event_blank();
    if (!counter_plan_request(&context->machine, &counter->code, cpu, &attributes))
        return -ENODEV;
    perf_sample_request(&attributes, context->stack_size);
    attributes.sample_period = counter->pace.period;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.inherit = !context->inheritance.has_ended;
    attributes.disabled = is_probe;
    attributes.exclude_kernel |= !context->sees_kernel;
    attributes.exclude_callchain_kernel = !context->sees_kernel;
    return perf_event_open(&attributes, tid, cpu);
}

/* These happen in the kernel, so with that excluded they open, and count nothing. */
static bool needs_kernel(const struct counter_code *code)
{
    return code->excludes_user || code->type == PERF_TYPE_TRACEPOINT ||
           (code->type == PERF_TYPE_SOFTWARE && (code->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                 code->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                 code->config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

int counter_init(struct counter *counter, struct counter_context *context,
                 const struct counter_code *code)
{
    *counter = (struct counter){.context = context, .code = *code, .scale = 1};
    counter_pace_init(&counter->pace, code->period, context->options->period * TICKS_PER_SAMPLE,
                      context->rings.rings.count);
    if (needs_kernel(code) && !context->sees_kernel)
        return EACCES;
    int fd = -ENODEV;
    for (size_t index = 0; fd == -ENODEV && index < context->rings.rings.count; index++)
        fd = open_event(counter, 0, context->rings.rings.items[index].cpu, true);
    if (fd < 0)
        return -fd;
    close(fd);
    counter->is_available = true;
    return 0;
}

static void close_watch(struct counter_watch *watch)
{
    for (size_t index = 0; index < watch->event_count; index++) {
        map_remove(&watch->counter->context->watches, watch->events[index].id, 0);
        close(watch->events[index].fd);
    }
    free(watch);
}

void counter_deinit(struct counter *counter)
{
    array_each (watch, &counter->watches)
        close_watch(*watch);
    array_deinit(&counter->watches);
    map_deinit(&counter->own);
    map_deinit(&counter->covered);
    counter_pace_deinit(&counter->pace);
}

/* Returns 0 or an errno. */
static int add_event(struct counter_watch *watch, const struct perf_ring *ring)
{
    int fd = open_event(watch->counter, (int)watch->thread.tid, ring->cpu, false);
    if (fd < 0)
        return -fd;
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0) {
        int code = errno;
        close(fd);
        return code;
    }
    watch->events[watch->event_count].fd = fd;
    watch->events[watch->event_count++].id = id;
    map_put_pointer(&watch->counter->context->watches, id, 0, watch);
    return 0;
}

static void warn_once(struct counter *counter, int code)
{
    if (counter->has_warned)
        return;
    counter->has_warned = true;
    struct error *error = code == E2BIG
                              ? error_new("the target has too many threads for so many events on "
                                          "so many CPUs; name fewer with --events")
                              : perf_event_explain(code);
    AUTO_FREE char *cause = error_flatten(error);
    log_warning(counter->context->options->log, "%s is not counted on every thread: %s",
                counter->code.name, cause);
    error_free(error);
}

/* Returns 0 or an errno. The rest of stackout needs descriptors more than a counter does. */
static int check_room(const struct counter_context *context)
{
    size_t count = context->watches.count + context->rings.rings.count;
    return count > context->max_events ? E2BIG : count > (size_t)getdtablesize() / 3 ? EMFILE : 0;
}

static void open_watch(struct counter *counter, struct counter_thread thread)
{
    const struct perf_rings *rings = &counter->context->rings;
    size_t room = counter->is_available ? rings->rings.count : 0;
    struct counter_watch *watch = heap_allocate(1, sizeof(*watch) + room * sizeof(*watch->events));
    watch->counter = counter;
    watch->thread = thread;
    watch->period = counter->pace.period;
    int code = room ? check_room(counter->context) : 0;
    for (size_t index = 0; index < room && (!code || code == ENODEV); index++)
        code = add_event(watch, &rings->rings.items[index]);
    if (code && code != ENODEV && code != ESRCH)
        warn_once(counter, code);
    array_push(&counter->watches, watch);
    map_put_pointer(&counter->own, thread.tid, 0, watch);
    map_put(&counter->covered, thread.tid, 0, os_monotonic_time());
}

void counter_cover(struct counter *counter, const counter_threads *threads)
{
    if (!counter->opened_at)
        counter->opened_at = counter->pace.since = os_monotonic_time();
    array_each (thread, threads) {
        if (!map_get(&counter->covered, thread->tid, 0))
            open_watch(counter, *thread);
    }
}

static void retire(struct counter_watch *watch)
{
    for (size_t index = watch->event_count; index-- > 0;)
        ioctl(watch->events[index].fd, PERF_EVENT_IOC_DISABLE, 0);
    watch->retired_at = os_monotonic_time();
}

void counter_reopen(struct counter *counter, const counter_threads *threads, uint64_t period)
{
    size_t old_count = counter->watches.count;
    CLEANUP(map_deinit) struct map old = counter->own;
    counter->own = (struct map){0};
    map_deinit(&counter->covered);
    counter->opened_at = os_monotonic_time();
    counter_pace_set(&counter->pace, period, counter->opened_at);
    /* Thread by thread, so that none goes uncounted, or is counted twice, for long. */
    array_each (thread, threads) {
        struct counter_watch *watch = map_get_pointer(&old, thread->tid, 0);
        if (watch)
            retire(watch);
        open_watch(counter, *thread);
    }
    for (size_t index = 0; index < old_count; index++) {
        if (!counter->watches.items[index]->retired_at)
            retire(counter->watches.items[index]);
    }
}

void counter_on_start(struct counter *counter, const struct event *start)
{
    uint64_t since = map_get(&counter->covered, start->start.parent_tid, 0);
    if (!since || counter->context->inheritance.has_ended ||
        map_get(&counter->covered, start->tid, 0))
        return;
    if (start->time >= since)
        map_put(&counter->covered, start->tid, 0, since);
    else /* too late for our list of threads, and too early to inherit */
        open_watch(counter, (struct counter_thread){start->pid, start->tid});
}

/* Its watch stays open for those that have inherited it. */
void counter_on_exit(struct counter *counter, uint32_t tid)
{
    map_remove(&counter->covered, tid, 0);
    map_remove(&counter->own, tid, 0);
}

/* Each CPU's event is enabled wherever the thread runs, and runs only on its own. The last to be
 * opened is the first to be disabled or read, so its time lies within that of all the others. */
static struct reading read_watch(const struct counter_watch *watch)
{
    struct reading sum = {0};
    for (size_t index = watch->event_count; index-- > 0;) {
        struct reading part;
        if (read(watch->events[index].fd, &part, sizeof(part)) != sizeof(part))
            continue;
        sum.count += part.count;
        sum.running += part.running;
        if (index == watch->event_count - 1)
            sum.enabled = part.enabled;
    }
    return sum;
}

static double scale_of(struct reading reading)
{
    double scale = reading.running ? (double)reading.enabled / (double)reading.running : 1;
    return scale < LEAST_SCALE ? 1 : scale;
}

static void measure_scale(struct counter *counter)
{
    uint64_t began = os_monotonic_time();
    struct reading sum = {0};
    array_each (watch, &counter->watches) {
        struct reading part = read_watch(*watch);
        sum.enabled += part.enabled;
        sum.running += part.running;
    }
    if (sum.running)
        counter->scale = scale_of(sum);
    /* Often at first, while the kernel has yet to give each event its turn. */
    uint64_t now = os_monotonic_time();
    uint64_t pause = LESSER((now - counter->opened_at) / 2, SECOND / 2);
    counter->next_scaling = now + GREATER(pause, (now - began) * SCALING_COST_RATIO);
}

struct event_count counter_weigh(struct counter_watch *watch, uint64_t time)
{
    struct counter *counter = watch->counter;
    if (counter_plan_is_hardware(&counter->code) && time >= counter->next_scaling)
        measure_scale(counter);
    counter->has_run = true;
    uint64_t count = (uint64_t)((double)watch->period * counter->scale);
    watch->reported += count;
    return (struct event_count){counter->code.name, count, counter->scale > 1 ? COUNTER_SCALED : 0};
}

static void settle(struct counter_watch *watch, uint64_t time, struct event_sink *sink)
{
    struct counter *counter = watch->counter;
    struct reading reading = read_watch(watch);
    bool is_hardware = counter_plan_is_hardware(&counter->code);
    double scale = is_hardware ? scale_of(reading) : 1;
    uint64_t total = (uint64_t)((double)reading.count * scale);
    struct event_count rest = {counter->code.name, total - LESSER(total, watch->reported),
                               COUNTER_UNSAMPLED | (scale > 1 ? COUNTER_SCALED : 0)};
    watch->reported += rest.count;
    counter->has_run |= reading.running || (!is_hardware && watch->event_count);
    if (!counter->has_run)
        rest.flags |= watch->event_count ? COUNTER_NEVER_SCHEDULED : COUNTER_UNAVAILABLE;
    /* Nothing else would tell a reader of an event that never happened. */
    if (!rest.count && watch->thread.tid != watch->thread.pid)
        return;
    sink->on_event(sink, &(struct event){.kind = EVENT_SAMPLE,
                                         .time = time,
                                         .pid = watch->thread.pid,
                                         .tid = watch->thread.tid,
                                         .sample = {.kind = SAMPLE_EVENT,
                                                    .lacks_stack = true,
                                                    .counts = &rest,
                                                    .count_count = 1}});
}

void counter_settle_process(struct counter *counter, uint32_t pid, uint64_t time,
                            struct event_sink *sink)
{
    if (!map_get(&counter->own, pid, 0))
        return;
    array_each (watch, &counter->watches) {
        if ((*watch)->thread.pid == pid)
            settle(*watch, time, sink);
    }
}

void counter_close_retired(struct counter *counter, uint64_t delivered, struct event_sink *sink)
{
    size_t kept = 0;
    array_each (watch, &counter->watches) {
        if (!(*watch)->retired_at || (*watch)->retired_at > delivered) {
            counter->watches.items[kept++] = *watch;
            continue;
        }
        settle(*watch, (*watch)->retired_at, sink);
        close_watch(*watch);
    }
    counter->watches.count = kept;
}
