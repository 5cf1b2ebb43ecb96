#include "capture/suspend/watched_thread.h"

#include <string.h>

#include "arch/registers.h"
#include "capture/suspend/watched_stack.h"
#include "capture/suspend/watched_wait.h"
#include "format/etl/events/etw_wait_reason.h"
#include "os/os.h"

#define NAMING_INTERVAL (250 * MILLISECOND)
/* A thread that ran so recently may begin another burst during a round of the CPUs. */
#define RECENT (30 * MILLISECOND)
#define LIFE_CHECK_INTERVAL SECOND
#define MAX_SHORT_SILENCE (250 * MILLISECOND)
/* Windows boosts a thread that has been ready for four seconds. */
#define MAX_READINESS (6 * SECOND)
/* The most that we take Wine to charge the thread that serves our reads. */
#define COST_OF_A_READ (300 * MICROSECOND)
#define COST_OF_FIRST_READS (40 * MILLISECOND)

enum {
    SMOOTHING = 32,
};

struct watched_thread *watched_thread_create(const struct watch *watch, HANDLE handle,
                                             struct watched_home *home, uint32_t tid,
                                             bool is_newborn)
{
    struct watched_thread *thread = heap_allocate(1, sizeof(*thread));
    thread->handle = handle;
    thread->home = home;
    thread->latest =
        (struct queued_event){.kind = EVENT_CPU_SAMPLE, .pid = home->remote.pid, .tid = tid};
    uint64_t now = os_monotonic_time();
    account_open(&thread->account, &watch->clock, handle, is_newborn, now);
    wall_account_open(&thread->wall, now);
    return thread;
}

static void learn_name(struct watched_thread *thread, const struct watch *watch, uint64_t now)
{
    if (now < thread->next_naming)
        return;
    /* A thread tends to get its name just after its start. */
    thread->next_naming = now < thread->account.young_until ? now : now + NAMING_INTERVAL;
    AUTO_FREE char *name = native_thread_name(&watch->native, thread->handle);
    if (name)
        snprintf(thread->latest.name, sizeof(thread->latest.name), "%s", name);
}

static void await(struct watched_thread *thread, struct finding finding)
{
    thread->awaited = finding;
    /* By the time of the answer, only its place can tell whether it has blocked. */
    thread->awaited.state = finding.state == NATIVE_WAITING ? NATIVE_WAITING : NATIVE_UNSURE;
    account_note_silence(&thread->account, thread->handle);
}

bool watched_thread_snap_owner(struct watched_thread *thread, struct watch *watch, uint64_t section,
                               struct snapshot *snapshot)
{
    uint64_t now = os_monotonic_time();
    learn_name(thread, watch, now);
    enum stack_outcome outcome = watched_stack_take(thread, watch, true, section, snapshot);
    if (outcome == STACK_PENDING)
        await(thread, (struct finding){.time = now});
    return outcome == STACK_TAKEN;
}

static void forgive_reads(struct watched_thread *thread, const struct watch *watch)
{
    if (thread->serves_reads && !thread->latest.weight)
        account_forgive(&thread->account, COST_OF_FIRST_READS + watch->pauses * COST_OF_A_READ);
}

static void push_cpu(struct watched_thread *thread, struct watch *watch, uint64_t weight,
                     const struct snapshot *snapshot, uint64_t now)
{
    learn_name(thread, watch, now);
    thread->cpu_paid += weight;
    thread->latest.weight = weight;
    thread->latest.snapshot = *snapshot;
    sample_queue_push(&watch->queue, &thread->latest, watch->stack);
}

/* False if the look yields no CPU sample. */
static bool pay_cpu(struct watched_thread *thread, struct watch *watch, enum call_site site,
                    const struct snapshot *snapshot, uint64_t now)
{
    struct account *account = &thread->account;
    uint64_t weight = 0;
    if (site != CALL_SITE_NONE) {
        account_note_wait(account);
        forgive_reads(thread, watch);
    }
    /* A thread that has only stood in line for a CPU is where the last sample left it. */
    bool has_moved =
        account->moved_at == now || !snapshot_is_same_place(&thread->latest.snapshot, snapshot);
    if (site == CALL_SITE_OTHER)
        weight = account_pay_kernel(account, thread->handle, watch->interval);
    else if (site == CALL_SITE_NONE && has_moved)
        weight = account_pay(account, watch->interval, now);
    if (!weight)
        return false;

    push_cpu(thread, watch, weight, snapshot, now);
    bool is_usual = snapshot->registers.values[REGISTER_SP] ==
                    thread->usual.event.snapshot.registers.values[REGISTER_SP];
    if (account_vote(account, is_usual))
        kept_sample_set(&thread->usual, snapshot, watch->stack);
    return true;
}

static void note_wait(struct watched_thread *thread, struct watch *watch,
                      const struct finding *finding)
{
    learn_name(thread, watch, finding->time);
    watched_wait_note(thread, watch, finding);
}

/* For a finding with a snapshot. True if it shows that the thread lives. */
static bool conclude(struct watched_thread *thread, struct watch *watch, struct finding *finding)
{
    enum call_site site = finding->state == NATIVE_RUNNING ? CALL_SITE_NONE : CALL_SITE_WAIT;
    if (finding->state != NATIVE_RUNNING && finding->state != NATIVE_WAITING)
        site = call_site_classify(&thread->home->sites, &watch->waits, &thread->home->remote,
                                  finding->snapshot.registers.values[REGISTER_IP]);
    finding->is_blocked = site != CALL_SITE_NONE;
    return pay_cpu(thread, watch, site, &finding->snapshot, finding->time) || watch->sees_waits;
}

bool watched_thread_look(struct watched_thread *thread, struct watch *watch, bool was_running,
                         uint64_t now)
{
    unsigned reason = 0;
    struct finding finding = {.time = now, .is_blocked = true};
    finding.state = native_thread_state(&watch->native, thread->handle, &reason);
    if (was_running && finding.state == NATIVE_READY)
        finding.state = NATIVE_RUNNING;
    if (finding.state == NATIVE_WAITING && !watch->sees_waits)
        return false;
    if (finding.state == NATIVE_WAITING) {
        finding.kind = etw_wait_reason_kind(reason);
        finding.argument = native_call_argument(&watch->native, thread->handle, watch->waits.alert);
    }
    bool wants_stack = finding.state == NATIVE_RUNNING || watch->sees_waits;
    enum stack_outcome outcome =
        watched_stack_take(thread, watch, wants_stack, 0, &finding.snapshot);
    bool is_alive = outcome == STACK_TAKEN && conclude(thread, watch, &finding);
    if (outcome == STACK_FAILED && watch->sees_waits) {
        outcome = watched_stack_take_unheld(thread, watch, &finding.snapshot);
        if (outcome == STACK_FAILED)
            finding = (struct finding){.time = now, .is_blocked = true};
        is_alive = WaitForSingleObject(thread->handle, 0) == WAIT_TIMEOUT;
    }
    if (outcome == STACK_PENDING)
        await(thread, finding);
    else if (outcome != STACK_NOT_TRIED && is_alive && watch->sees_waits)
        note_wait(thread, watch, &finding);
    return is_alive;
}

static void pay_silence(struct watched_thread *thread, struct watch *watch,
                        const struct snapshot *snapshot, uint64_t now)
{
    uint64_t weight = account_pay_silence(&thread->account, thread->handle);
    if (weight)
        push_cpu(thread, watch, weight, snapshot, now);
}

/* The thread has been in one place from the look until now. */
static void note_silence(struct watched_thread *thread, struct watch *watch, struct finding finding,
                         uint64_t now)
{
    /* The look at a lock's owner takes the place of the stack in the watch. */
    CLEANUP(buffer_deinit) struct buffer stack = {0};
    buffer_append(&stack, watch->stack, finding.snapshot.size);
    note_wait(thread, watch, &finding);
    if (stack.size)
        memcpy(watch->stack, stack.bytes, stack.size);
    account_update(&thread->account, &watch->clock, thread->handle, now);
    finding.time = now;
    note_wait(thread, watch, &finding);
}

/* A thread that has long been silent is not where an earlier look found it. */
static void settle_without_stack(struct watched_thread *thread, struct watch *watch, uint64_t now)
{
    struct finding finding = {.time = thread->awaited.time, .is_blocked = true};
    pay_silence(thread, watch, &finding.snapshot, now);
    uint64_t silence = now - MIN(finding.time, now);
    bool is_ready = wall_account_looks(&thread->wall) && !thread->wall.is_blocked &&
                    silence < MAX_READINESS && thread->awaited.state != NATIVE_WAITING;
    if (watch->sees_waits && silence > MAX_SHORT_SILENCE && !is_ready)
        note_silence(thread, watch, finding, now);
}

/* False while the thread has not answered. */
static bool collect_answer(struct watched_thread *thread, struct watch *watch, uint64_t now)
{
    struct finding finding = thread->awaited;
    enum stack_outcome outcome = watched_stack_collect(thread, watch, &finding.snapshot);
    if (outcome == STACK_FAILED)
        settle_without_stack(thread, watch, now);
    if (outcome != STACK_TAKEN)
        return outcome != STACK_PENDING;
    conclude(thread, watch, &finding);
    pay_silence(thread, watch, &finding.snapshot, now);
    if (watch->sees_waits)
        note_silence(thread, watch, finding, now);
    return true;
}

static bool look_at_wait(struct watched_thread *thread, struct watch *watch, uint64_t now)
{
    /* The other readers are kept for threads that run. */
    if (watch->guardian.readers.outstanding >= MAX_READERS / 4)
        return false;
    bool is_alive = watched_thread_look(thread, watch, false, now);
    uint64_t time = os_monotonic_time() - now;
    watch->look_time = (watch->look_time * (SMOOTHING - 1) + time) / SMOOTHING;
    return is_alive;
}

static bool has_saturated_cpus(struct watched_thread *thread, const struct watch *watch,
                               uint64_t now)
{
    if (now >= thread->next_cpus_reading) {
        thread->cpus = native_thread_cpus(&watch->native, thread->handle);
        thread->next_cpus_reading = now + SECOND;
    }
    return pinning_is_saturated(&watch->pinning, thread->cpus);
}

bool watched_thread_visit(struct watched_thread *thread, struct watch *watch, bool may_seek_wait)
{
    uint64_t now = os_monotonic_time();
    if (watched_thread_is_awaited(thread) && !collect_answer(thread, watch, now))
        return true;
    uint64_t used = thread->account.used;
    bool may_run = account_update(&thread->account, &watch->clock, thread->handle, now);
    bool is_due = watch->sees_waits &&
                  watched_wait_is_due(thread, watch, account_has_run(&thread->account), now) &&
                  may_seek_wait;
    if (may_run || is_due)
        thread->next_life_check = 0;
    if (!may_seek_wait && (may_run || now - thread->account.moved_at < RECENT) &&
        has_saturated_cpus(thread, watch, now)) {
        array_push(&watch->candidates,
                   (struct candidate){thread, thread->account.used - used, .state = NATIVE_READY});
        return true;
    }
    if (is_due ? look_at_wait(thread, watch, now)
               : may_run && watched_thread_look(thread, watch, false, now))
        return true;
    if (now < thread->next_life_check)
        return true;
    bool is_active = now - thread->account.moved_at < watch->interval;
    thread->next_life_check = is_active ? 0 : now + LIFE_CHECK_INTERVAL;
    return WaitForSingleObject(thread->handle, 0) == WAIT_TIMEOUT;
}

void watched_thread_destroy(struct watched_thread *thread, struct watch *watch, bool has_ended)
{
    uint64_t now = MIN(os_monotonic_time(), watch->deadline);
    struct queued_event *latest = &thread->latest;
    if (watch->sees_waits && !has_ended && !wall_account_looks(&thread->wall) && watch->may_hold)
        watched_thread_look(thread, watch, false, now);
    if (watched_thread_is_awaited(thread) && !collect_answer(thread, watch, now)) {
        settle_without_stack(thread, watch, now);
        context_request_close(&watch->guardian.readers, &thread->request);
    }
    account_update(&thread->account, &watch->clock, thread->handle, now);
    forgive_reads(thread, watch);
    latest->weight = account_close(&thread->account, latest->weight != 0, watch->interval, now);
    if (latest->weight) {
        learn_name(thread, watch, now);
        latest->snapshot = thread->usual.event.snapshot;
        sample_queue_push(&watch->queue, latest, thread->usual.stack.bytes);
    }
    if (watch->sees_waits) {
        uint64_t absence = native_time_since_exit(thread->handle);
        thread->cpu_paid += latest->weight;
        if (!wall_account_looks(&thread->wall))
            learn_name(thread, watch, now);
        uint64_t end = os_monotonic_time();
        watched_wait_close(thread, watch, MIN(end - MIN(absence, end), now), absence);
    }
    struct queued_event ending = {.kind = EVENT_EXIT, .pid = latest->pid, .tid = latest->tid};
    if (has_ended)
        sample_queue_push(&watch->queue, &ending, NULL);
    map_remove(&thread->home->threads_by_id, latest->tid, 0);
    CloseHandle(thread->handle);
    buffer_deinit(&thread->wait.stack);
    buffer_deinit(&thread->holder.stack);
    buffer_deinit(&thread->ready.stack);
    buffer_deinit(&thread->usual.stack);
    buffer_deinit(&thread->early.bytes);
    free(thread);
}
