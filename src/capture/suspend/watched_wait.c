#include "capture/suspend/watched_wait.h"

#include <string.h>

#include "arch/registers.h"
#include "os/os.h"

#define RENEWAL_INTERVAL SECOND

static uint64_t used_by(const struct watched_thread *thread)
{
    return account_total(&thread->account);
}

static void push(const struct watched_thread *thread, struct watch *watch,
                 const struct kept_sample *sample, struct wall_share share)
{
    struct queued_event event = sample->event;
    event.pid = thread->latest.pid;
    event.tid = thread->latest.tid;
    memcpy(event.name, thread->latest.name, sizeof(event.name));
    event.kind = EVENT_WAIT;
    event.since = share.since;
    event.weight = share.weight;
    sample_queue_push(&watch->queue, &event, sample->stack.bytes);
}

/* Pays the wait that the thread was last found in. */
static void pay_wait(struct watched_thread *thread, struct watch *watch, struct wall_share share)
{
    if (!share.weight)
        return;
    struct queued_event *holder = &thread->holder.event;
    thread->wait.event.wakeup = holder->wakeup = holder->tid ? ++watch->wakeups : 0;
    if (holder->tid)
        sample_queue_push(&watch->queue, holder, thread->holder.stack.bytes);
    push(thread, watch, &thread->wait, share);
    thread->wait.event.wait.flags = 0;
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
static bool holds_on(const struct watched_thread *owner, const struct kept_sample *holder,
                     const struct watch *watch)
{
    return holder->event.tid == owner->latest.tid && owner->wall.is_blocked &&
           owner->wall.settled_until >= watch->tick_began &&
           is_same(holder, &owner->wait.event.snapshot, owner->wait.stack.bytes);
}

/* The owner is taken to be the holder only if it is still that while we hold it. All the waiters
 * for a lock in one tick share that look. */
static void find_holder(struct watched_thread *thread, struct watch *watch)
{
    struct kept_sample *seen = &watch->holder;
    uint64_t lock = thread->wait.event.wait.address;
    if (watch->held_lock != lock || seen->event.pid != thread->latest.pid) {
        uint32_t tid = awaited_lock_owner(&thread->home->remote, lock);
        struct watched_thread *owner = map_get_pointer(&thread->home->threads_by_id, tid, 0);
        if (owner && holds_on(owner, &thread->holder, watch))
            return;
        watch->held_lock = lock;
        seen->event = (struct queued_event){.pid = thread->latest.pid};
        struct snapshot snapshot;
        if (owner && owner != thread && watched_thread_snap_owner(owner, watch, lock, &snapshot)) {
            seen->event = owner->latest;
            seen->event.kind = EVENT_WAKEUP;
            kept_sample_set(seen, &snapshot, watch->stack);
        }
    }
    thread->holder.event = seen->event;
    kept_sample_set(&thread->holder, &seen->event.snapshot, seen->stack.bytes);
    if (seen->event.tid == thread->latest.tid)
        thread->holder.event.tid = 0;
}

bool watched_wait_is_due(struct watched_thread *thread, struct watch *watch, bool has_run,
                         uint64_t now)
{
    struct wall_account *wall = &thread->wall;
    bool is_exact = watch->clock.cycle > 0;
    wall_account_visit(wall, now, has_run, is_exact);
    if (is_exact && wall->is_blocked &&
        wall->trusted_until >= wall->settled_until + RENEWAL_INTERVAL) {
        if (thread->awaits_section)
            find_holder(thread, watch);
        pay_wait(thread, watch, wall_account_renew(wall, used_by(thread), now));
    }
    return now >= wall->due;
}

static void enter_wait(struct watched_thread *thread, struct watch *watch,
                       const struct finding *finding)
{
    struct watched_home *home = thread->home;
    uint64_t address = finding->argument;
    if (watch->native.is_wine)
        address = awaited_lock_search(&home->layout, &home->remote, thread->latest.tid,
                                      &finding->snapshot, watch->stack);
    struct awaited_lock lock = awaited_lock_at(&watch->native, &home->remote, address);
    kept_sample_set(&thread->wait, &finding->snapshot, watch->stack);
    thread->awaits_section = lock.is_critical_section;
    thread->wait.event.wait = (struct wait){
        .kind = lock.is_critical_section ? WAIT_LOCK : finding->kind, .address = lock.address};
}

void watched_wait_note(struct watched_thread *thread, struct watch *watch,
                       const struct finding *finding)
{
    struct wall_account *wall = &thread->wall;
    bool is_first = !wall_account_looks(wall);
    struct wall_look look = {
        .time = finding->time,
        .used = used_by(thread),
        .interval = watch->interval,
        .is_blocked = finding->is_blocked,
        .is_same = finding->is_blocked && wall->is_blocked &&
                   is_same(&thread->wait, &finding->snapshot, watch->stack),
        .is_exact = watch->clock.cycle > 0,
    };
    struct wall_payment payment = wall_account_pay(wall, &look);
    pay_wait(thread, watch, payment.earlier);
    if (!finding->is_blocked) {
        thread->ready.event.wait.kind = WAIT_PREEMPTED;
        kept_sample_set(&thread->ready, &finding->snapshot, watch->stack);
        if (payment.found.weight)
            push(thread, watch, &thread->ready, payment.found);
        return;
    }
    if (!look.is_same || !thread->wait.event.wait.address)
        enter_wait(thread, watch, finding);
    if (is_first && !thread->account.young_until)
        thread->wait.event.wait.flags = WAIT_BEGAN_EARLIER;
    if (thread->awaits_section)
        find_holder(thread, watch);
    else
        thread->holder.event.tid = 0;
    pay_wait(thread, watch, payment.found);
}

void watched_wait_close(struct watched_thread *thread, struct watch *watch, uint64_t end,
                        bool has_ended)
{
    struct wall_payment rest = wall_account_close(&thread->wall, thread->cpu_paid, end);
    /* We may learn of a thread's end long after its process has left the target. */
    thread->wait.event.time = thread->holder.event.time = thread->ready.event.time = end;
    if (thread->wall.is_blocked && !has_ended)
        thread->wait.event.wait.flags |= WAIT_UNFINISHED;
    pay_wait(thread, watch, rest.earlier);
    if (rest.found.weight)
        push(thread, watch, &thread->ready, rest.found);
}
