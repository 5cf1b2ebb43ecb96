#include "capture/suspend/thread_sampling.h"

#include <string.h>

#include "arch/registers.h"
#include "capture/suspend/stack_capture.h"
#include "capture/suspend/wait_sampling.h"
#include "format/etl/events/etw_wait_reason.h"
#include "os/os.h"

/* A thread that ran so recently may begin another burst while the sampler visits the CPUs. */
#define RECENT (30 * MILLISECOND)
#define LIFE_CHECK_INTERVAL SECOND
#define MAX_SHORT_PENDING_TIME (250 * MILLISECOND)
/* Windows boosts a thread that has been ready for four seconds. */
#define MAX_READY_TIME (6 * SECOND)
/* The most that we take Wine to charge the thread that serves our reads. */
#define COST_OF_A_READ (300 * MICROSECOND)
#define COST_OF_FIRST_READS (40 * MILLISECOND)

enum {
    SMOOTHING = 32,
};

static void discard_read_cost(struct sampled_thread *thread, const struct suspend_sampler *sampler)
{
    if (thread->serves_reads && !thread->latest.weight)
        cpu_attribution_discard(&thread->cpu_time,
                                COST_OF_FIRST_READS + sampler->suspensions * COST_OF_A_READ);
}

static void push_cpu(struct sampled_thread *thread, struct suspend_sampler *sampler,
                     uint64_t weight, const struct snapshot *snapshot, uint64_t now)
{
    sampled_thread_update_name(thread, sampler, now);
    thread->cpu_reported += weight;
    thread->latest.weight = weight;
    thread->latest.snapshot = *snapshot;
    sample_queue_push(&sampler->queue, &thread->latest, sampler->stack);
}

/* False if the poll yields no CPU sample. */
static bool attribute_cpu(struct sampled_thread *thread, struct suspend_sampler *sampler,
                          enum syscall_site site, const struct snapshot *snapshot, uint64_t now)
{
    struct cpu_attribution *cpu_time = &thread->cpu_time;
    uint64_t weight = 0;
    if (site != SYSCALL_SITE_NONE) {
        cpu_attribution_note_wait(cpu_time);
        discard_read_cost(thread, sampler);
    }
    /* A thread that has only been in the ready queue is where the last sample found it. */
    bool has_moved =
        cpu_time->moved_at == now || !snapshot_is_same_place(&thread->latest.snapshot, snapshot);
    if (site == SYSCALL_SITE_OTHER)
        weight = cpu_attribution_take_kernel(cpu_time, thread->handle, sampler->interval);
    else if (site == SYSCALL_SITE_NONE && has_moved)
        weight = cpu_attribution_take(cpu_time, sampler->interval, now);
    if (!weight)
        return false;

    push_cpu(thread, sampler, weight, snapshot, now);
    bool is_usual = snapshot->registers.values[REGISTER_SP] ==
                    thread->usual.event.snapshot.registers.values[REGISTER_SP];
    if (cpu_attribution_vote(cpu_time, is_usual))
        kept_sample_set(&thread->usual, snapshot, sampler->stack);
    return true;
}

static void add_wait(struct sampled_thread *thread, struct suspend_sampler *sampler,
                     const struct observation *observation)
{
    sampled_thread_update_name(thread, sampler, observation->time);
    wait_sampling_add(thread, sampler, observation);
}

/* For an observation with a snapshot. True if it shows that the thread lives. */
static bool classify_and_attribute(struct sampled_thread *thread, struct suspend_sampler *sampler,
                                   struct observation *observation)
{
    enum syscall_site site =
        observation->state == NATIVE_RUNNING ? SYSCALL_SITE_NONE : SYSCALL_SITE_WAIT;
    if (observation->state != NATIVE_RUNNING && observation->state != NATIVE_WAITING)
        site = syscall_site_classify(&thread->process->sites, &sampler->waits,
                                     &thread->process->remote,
                                     observation->snapshot.registers.values[REGISTER_IP]);
    observation->is_blocked = site != SYSCALL_SITE_NONE;
    return attribute_cpu(thread, sampler, site, &observation->snapshot, observation->time) ||
           sampler->sees_waits;
}

bool thread_sampling_poll(struct sampled_thread *thread, struct suspend_sampler *sampler,
                          bool was_running, uint64_t now)
{
    unsigned reason = 0;
    struct observation observation = {.time = now, .is_blocked = true};
    observation.state = native_thread_state(&sampler->native, thread->handle, &reason);
    if (was_running && observation.state == NATIVE_READY)
        observation.state = NATIVE_RUNNING;
    if (observation.state == NATIVE_WAITING && !sampler->sees_waits)
        return false;
    if (observation.state == NATIVE_WAITING) {
        observation.kind = etw_wait_reason_kind(reason);
        observation.argument =
            native_call_argument(&sampler->native, thread->handle, sampler->waits.alert);
    }
    bool wants_stack = observation.state == NATIVE_RUNNING || sampler->sees_waits;
    enum stack_outcome outcome =
        stack_capture_take(thread, sampler, wants_stack, 0, &observation.snapshot);
    bool is_alive = outcome == STACK_TAKEN && classify_and_attribute(thread, sampler, &observation);
    if (outcome == STACK_FAILED && sampler->sees_waits) {
        outcome = stack_capture_take_suspended(thread, sampler, &observation.snapshot);
        if (outcome == STACK_FAILED)
            observation = (struct observation){.time = now, .is_blocked = true};
        is_alive = WaitForSingleObject(thread->handle, 0) == WAIT_TIMEOUT;
    }
    if (outcome == STACK_PENDING)
        sampled_thread_set_pending(thread, observation);
    else if (outcome != STACK_NOT_TRIED && is_alive && sampler->sees_waits)
        add_wait(thread, sampler, &observation);
    return is_alive;
}

static void attribute_pending_cpu(struct sampled_thread *thread, struct suspend_sampler *sampler,
                                  const struct snapshot *snapshot, uint64_t now)
{
    uint64_t weight = cpu_attribution_take_pending(&thread->cpu_time, thread->handle);
    if (weight)
        push_cpu(thread, sampler, weight, snapshot, now);
}

/* The thread has been in one place from the poll until now. */
static void add_pending_wait(struct sampled_thread *thread, struct suspend_sampler *sampler,
                             struct observation observation, uint64_t now)
{
    /* Polling a lock's owner overwrites the sampler's copy of the stack. */
    CLEANUP(buffer_deinit) struct buffer stack = {0};
    buffer_append(&stack, sampler->stack, observation.snapshot.size);
    add_wait(thread, sampler, &observation);
    if (stack.size)
        memcpy(sampler->stack, stack.bytes, stack.size);
    cpu_attribution_update(&thread->cpu_time, &sampler->clock, thread->handle, now);
    observation.time = now;
    add_wait(thread, sampler, &observation);
}

/* A thread whose request has long been pending is not where an earlier poll found it. */
static void attribute_without_stack(struct sampled_thread *thread, struct suspend_sampler *sampler,
                                    uint64_t now)
{
    struct observation observation = {.time = thread->pending.time, .is_blocked = true};
    attribute_pending_cpu(thread, sampler, &observation.snapshot, now);
    uint64_t pending_time = now - MIN(observation.time, now);
    bool is_ready = off_cpu_attribution_poll_count(&thread->off_cpu) &&
                    !thread->off_cpu.is_blocked && pending_time < MAX_READY_TIME &&
                    thread->pending.state != NATIVE_WAITING;
    if (sampler->sees_waits && pending_time > MAX_SHORT_PENDING_TIME && !is_ready)
        add_pending_wait(thread, sampler, observation, now);
}

/* False while the reply is pending. */
static bool collect_reply(struct sampled_thread *thread, struct suspend_sampler *sampler,
                          uint64_t now)
{
    struct observation observation = thread->pending;
    enum stack_outcome outcome = stack_capture_collect(thread, sampler, &observation.snapshot);
    if (outcome == STACK_FAILED)
        attribute_without_stack(thread, sampler, now);
    if (outcome != STACK_TAKEN)
        return outcome != STACK_PENDING;
    classify_and_attribute(thread, sampler, &observation);
    attribute_pending_cpu(thread, sampler, &observation.snapshot, now);
    if (sampler->sees_waits)
        add_pending_wait(thread, sampler, observation, now);
    return true;
}

static bool poll_wait(struct sampled_thread *thread, struct suspend_sampler *sampler, uint64_t now)
{
    /* The other readers are kept for threads that run. */
    if (sampler->watchdog.readers.outstanding >= MAX_READERS / 4)
        return false;
    bool is_alive = thread_sampling_poll(thread, sampler, false, now);
    uint64_t time = os_monotonic_time() - now;
    sampler->poll_time = (sampler->poll_time * (SMOOTHING - 1) + time) / SMOOTHING;
    return is_alive;
}

static bool has_saturated_cpus(struct sampled_thread *thread, const struct suspend_sampler *sampler,
                               uint64_t now)
{
    if (now >= thread->next_cpus_reading) {
        thread->cpus = native_thread_cpus(&sampler->native, thread->handle);
        thread->next_cpus_reading = now + SECOND;
    }
    return pinning_is_saturated(&sampler->pinning, thread->cpus);
}

bool thread_sampling_visit(struct sampled_thread *thread, struct suspend_sampler *sampler,
                           bool may_poll_wait)
{
    uint64_t now = os_monotonic_time();
    if (sampled_thread_is_pending(thread) && !collect_reply(thread, sampler, now))
        return true;
    uint64_t used = thread->cpu_time.used;
    bool may_run = cpu_attribution_update(&thread->cpu_time, &sampler->clock, thread->handle, now);
    bool is_due =
        sampler->sees_waits &&
        wait_sampling_is_due(thread, sampler, cpu_attribution_has_run(&thread->cpu_time), now) &&
        may_poll_wait;
    if (may_run || is_due)
        thread->next_life_check = 0;
    if (!may_poll_wait && (may_run || now - thread->cpu_time.moved_at < RECENT) &&
        has_saturated_cpus(thread, sampler, now)) {
        array_push(&sampler->candidates,
                   (struct candidate){thread, thread->cpu_time.used - used, .state = NATIVE_READY});
        return true;
    }
    if (is_due ? poll_wait(thread, sampler, now)
               : may_run && thread_sampling_poll(thread, sampler, false, now))
        return true;
    if (now < thread->next_life_check)
        return true;
    bool is_active = now - thread->cpu_time.moved_at < sampler->interval;
    thread->next_life_check = is_active ? 0 : now + LIFE_CHECK_INTERVAL;
    return WaitForSingleObject(thread->handle, 0) == WAIT_TIMEOUT;
}

void thread_sampling_finish(struct sampled_thread *thread, struct suspend_sampler *sampler,
                            bool has_ended)
{
    uint64_t now = MIN(os_monotonic_time(), sampler->deadline);
    struct queued_event *latest = &thread->latest;
    if (sampler->sees_waits && !has_ended && !off_cpu_attribution_poll_count(&thread->off_cpu) &&
        sampler->may_suspend)
        thread_sampling_poll(thread, sampler, false, now);
    if (sampled_thread_is_pending(thread) && !collect_reply(thread, sampler, now)) {
        attribute_without_stack(thread, sampler, now);
        context_request_close(&sampler->watchdog.readers, &thread->request);
    }
    cpu_attribution_update(&thread->cpu_time, &sampler->clock, thread->handle, now);
    discard_read_cost(thread, sampler);
    latest->weight =
        cpu_attribution_finish(&thread->cpu_time, latest->weight != 0, sampler->interval, now);
    if (latest->weight) {
        sampled_thread_update_name(thread, sampler, now);
        latest->snapshot = thread->usual.event.snapshot;
        sample_queue_push(&sampler->queue, latest, thread->usual.stack.bytes);
    }
    if (sampler->sees_waits) {
        uint64_t since_exit = native_time_since_exit(thread->handle);
        thread->cpu_reported += latest->weight;
        if (!off_cpu_attribution_poll_count(&thread->off_cpu))
            sampled_thread_update_name(thread, sampler, now);
        uint64_t end = os_monotonic_time();
        wait_sampling_close(thread, sampler, MIN(end - MIN(since_exit, end), now), since_exit);
    }
    struct queued_event ending = {.kind = EVENT_EXIT, .pid = latest->pid, .tid = latest->tid};
    if (has_ended)
        sample_queue_push(&sampler->queue, &ending, NULL);
    sampled_thread_destroy(thread);
}
