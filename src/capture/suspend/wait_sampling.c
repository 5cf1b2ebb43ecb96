#include "capture/suspend/wait_sampling.h"

#include <string.h>

#include "arch/registers.h"
#include "capture/suspend/stack_capture.h"
#include "os/os.h"

#define REPORT_INTERVAL SECOND

static uint64_t used_by(const struct sampled_thread *thread)
{
    return cpu_attribution_total(&thread->cpu_time);
}

static void push(const struct sampled_thread *thread, struct suspend_sampler *sampler,
                 const struct kept_sample *sample, struct time_span span)
{
    struct queued_event event = sample->event;
    event.pid = thread->latest.pid;
    event.tid = thread->latest.tid;
    memcpy(event.name, thread->latest.name, sizeof(event.name));
    event.kind = EVENT_WAIT;
    event.since = span.since;
    event.weight = span.weight;
    sample_queue_push(&sampler->queue, &event, sample->stack.bytes);
}

/* Queues a sample of the wait that the thread was last found in. */
static void report_wait(struct sampled_thread *thread, struct suspend_sampler *sampler,
                        struct time_span span)
{
    if (!span.weight)
        return;
    struct queued_event *holder = &thread->holder.event;
    thread->wait.event.wakeup = holder->wakeup = holder->tid ? ++sampler->wakeups : 0;
    if (holder->tid)
        sample_queue_push(&sampler->queue, holder, thread->holder.stack.bytes);
    push(thread, sampler, &thread->wait, span);
    thread->wait.event.wait.flags = WAIT_CONTINUES;
}

static bool is_same(const struct kept_sample *sample, const struct snapshot *snapshot,
                    const uint8_t *stack)
{
    const struct snapshot *kept = &sample->event.snapshot;
    return kept->size == snapshot->size &&
           kept->registers.values[REGISTER_IP] == snapshot->registers.values[REGISTER_IP] &&
           (!kept->size || memcmp(sample->stack.bytes, stack, kept->size) == 0);
}

/* Whether this tick has found the owner blocked just where it held the lock before. */
static bool still_holds(const struct sampled_thread *owner, const struct kept_sample *holder,
                        const struct suspend_sampler *sampler)
{
    return holder->event.tid == owner->latest.tid && owner->off_cpu.is_blocked &&
           owner->off_cpu.attributed_until >= sampler->tick_began &&
           is_same(holder, &owner->wait.event.snapshot, owner->wait.stack.bytes);
}

/* Copies the thread's stack to the sampler. False unless it was inside the section just then. */
static bool capture_owner(struct sampled_thread *thread, struct suspend_sampler *sampler,
                          uint64_t section, struct snapshot *snapshot)
{
    uint64_t now = os_monotonic_time();
    sampled_thread_update_name(thread, sampler, now);
    enum stack_outcome outcome = stack_capture_take(thread, sampler, true, section, snapshot);
    if (outcome == STACK_PENDING)
        sampled_thread_set_pending(thread, (struct observation){.time = now});
    return outcome == STACK_TAKEN;
}

/* The owner counts as the holder only if it still owns the lock while it is suspended. All waiters
 * for a lock in one tick share that poll. */
static void find_holder(struct sampled_thread *thread, struct suspend_sampler *sampler)
{
    struct kept_sample *seen = &sampler->holder;
    uint64_t lock = thread->wait.event.wait.address;
    if (sampler->held_lock != lock || seen->event.pid != thread->latest.pid) {
        uint32_t tid = awaited_lock_owner(&thread->process->remote, lock);
        struct sampled_thread *owner = map_get_pointer(&thread->process->threads_by_id, tid, 0);
        if (owner && still_holds(owner, &thread->holder, sampler))
            return;
        sampler->held_lock = lock;
        seen->event = (struct queued_event){.pid = thread->latest.pid};
        struct snapshot snapshot;
        if (owner && owner != thread && capture_owner(owner, sampler, lock, &snapshot)) {
            seen->event = owner->latest;
            seen->event.kind = EVENT_WAKEUP;
            kept_sample_set(seen, &snapshot, sampler->stack);
        }
    }
    thread->holder.event = seen->event;
    kept_sample_set(&thread->holder, &seen->event.snapshot, seen->stack.bytes);
    if (seen->event.tid == thread->latest.tid)
        thread->holder.event.tid = 0;
}

bool wait_sampling_is_due(struct sampled_thread *thread, struct suspend_sampler *sampler,
                          bool has_run, uint64_t now)
{
    struct off_cpu_attribution *off_cpu = &thread->off_cpu;
    bool is_exact = sampler->clock.cycle > 0;
    off_cpu_attribution_visit(off_cpu, now, has_run, is_exact);
    if (is_exact && off_cpu->is_blocked &&
        off_cpu->valid_until >= off_cpu->attributed_until + REPORT_INTERVAL) {
        if (thread->awaits_section)
            find_holder(thread, sampler);
        report_wait(thread, sampler, off_cpu_attribution_extend(off_cpu, used_by(thread), now));
    }
    return now >= off_cpu->slot.due;
}

static void enter_wait(struct sampled_thread *thread, struct suspend_sampler *sampler,
                       const struct observation *observation)
{
    struct process_shared *process = thread->process;
    uint64_t address = observation->argument;
    if (sampler->native.is_wine)
        address = awaited_lock_search(&process->layout, &process->remote, thread->latest.tid,
                                      &observation->snapshot, sampler->stack);
    struct awaited_lock lock = awaited_lock_at(&sampler->native, &process->remote, address);
    kept_sample_set(&thread->wait, &observation->snapshot, sampler->stack);
    thread->awaits_section = lock.is_critical_section;
    thread->wait.event.wait = (struct wait){
        .kind = lock.is_critical_section ? WAIT_LOCK : observation->kind, .address = lock.address};
}

void wait_sampling_add(struct sampled_thread *thread, struct suspend_sampler *sampler,
                       const struct observation *observation)
{
    struct off_cpu_attribution *off_cpu = &thread->off_cpu;
    bool is_first = !off_cpu_attribution_poll_count(off_cpu);
    struct off_cpu_poll poll = {
        .time = observation->time,
        .used = used_by(thread),
        .interval = sampler->interval,
        .is_blocked = observation->is_blocked,
        .is_same = observation->is_blocked && off_cpu->is_blocked &&
                   is_same(&thread->wait, &observation->snapshot, sampler->stack),
        .is_exact = sampler->clock.cycle > 0,
    };
    /* A run makes a poll due at once. */
    bool continues = poll.is_same && off_cpu->slot.due;
    struct off_cpu_spans spans = off_cpu_attribution_add_poll(off_cpu, &poll);
    report_wait(thread, sampler, spans.earlier);
    if (!observation->is_blocked) {
        thread->ready.event.wait.kind = WAIT_PREEMPTED;
        kept_sample_set(&thread->ready, &observation->snapshot, sampler->stack);
        if (spans.found.weight)
            push(thread, sampler, &thread->ready, spans.found);
        return;
    }
    unsigned continued = continues ? thread->wait.event.wait.flags & WAIT_CONTINUES : 0;
    if (!poll.is_same || !thread->wait.event.wait.address)
        enter_wait(thread, sampler, observation);
    thread->wait.event.wait.flags = (thread->wait.event.wait.flags & ~WAIT_CONTINUES) | continued;
    if (is_first && !thread->cpu_time.young_until)
        thread->wait.event.wait.flags = WAIT_BEGAN_EARLIER;
    if (thread->awaits_section)
        find_holder(thread, sampler);
    else
        thread->holder.event.tid = 0;
    report_wait(thread, sampler, spans.found);
}

void wait_sampling_close(struct sampled_thread *thread, struct suspend_sampler *sampler,
                         uint64_t end, bool has_ended)
{
    struct off_cpu_spans rest =
        off_cpu_attribution_finish(&thread->off_cpu, thread->cpu_reported, end);
    /* We may learn of a thread's end long after its process has left the target. */
    thread->wait.event.time = thread->holder.event.time = thread->ready.event.time = end;
    if (thread->off_cpu.is_blocked && !has_ended)
        thread->wait.event.wait.flags |= WAIT_UNFINISHED;
    report_wait(thread, sampler, rest.earlier);
    if (rest.found.weight)
        push(thread, sampler, &thread->ready, rest.found);
}
