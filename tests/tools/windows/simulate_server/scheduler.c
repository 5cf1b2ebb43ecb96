#include "scheduler.h"

#include <string.h>

#include "base/map.h"

#define SLICE (180 * MILLISECOND)
#define LONG_WAIT (31 * MILLISECOND) /* earns a new slice */
#define COST_OF_A_WAIT (SLICE / 36)
#define APC_TIME (3 * MICROSECOND)
#define STUCK_AT (2 * SECOND)
#define WORK_IN_DRIVER (300 * MILLISECOND)

enum {
    BOOST_OF_A_WAKEUP = 1,
    BOOST_OF_A_REQUEST = 2,
    FRAME_BYTES = 512,
};

struct scheduler scheduler;

uint64_t scheduler_draw(uint64_t below)
{
    return map_mix(map_mix(++scheduler.seed)) % below;
}

struct sim_thread *scheduler_add(enum owner owner, int priority)
{
    struct sim_thread *thread = heap_allocate(1, sizeof(*thread));
    *thread = (struct sim_thread){
        .tid = 4 * (scheduler.threads.count + 1),
        .owner = owner,
        .state = STATE_WAITING,
        .base_priority = priority,
        .priority = priority,
        .affinity = owner == OWNER_TARGET ? scheduler.target_cpus : UINT64_MAX,
        .cpu = scheduler_draw(scheduler.cpu_count),
        .slice_left = 1 + scheduler_draw(SLICE),
        .wake_at = NEVER,
        .state_since = scheduler.now,
        .apc_left = APC_TIME,
    };
    array_push(&scheduler.threads, thread);
    return thread;
}

static void set_state(struct sim_thread *thread, enum state state)
{
    if (thread->state == STATE_READY && !thread->fiber)
        scheduler.longest_ready = MAX(scheduler.longest_ready, scheduler.now - thread->state_since);
    thread->state = state;
    thread->state_since = scheduler.now;
}

static void run_on(struct sim_thread *thread, unsigned cpu)
{
    scheduler.running[cpu] = thread;
    thread->cpu = cpu;
    set_state(thread, STATE_RUNNING);
}

/* An idle CPU, or else one whose thread has a lower priority. Its last one comes first. */
static int find_cpu(const struct sim_thread *thread)
{
    for (int preempts = 0; preempts < 2; preempts++) {
        for (unsigned step = 0; step < scheduler.cpu_count; step++) {
            unsigned cpu = (thread->cpu + step) % scheduler.cpu_count;
            const struct sim_thread *running_now = scheduler.running[cpu];
            if (thread->affinity >> cpu & 1 &&
                (!running_now || (preempts && running_now->priority < thread->priority)))
                return (int)cpu;
        }
    }
    return -1;
}

static void make_ready(struct sim_thread *thread, bool was_preempted)
{
    for (int cpu; thread && (cpu = find_cpu(thread)) >= 0; was_preempted = true) {
        struct sim_thread *running_now = scheduler.running[cpu];
        run_on(thread, cpu);
        thread = running_now;
    }
    if (!thread)
        return;
    set_state(thread, STATE_READY);
    array_push(&scheduler.ready, thread);
    struct sim_thread **queue = scheduler.ready.items;
    if (was_preempted) {
        memmove((void *)(queue + 1), (void *)queue, (scheduler.ready.count - 1) * sizeof(void *));
        *queue = thread;
    }
}

static void leave_queue(const struct sim_thread *thread)
{
    size_t kept = 0;
    array_each (other, &scheduler.ready)
        if (*other != thread)
            scheduler.ready.items[kept++] = *other;
    scheduler.ready.count = kept;
}

static struct sim_thread *next_for(unsigned cpu)
{
    struct sim_thread *best = NULL;
    array_each (thread, &scheduler.ready)
        if ((*thread)->affinity >> cpu & 1 && (!best || (*thread)->priority > best->priority))
            best = *thread;
    return best;
}

void scheduler_stop(struct sim_thread *thread, enum state state)
{
    struct sim_thread *next = NULL;
    if (thread->state == STATE_RUNNING) {
        scheduler.running[thread->cpu] = NULL;
        next = next_for(thread->cpu);
    }
    leave_queue(next ?: thread);
    if (next)
        run_on(next, thread->cpu);
    set_state(thread, state);
}

void scheduler_wake(struct sim_thread *thread, int boost)
{
    if (thread->state != STATE_WAITING)
        return;
    if (scheduler.boosts)
        thread->priority = MAX(thread->priority, thread->base_priority + boost);
    if (scheduler.now - thread->state_since > LONG_WAIT)
        thread->slice_left = SLICE;
    else if (!thread->fiber)
        thread->slice_left -= MIN(thread->slice_left, COST_OF_A_WAIT);
    make_ready(thread, false);
}

void scheduler_set_affinity(struct sim_thread *thread, uint64_t affinity)
{
    thread->affinity = affinity;
    if (thread->state == STATE_READY ||
        (thread->state == STATE_RUNNING && !(affinity >> thread->cpu & 1))) {
        scheduler_stop(thread, STATE_WAITING);
        make_ready(thread, false);
    }
}

static void set_alarm(struct sim_thread *thread, uint64_t time)
{
    thread->wake_at = time;
    scheduler.next_wake = MIN(scheduler.next_wake, time);
}

void scheduler_spend(uint64_t time)
{
    scheduler.current->work_left = time;
    SwitchToFiber(scheduler.fiber);
}

void scheduler_block(uint64_t until)
{
    set_alarm(scheduler.current, until);
    scheduler_stop(scheduler.current, STATE_WAITING);
    scheduler_spend(5 * MICROSECOND);
    scheduler.current->wake_at = NEVER;
}

static bool has_apc(const struct sim_thread *thread)
{
    return (thread->requester || thread->has_suspend_apc) && thread->place != PLACE_DRIVER;
}

int scheduler_suspend(struct sim_thread *thread)
{
    if (!thread->suspensions++) {
        thread->suspended_at = scheduler.now;
        thread->has_suspend_apc = true;
        if (has_apc(thread))
            scheduler_wake(thread, 0);
    }
    return thread->suspensions - 1;
}

int scheduler_resume(struct sim_thread *thread)
{
    if (!thread->suspensions)
        return 0;
    if (!--thread->suspensions && thread->is_parked) {
        thread->is_parked = false;
        if (!thread->is_asleep)
            scheduler_wake(thread, BOOST_OF_A_WAKEUP);
    }
    return thread->suspensions + 1;
}

void scheduler_request(struct sim_thread *thread, CONTEXT *context)
{
    while (thread->requester)
        scheduler_block(scheduler.now + MILLISECOND);
    thread->requester = scheduler.current;
    thread->context = context;
    if (has_apc(thread))
        scheduler_wake(thread, BOOST_OF_A_REQUEST);
    scheduler_block(NEVER);
}

static void run_apc(struct sim_thread *thread)
{
    struct sim_thread *requester = thread->requester;
    thread->apc_left = APC_TIME;
    thread->requester = NULL;
    if (!requester) {
        thread->has_suspend_apc = false;
        thread->is_parked = thread->suspensions;
        return;
    }
    thread->context->Rip = address_of(thread->place);
    thread->context->Rsp = stack_base_of(thread) - FRAME_BYTES * (thread->place + 1ULL);
    thread->context->Rax = thread->progress;
    scheduler_wake(requester, 0);
}

static void enter(struct sim_thread *thread, enum place place, uint64_t min, uint64_t max)
{
    thread->place = place;
    thread->work_left = min + scheduler_draw(max - min + 1);
}

static void next_activity(struct sim_thread *thread)
{
    if (thread->place == PLACE_DRIVER) {
        thread->is_asleep = true;
    } else if (thread->behaviour == BEHAVIOUR_IDLE) {
        thread->place = PLACE_SLEEP;
        thread->is_asleep = true;
    } else if (thread->behaviour == BEHAVIOUR_STUCK && scheduler.now > STUCK_AT) {
        enter(thread, PLACE_DRIVER, WORK_IN_DRIVER, WORK_IN_DRIVER);
    } else if (thread->behaviour != BEHAVIOUR_BURSTS) {
        /* Threads differ, so that shares go wrong if some get more than their due. */
        enum place usual = thread->tid % 8 ? PLACE_PARSE : PLACE_RENDER;
        enter(thread, scheduler_draw(10) < 3 ? PLACE_QUERY : usual, MICROSECOND, 4 * MILLISECOND);
    } else if (thread->place == PLACE_BURST_START) {
        enter(thread, PLACE_BURST_END, 500 * MICROSECOND, 1500 * MICROSECOND);
    } else if (thread->place == PLACE_BURST_END) {
        thread->place = PLACE_SLEEP;
        thread->is_asleep = true;
        set_alarm(thread, scheduler.now + scheduler_draw(10 * MILLISECOND));
    } else {
        enter(thread, PLACE_BURST_START, 250 * MICROSECOND, 750 * MICROSECOND);
    }
}

static void end_slice(struct sim_thread *thread)
{
    thread->slice_left = SLICE;
    thread->priority = MAX(thread->priority - 1, thread->base_priority);
    const struct sim_thread *next = next_for(thread->cpu);
    if (next && next->priority >= thread->priority) {
        scheduler_stop(thread, STATE_WAITING);
        make_ready(thread, false);
    }
}

/* False if the thread has only to go on working. */
static bool act(struct sim_thread *thread)
{
    if (!thread->slice_left) {
        end_slice(thread);
    } else if (has_apc(thread)) {
        if (thread->apc_left)
            return false;
        run_apc(thread);
    } else if (thread->is_parked || thread->is_asleep) {
        scheduler_stop(thread, STATE_WAITING);
    } else if (thread->work_left) {
        return false;
    } else if (thread->fiber) {
        scheduler.current = thread;
        SwitchToFiber(thread->fiber);
    } else {
        next_activity(thread);
    }
    return true;
}

static void wake_due_threads(void)
{
    scheduler.next_wake = NEVER;
    array_each (each, &scheduler.threads) {
        struct sim_thread *thread = *each;
        if (thread->wake_at > scheduler.now) {
            set_alarm(thread, thread->wake_at);
            continue;
        }
        thread->wake_at = NEVER;
        thread->is_asleep = false;
        if (!thread->is_parked)
            scheduler_wake(thread, thread->fiber ? 0 : BOOST_OF_A_WAKEUP);
    }
}

static void charge(struct sim_thread *thread, uint64_t time)
{
    thread->used += time;
    thread->slice_left -= time;
    bool is_in_apc = has_apc(thread);
    *(is_in_apc ? &thread->apc_left : &thread->work_left) -= time;
    *(is_in_apc || thread->place == PLACE_DRIVER ? &thread->kernel_used : &thread->progress) +=
        time;
    if (!is_in_apc && thread->owner == OWNER_TARGET && scheduler.now < scheduler.counts_until)
        scheduler.time_in[thread->place] += time;
}

void scheduler_step(void)
{
    uint64_t time = MIN(scheduler.next_wake - scheduler.now, 10 * MILLISECOND);
    for (unsigned cpu = 0; cpu < scheduler.cpu_count; cpu++) {
        struct sim_thread *thread = scheduler.running[cpu];
        if (thread && act(thread))
            return;
        if (thread)
            time = MIN(MIN(time, thread->slice_left),
                       has_apc(thread) ? thread->apc_left : thread->work_left);
    }
    for (unsigned cpu = 0; cpu < scheduler.cpu_count; cpu++) {
        if (scheduler.running[cpu])
            charge(scheduler.running[cpu], time);
        else
            scheduler.idle[cpu] += time;
    }
    scheduler.now += time;
    if (scheduler.now >= scheduler.next_wake)
        wake_due_threads();
}
