#include "capture/counters/linux/counter.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "capture/perf/perf_sample.h"
#include "model/counter.h"
#include "os/os.h"

/* A smaller scale is noise in the kernel's times of multiplexing. */
#define MIN_SCALE 1.01

enum {
    TICKS_PER_SAMPLE = 4, /* each event may take this part of the timer's samples */
    SCALING_COST_RATIO = 100,
    MAX_EXTRA_TOTALS = 64,
};

struct reading {
    uint64_t count;
    uint64_t enabled;
    uint64_t running;
};

/* It is disabled. Returns a descriptor or a negative errno, which is -ENODEV if this CPU lacks the
 * event. */
static int open_event(const struct counter *counter, int tid, int cpu)
{
    const struct counter_context *context = counter->context;
    struct perf_event_attr attributes = perf_event_blank();
    if (!counter_plan_request(&context->machine, &counter->code, cpu, &attributes))
        return -ENODEV;
    perf_sample_request_counted(&attributes, context->stack_size);
    attributes.sample_period = counter->control.period;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.inherit = !context->inheritance.has_ended;
    attributes.exclude_kernel |= !context->sees_kernel;
    attributes.exclude_callchain_kernel |= !context->sees_kernel;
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
    period_control_init(&counter->control, code->period,
                        context->options->period * TICKS_PER_SAMPLE, context->rings.possible_cpus);
    if (needs_kernel(code) && !context->sees_kernel)
        return EACCES;
    int fd = -ENODEV;
    for (size_t index = 0; fd == -ENODEV && index < context->rings.rings.count; index++)
        fd = open_event(counter, 0, context->rings.rings.items[index].cpu);
    if (fd < 0)
        return -fd;
    close(fd);
    counter->is_available = true;
    return 0;
}

static void close_instance(struct counter_instance *instance)
{
    for (size_t index = 0; index < instance->event_count; index++) {
        map_remove(&instance->counter->context->instances, instance->events[index].id, 0);
        close(instance->events[index].fd);
    }
    free(instance);
}

static void close_total(struct counter *counter)
{
    counter->context->total_count -= counter->total.fds.count;
    counter_total_deinit(&counter->total);
}

void counter_deinit(struct counter *counter)
{
    array_each (instance, &counter->instances)
        close_instance(*instance);
    array_deinit(&counter->instances);
    close_total(counter);
    map_deinit(&counter->own);
    map_deinit(&counter->covered);
    period_control_deinit(&counter->control);
}

/* Returns 0 or an errno. */
static int add_event(struct counter_instance *instance, const struct perf_ring *ring)
{
    int fd = open_event(instance->counter, (int)instance->thread.tid, ring->cpu);
    if (fd < 0)
        return -fd;
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0) {
        int code = errno;
        close(fd);
        return code;
    }
    instance->events[instance->event_count].fd = fd;
    instance->events[instance->event_count++].id = id;
    map_put_pointer(&instance->counter->context->instances, id, 0, instance);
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
    size_t count = context->instances.count + context->total_count + context->rings.rings.count;
    return count > context->max_events ? E2BIG : count > (size_t)getdtablesize() / 3 ? EMFILE : 0;
}

static bool has_total(const struct counter *counter)
{
    return counter->is_available && !counter_plan_is_hardware(&counter->code) &&
           !counter->context->inheritance.has_ended;
}

size_t counter_inherited_count(const struct counter *counter)
{
    return counter->is_available ? counter->context->rings.rings.count + has_total(counter) : 0;
}

/* It comes after the thread's instance, so that it counts nothing from before that. */
static void open_total(struct counter *counter, uint32_t tid)
{
    struct counter_context *context = counter->context;
    struct perf_event_attr attributes = perf_event_blank();
    if (!has_total(counter) || check_room(context) ||
        !counter_plan_request(&context->machine, &counter->code, 0, &attributes))
        return;
    attributes.exclude_kernel |= !context->sees_kernel;
    attributes.inherit_thread = !context->options->target->request->with_children;
    size_t before = counter->total.fds.count;
    counter_total_cover(&counter->total, attributes, tid);
    context->total_count += counter->total.fds.count - before;
}

/* It counts nothing until it is enabled. */
static struct counter_instance *prepare_instance(struct counter *counter,
                                                 struct counter_thread thread)
{
    const struct perf_rings *rings = &counter->context->rings;
    size_t room = counter->is_available ? rings->rings.count : 0;
    struct counter_instance *instance =
        heap_allocate(1, sizeof(*instance) + room * sizeof(*instance->events));
    instance->counter = counter;
    instance->thread = thread;
    instance->period = counter->control.period;
    int code = room ? check_room(counter->context) : 0;
    for (size_t index = 0; index < room && (!code || code == ENODEV); index++)
        code = add_event(instance, &rings->rings.items[index]);
    if (code && code != ENODEV && code != ESRCH)
        warn_once(counter, code);
    array_push(&counter->instances, instance);
    map_put_pointer(&counter->own, thread.tid, 0, instance);
    map_put(&counter->covered, thread.tid, 0, os_monotonic_time());
    return instance;
}

static void enable(const struct counter_instance *instance)
{
    for (size_t index = 0; index < instance->event_count; index++)
        ioctl(instance->events[index].fd, PERF_EVENT_IOC_ENABLE, 0);
}

void counter_cover(struct counter *counter, const counter_threads *threads)
{
    if (!counter->opened_at)
        counter->opened_at = counter->control.since = os_monotonic_time();
    array_each (thread, threads) {
        if (map_get(&counter->covered, thread->tid, 0))
            continue;
        enable(prepare_instance(counter, *thread));
        open_total(counter, thread->tid);
    }
}

static void retire(struct counter_instance *instance)
{
    for (size_t index = instance->event_count; index-- > 0;)
        ioctl(instance->events[index].fd, PERF_EVENT_IOC_DISABLE, 0);
    instance->retired_at = os_monotonic_time();
}

/* Each CPU's event is enabled wherever the thread runs, and runs only on its own. The last to be
 * enabled is the first to be disabled or read, so its time lies within that of all the others. */
static struct reading read_instance(const struct counter_instance *instance)
{
    struct reading sum = {0};
    for (size_t index = instance->event_count; index-- > 0;) {
        struct reading part;
        if (read(instance->events[index].fd, &part, sizeof(part)) != sizeof(part))
            continue;
        sum.count += part.count;
        sum.running += part.running;
        if (index == instance->event_count - 1)
            sum.enabled = part.enabled;
    }
    return sum;
}

/* The total is read first, so events during the reading are only deferred to the next one. */
static void measure_missed(struct counter *counter)
{
    if (!counter->total.fds.count)
        return;
    uint64_t total = counter_total_read(&counter->total);
    uint64_t seen = counter->total.accounted;
    array_each (instance, &counter->instances)
        seen += (*instance)->retired_at ? 0 : read_instance(*instance).count;
    uint64_t missed = total - MIN(seen, total);
    counter->total.accounted += missed;
    counter->missed += missed;
}

/* The first `old_count` instances give way to the rest, thread by thread, so that none goes
 * uncounted for long. A thread that had inherited its instance comes last, or it would be counted
 * twice. */
static void swap_instances(struct counter *counter, size_t old_count, const struct map *old)
{
    struct counter_instance **instances = counter->instances.items;
    for (size_t index = old_count; index < counter->instances.count; index++) {
        struct counter_instance *own = map_get_pointer(old, instances[index]->thread.tid, 0);
        if (own) {
            retire(own);
            enable(instances[index]);
        }
    }
    for (size_t index = 0; index < old_count; index++) {
        if (!instances[index]->retired_at)
            retire(instances[index]);
    }
    for (size_t index = old_count; index < counter->instances.count; index++) {
        if (!map_get(old, instances[index]->thread.tid, 0))
            enable(instances[index]);
    }
}

void counter_reopen(struct counter *counter, const counter_threads *threads, uint64_t period)
{
    struct counter_total *total = &counter->total;
    if (total->is_stale || !threads->count ||
        total->fds.count > 2 * threads->count + MAX_EXTRA_TOTALS) {
        measure_missed(counter);
        close_total(counter);
    }
    size_t old_count = counter->instances.count;
    CLEANUP(map_deinit) struct map old = counter->own;
    counter->own = (struct map){0};
    map_deinit(&counter->covered);
    uint64_t now = counter->opened_at = os_monotonic_time();
    period_control_set(&counter->control, period, now);
    array_each (thread, threads)
        prepare_instance(counter, *thread);
    swap_instances(counter, old_count, &old);
    if (!total->fds.count) {
        array_each (thread, threads)
            open_total(counter, thread->tid);
        return;
    }
    array_each (instance, &counter->instances)
        total->accounted += (*instance)->retired_at >= now ? read_instance(*instance).count : 0;
    measure_missed(counter);
}

void counter_on_start(struct counter *counter, const struct event *start)
{
    uint64_t since = map_get(&counter->covered, start->start.parent_tid, 0);
    if (counter->context->inheritance.has_ended)
        return;
    if (since && !map_get(&counter->covered, start->tid, 0)) {
        if (start->time >= since)
            map_put(&counter->covered, start->tid, 0, since);
        else /* too late for our list of threads, and too early to inherit */
            enable(prepare_instance(counter, (struct counter_thread){start->pid, start->tid}));
    }
    if (!counter_total_on_start(&counter->total, start))
        open_total(counter, start->tid);
}

/* Its instance stays open for those that have inherited it. */
void counter_on_exit(struct counter *counter, uint32_t tid)
{
    map_remove(&counter->covered, tid, 0);
    map_remove(&counter->own, tid, 0);
    map_remove(&counter->total.covered, tid, 0);
}

static double scale_of(struct reading reading)
{
    double scale = reading.running ? (double)reading.enabled / (double)reading.running : 1;
    return scale < MIN_SCALE ? 1 : scale;
}

static void measure_scale(struct counter *counter)
{
    uint64_t began = os_monotonic_time();
    struct reading sum = {0};
    array_each (instance, &counter->instances) {
        struct reading part = read_instance(*instance);
        sum.enabled += part.enabled;
        sum.running += part.running;
    }
    if (sum.running)
        counter->scale = scale_of(sum);
    /* Often at first, while the kernel has yet to give each event its turn. */
    uint64_t now = os_monotonic_time();
    uint64_t pause = MIN((now - counter->opened_at) / 2, SECOND / 2);
    counter->next_scaling = now + MAX(pause, (now - began) * SCALING_COST_RATIO);
}

bool counter_thin(struct counter_instance *instance)
{
    if (instance->skipped + instance->period >= instance->counter->control.period)
        return false;
    instance->skipped += instance->period;
    return true;
}

struct counter_event counter_weigh(struct counter_instance *instance, uint64_t time)
{
    struct counter *counter = instance->counter;
    if (counter_plan_is_hardware(&counter->code) && time >= counter->next_scaling)
        measure_scale(counter);
    counter->has_run = true;
    uint64_t count = (uint64_t)((double)(instance->skipped + instance->period) * counter->scale);
    instance->skipped = 0;
    instance->reported += count;
    return (struct counter_event){counter->code.name, count,
                                  counter->scale > 1 ? COUNTER_SCALED : 0};
}

static void report_stackless(struct counter_thread thread, struct counter_event count,
                             uint64_t time, struct event_sink *sink)
{
    sink->on_event(sink, &(struct event){.kind = EVENT_COUNTER,
                                         .time = time,
                                         .pid = thread.pid,
                                         .tid = thread.tid,
                                         .stack = EVENT_STACK_MISSING,
                                         .counter = count});
}

static void report_missed(struct counter *counter, struct counter_thread thread, uint64_t time,
                          struct event_sink *sink)
{
    struct counter_event missed = {counter->code.name, counter->missed, COUNTER_UNSAMPLED};
    if (counter->missed)
        report_stackless(thread, missed, time, sink);
    counter->missed = 0;
}

void counter_flush_missed(struct counter *counter, struct counter_thread thread, uint64_t time,
                          struct event_sink *sink)
{
    measure_missed(counter);
    report_missed(counter, thread, time, sink);
}

static void flush_instance(struct counter_instance *instance, uint64_t time,
                           struct event_sink *sink)
{
    struct counter *counter = instance->counter;
    struct reading reading = read_instance(instance);
    bool is_hardware = counter_plan_is_hardware(&counter->code);
    double scale = is_hardware ? scale_of(reading) : 1;
    uint64_t total = (uint64_t)((double)reading.count * scale);
    struct counter_event rest = {counter->code.name, total - MIN(total, instance->reported),
                                 COUNTER_UNSAMPLED | (scale > 1 ? COUNTER_SCALED : 0)};
    instance->reported += rest.count;
    counter->has_run |= reading.running || (!is_hardware && instance->event_count);
    if (!counter->has_run)
        rest.flags |= instance->event_count ? COUNTER_NEVER_SCHEDULED : COUNTER_UNAVAILABLE;
    /* The main thread reports even a count of 0, so that the recording lists the event. */
    if (rest.count || instance->thread.tid == instance->thread.pid)
        report_stackless(instance->thread, rest, time, sink);
}

void counter_flush_process(struct counter *counter, uint32_t pid, uint64_t time,
                           struct event_sink *sink)
{
    if (!map_get(&counter->own, pid, 0))
        return;
    array_each (instance, &counter->instances) {
        if ((*instance)->thread.pid == pid)
            flush_instance(*instance, time, sink);
    }
}

void counter_close_retired(struct counter *counter, uint64_t delivered, struct event_sink *sink)
{
    size_t kept = 0;
    array_each (instance, &counter->instances) {
        if (!(*instance)->retired_at || (*instance)->retired_at > delivered) {
            counter->instances.items[kept++] = *instance;
            continue;
        }
        flush_instance(*instance, (*instance)->retired_at, sink);
        report_missed(counter, (*instance)->thread, (*instance)->retired_at, sink);
        close_instance(*instance);
    }
    counter->instances.count = kept;
}
