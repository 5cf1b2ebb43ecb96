#include "capture/states/state_reader.h"

#include <errno.h>

#include "arch/registers.h"
#include "capture/suspend/sampled_process.h"
#include "capture/suspend/stack_capture.h"
#include "format/etl/events/etw_wait_reason.h"

const bool state_reader_suspends = true;

struct state_reader {
    const struct source_options *options;
    struct ticker ticker;
    struct suspend_sampler sampler;
    struct map processes; /* by pid */
};

struct state_reader *state_reader_create(const struct source_options *options,
                                         struct event_source *source)
{
    (void)source;
    struct state_reader *reader = heap_allocate(1, sizeof(*reader));
    reader->options = options;
    return reader;
}

static void destroy_process(struct state_reader *reader, struct sampled_process *process)
{
    array_each (thread, &process->threads) {
        if (sampled_thread_is_pending(*thread))
            context_request_close(&reader->sampler.watchdog.readers, &(*thread)->request);
        sampled_thread_destroy(*thread);
    }
    process->threads.count = 0;
    sampled_process_destroy(process, &reader->sampler);
}

void state_reader_destroy(struct state_reader *reader)
{
    if (!reader)
        return;
    map_each (entry, &reader->processes)
        destroy_process(reader, entry->pointer);
    map_deinit(&reader->processes);
    struct suspend_sampler *sampler = &reader->sampler;
    if (!watchdog_stop(&sampler->watchdog))
        log_warning(reader->options->log,
                    "a thread of the target may be stuck in a driver; a second stackout.exe stays "
                    "until it runs, and keeps no thread suspended");
    ticker_deinit(&reader->ticker);
    sample_queue_deinit(&sampler->queue);
    plan_set_deinit(&sampler->plans);
    plan_runner_deinit(&sampler->runner);
    free(sampler->stack);
    free(reader);
}

void state_reader_set_plan(struct state_reader *reader, uint32_t pid, const struct copy_plan *plan)
{
    plan_set_put(&reader->sampler.plans, pid, plan);
}

struct error *state_reader_start(struct state_reader *reader)
{
    const struct source_options *options = reader->options;
    if (target_is_system(options->target))
        return error_add(error_new("that would suspend Windows' own threads"),
                         "name one service with -p, --process, --service or --app-pool");
    struct suspend_sampler *sampler = &reader->sampler;
    sampler->native = native_find();
    sampler->clock = cpu_clock_calibrate();
    sampler->waits = syscall_site_find_waits();
    sampler->ticker = &reader->ticker;
    sampler->deadline = UINT64_MAX;
    sampler->stack = heap_allocate(options->max_stack + SUSPEND_MAX_ITEMS, 1);
    sampler->max_stack = options->max_stack;
    sampler->queue.is_unlimited = true;
    TRY(ticker_init(&reader->ticker, SECOND));
    return watchdog_start(&sampler->watchdog, options->log);
}

void state_reader_add_process(struct state_reader *reader, uint32_t pid, id_list *tids)
{
    /* A target may be every process of our own name. */
    if (pid == GetCurrentProcessId() || pid == reader->sampler.watchdog.pid)
        return;
    struct sampled_process *process;
    struct error *error = sampled_process_create(&reader->sampler.native, pid, &process);
    if (error && error->code != ESRCH) {
        log_failure(reader->options->log,
                    error_wrap(error, "cannot read the threads of pid %u", pid));
        return;
    }
    error_free(error);
    if (error)
        return;
    map_put_pointer(&reader->processes, pid, 0, process);
    sampled_process_find_threads(process, &reader->sampler);
    array_each (thread, &process->threads) {
        cpu_attribution_has_run(&(*thread)->cpu_time);
        array_push(tids, (*thread)->latest.tid);
    }
}

void state_reader_begin_round(struct state_reader *reader)
{
    (void)reader;
}

static struct sampled_thread *find(const struct state_reader *reader, uint32_t pid, uint32_t tid)
{
    const struct sampled_process *process = map_get_pointer(&reader->processes, pid, 0);
    return process ? map_get_pointer(&process->process.threads_by_id, tid, 0) : NULL;
}

/* Without registers if the thread has not answered. */
static struct observation observe(struct sampled_thread *thread, struct suspend_sampler *sampler)
{
    struct observation seen = thread->pending;
    enum stack_outcome outcome;
    if (sampled_thread_is_pending(thread)) {
        outcome = stack_capture_collect(thread, sampler, &seen.snapshot);
    } else {
        unsigned reason = 0;
        seen = (struct observation){
            .state = native_thread_state(&sampler->native, thread->handle, &reason)};
        if (seen.state == NATIVE_WAITING) {
            seen.kind = etw_wait_reason_kind(reason);
            seen.argument =
                native_call_argument(&sampler->native, thread->handle, sampler->waits.alert);
        }
        outcome = stack_capture_take(thread, sampler, true, 0, &seen.snapshot);
        if (outcome == STACK_FAILED)
            outcome = stack_capture_take_suspended(thread, sampler, &seen.snapshot);
        if (outcome == STACK_PENDING)
            sampled_thread_set_pending(thread, seen);
    }
    struct process_shared *process = thread->process;
    seen.is_blocked = seen.state == NATIVE_WAITING;
    if (outcome != STACK_TAKEN)
        seen.snapshot = (struct snapshot){0};
    else if (seen.state != NATIVE_RUNNING && !seen.is_blocked)
        seen.is_blocked =
            syscall_site_classify(&process->sites, &sampler->waits, &process->remote,
                                  seen.snapshot.registers.values[REGISTER_IP]) != SYSCALL_SITE_NONE;
    return seen;
}

static struct wait describe_wait(struct sampled_thread *thread, struct suspend_sampler *sampler,
                                 const struct observation *seen)
{
    struct process_shared *process = thread->process;
    uint64_t address = seen->argument;
    if (sampler->native.is_wine && seen->snapshot.size)
        address = awaited_lock_search(&process->layout, &process->remote, thread->latest.tid,
                                      &seen->snapshot, sampler->stack);
    struct awaited_lock lock = awaited_lock_at(&sampler->native, &process->remote, address);
    return (struct wait){lock.is_critical_section ? WAIT_LOCK : seen->kind, WAIT_UNFINISHED,
                         .address = lock.address};
}

bool state_reader_read(struct state_reader *reader, uint32_t pid, uint32_t tid, bool is_deep,
                       struct event_sink *sink)
{
    (void)is_deep; /* each thread's environment block tells where its stack ends */
    struct suspend_sampler *sampler = &reader->sampler;
    struct sampled_thread *thread = find(reader, pid, tid);
    /* No thread may be suspended once the watchdog has been ended. */
    if (!thread || WaitForSingleObject(thread->handle, 0) != WAIT_TIMEOUT ||
        WaitForSingleObject(sampler->watchdog.thread, 0) != WAIT_TIMEOUT)
        return false;
    uint64_t now = os_monotonic_time();
    cpu_attribution_update(&thread->cpu_time, &sampler->clock, thread->handle, now);
    if (cpu_attribution_has_run(&thread->cpu_time))
        thread->off_cpu.changed_at = now;
    sampled_thread_update_name(thread, sampler, now);
    bool is_stopped = native_suspend_count(&sampler->native, thread->handle) > 0;
    struct observation seen = observe(thread, sampler);
    if (seen.is_blocked)
        cpu_attribution_note_wait(&thread->cpu_time);

    struct queued_event event = thread->latest;
    event.kind = EVENT_THREAD_STATE;
    event.snapshot = seen.snapshot;
    event.weight = 1;
    event.since = seen.is_blocked || is_stopped ? thread->off_cpu.changed_at : UINT64_MAX;
    event.wait = is_stopped ? (struct wait){WAIT_OTHER, .flags = WAIT_IS_STOPPED | WAIT_UNFINISHED}
                 : seen.is_blocked ? describe_wait(thread, sampler, &seen)
                                   : (struct wait){.flags = WAIT_IS_RUNNING};
    sample_queue_push(&sampler->queue, &event, sampler->stack);
    sample_queue_deliver(&sampler->queue, sink);
    return true;
}
