#include "capture/ptrace/tracee.h"

#include <string.h>

#include "os/linux/descriptor.h"
#include "os/os.h"

#define DECAY 0.9 /* of the earlier readings of a thread's times */
#define MAX_FIRST_READING ((double)(100 * MILLISECOND))
#define LOADING_TIME \
    (50 * MILLISECOND)        /* in which a new program maps its libraries, and may exit */
#define UNLOADING_TIME SECOND /* after one library has gone, in which others may */
#define MAX_OFF_CPU_TIME MILLISECOND

enum {
    MAPS_COST_RATIO = 20,
    MAX_UNCHECKED_BYTES = 4 << 20,
    CORRECTION_SAMPLES = 16, /* over which an error of the weights is spread */
    MAX_ERROR_PERIODS = 64,  /* a greater error is a stall, which no sample stands for */
};

struct tracee *tracee_create(uint32_t pid, bool with_children)
{
    struct proc_status status;
    if (!proc_read_status(proc_live_thread(pid), &status))
        return NULL;
    struct proc_status first = status;
    proc_read_status(pid, &first);
    status.start_time = first.start_time;
    struct tracee *process = heap_allocate(1, sizeof(*process));
    *process = (struct tracee){.pid = pid, .with_children = with_children, .status = status};
    return process;
}

void tracee_destroy(struct tracee *process)
{
    array_deinit(&process->threads);
    intern_deinit(&process->code);
    buffer_deinit(&process->unchecked);
    free(process);
}

static int compare_threads(const void *left, const void *right)
{
    return COMPARE(((const struct tracee_thread *)left)->tid,
                   ((const struct tracee_thread *)right)->tid);
}

static struct tracee_thread *find_thread(const struct tracee *process, uint32_t tid)
{
    return process->threads.count
               ? bsearch(&(struct tracee_thread){.tid = tid}, process->threads.items,
                         process->threads.count, sizeof(struct tracee_thread), compare_threads)
               : NULL;
}

static void list_threads(struct tracee *process)
{
    AUTO_ARRAY id_list tids = {0};
    proc_list_threads(process->pid, &tids);
    __typeof__(process->threads) threads = {0};
    array_each (tid, &tids) {
        const struct tracee_thread *known = find_thread(process, *tid);
        array_push(&threads, known ? *known : (struct tracee_thread){.tid = *tid});
    }
    array_sort(&threads, compare_threads);
    array_deinit(&process->threads);
    process->threads = threads;
}

/* The stack's base is 0 during an exec, and in a first thread that has exited. */
static bool is_other_program(const struct tracee *process, const struct proc_status *now)
{
    return now->stack_base && now->state != 'Z' &&
           (now->stack_base != process->status.stack_base ||
            strcmp(now->name, process->status.name) != 0);
}

/* If so, the maps are read before and after each sample. */
static bool is_changing_code(const struct tracee *process, uint64_t time)
{
    return time < MAX(process->loads_until, process->unloads_until);
}

/* Reports the new code. False if the unchecked samples may have run in code that has gone. */
static bool note_code(struct tracee *process, char *maps, uint64_t time, bool was_off_cpu,
                      struct buffer *outbox)
{
    struct intern_table code = {0};
    CLEANUP(buffer_deinit) struct buffer added = {0};
    for (char *line; (line = strsep(&maps, "\n"));) {
        const char *permissions = strchr(line, ' ');
        if (!permissions || strlen(permissions) < 4 || permissions[3] != 'x')
            continue;
        intern_string(&code, line);
        if (!intern_find(&process->code, line))
            buffer_format(&added, "%s\n", line);
    }
    bool has_loaded = strstr(buffer_string(&added), ".so");
    bool has_unloaded = false;
    array_each (line, &process->code.entries)
        has_unloaded |= strstr(line->bytes, ".so") && !intern_find(&code, line->bytes);
    if (has_loaded && process->code.entries.count)
        process->loads_until = time + LOADING_TIME;
    if (has_unloaded)
        process->unloads_until = time + UNLOADING_TIME;
    intern_deinit(&process->code);
    process->code = code;
    if (added.size)
        report_append(outbox,
                      (struct report){REPORT_MAPPINGS, (uint32_t)added.size + 1, process->pid,
                                      proc_live_thread(process->pid), .time = time},
                      buffer_string(&added));
    /* While we were off the CPU, a library may have come and gone unseen. */
    return !has_unloaded && !(was_off_cpu && (has_loaded || time < process->unloads_until));
}

void tracee_check_samples(struct tracee *process, bool is_urgent, struct buffer *outbox)
{
    uint64_t began = os_monotonic_time();
    if (!is_urgent && began < process->next_maps && !is_changing_code(process, began) &&
        process->unchecked.size < MAX_UNCHECKED_BYTES)
        return;
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    uint64_t used = os_thread_cpu_time();
    descriptor_read_file(proc_path(proc_live_thread(process->pid), "maps").text, &maps);
    uint64_t cost = os_thread_cpu_time() - used;
    process->next_maps = began + cost * MAPS_COST_RATIO;
    bool was_off_cpu = os_monotonic_time() - used - cost > process->off_cpu_time + MAX_OFF_CPU_TIME;
    process->off_cpu_time = began - used;
    struct proc_status now;
    bool has_run_exec = proc_read_status(process->pid, &now) && is_other_program(process, &now);
    if (!has_run_exec &&
        (!maps.size || note_code(process, buffer_string(&maps), began, was_off_cpu, outbox)))
        buffer_append(outbox, process->unchecked.bytes, process->unchecked.size);
    process->unchecked.size = 0;
}

bool tracee_refresh(struct tracee *process, bool may_have_grown, struct buffer *outbox)
{
    struct proc_status now;
    if (!proc_read_status(process->pid, &now) || !proc_is_running(&now) ||
        now.start_time != process->status.start_time)
        return false;
    if (is_other_program(process, &now)) {
        struct report exec = {REPORT_EXEC, 0, process->pid, process->pid,
                              .time = os_monotonic_time()};
        memcpy(exec.name, now.name, PROC_NAME_LENGTH);
        report_append(outbox, exec, NULL);
        process->status = now;
        process->next_maps = 0;
        process->unchecked.size = 0;
        process->loads_until = exec.time + LOADING_TIME;
        /* Maps that were read during the exec made the old libraries look unloaded. */
        process->unloads_until = 0;
        intern_deinit(&process->code);
    }
    if (!process->next_maps || is_changing_code(process, os_monotonic_time()))
        tracee_check_samples(process, false, outbox);
    if (may_have_grown || now.thread_count != process->threads.count)
        list_threads(process);
    return true;
}

/* Updates the scheduler's totals. Returns the share of its recent runnable time in which the thread
 * ran, apart from the time for which it is known to have stalled. */
static double update_running_share(struct tracee_thread *thread, const struct schedstat *totals,
                                   uint64_t stalled)
{
    double ran = (double)(totals->runtime - MIN(totals->runtime, thread->totals.runtime));
    double queued =
        (double)(totals->run_delay - MIN(totals->run_delay, thread->totals.run_delay + stalled));
    /* The first reading covers its whole life. */
    double scale =
        thread->totals.runtime ? 1 : MAX_FIRST_READING / MAX(ran + queued, MAX_FIRST_READING);
    thread->totals = *totals;
    thread->unattributed += ran;
    thread->recently_ran = thread->recently_ran * DECAY + ran * scale;
    thread->recently_queued = thread->recently_queued * DECAY + queued * scale;
    double runnable = thread->recently_ran + thread->recently_queued;
    return runnable > 0 ? thread->recently_ran / runnable : 1;
}

/* Polls miss CPU time: the tracer tends to get a CPU just as a thread gives one up, and another
 * tracer may have the thread stopped. To give all of that to the next sample would favour the code
 * that starts a burst, so it is spread over several. */
static double correct(struct tracee_thread *thread, double estimate, uint64_t period)
{
    double error = thread->is_continuous ? thread->unattributed - estimate : 0;
    error = MIN(error, (double)(MAX_ERROR_PERIODS * period));
    double correction = MAX(error / CORRECTION_SAMPLES, -estimate / 2);
    thread->unattributed = error - correction;
    thread->is_continuous = true;
    return estimate + correction;
}

void tracee_weigh(struct tracee *process, struct report *sample)
{
    struct tracee_thread *thread = find_thread(process, sample->tid);
    uint64_t pending = sample->queued;
    sample->queued = 0;
    struct schedstat totals;
    if (!thread || !schedstat_read(sample->tid, &totals))
        return;
    /* A thread that is slow to stop either runs in the kernel or has no CPU. A place where threads
     * tend to lose theirs must not get a share of the CPU time for that. */
    uint64_t runtime = totals.runtime - MIN(totals.runtime, thread->totals.runtime);
    uint64_t stalled = pending - MIN(pending, runtime);
    double share = update_running_share(thread, &totals, stalled);
    uint64_t ran = (uint64_t)((double)(sample->weight - stalled) * share);
    sample->queued = sample->weight - ran;
    sample->weight = MAX((uint64_t)correct(thread, (double)ran, sample->period), 1);
    /* Its wait for a CPU to stop on is not our doing. */
    sample->stopped_time -= MIN(sample->stopped_time, stalled);
    sample->stopped_time = (uint64_t)((double)sample->stopped_time * share);
}

void tracee_skip_time(struct tracee *process)
{
    array_each (thread, &process->threads)
        thread->is_continuous = false;
}
