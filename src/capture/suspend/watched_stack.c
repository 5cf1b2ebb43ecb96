#include "capture/suspend/watched_stack.h"

#include <string.h>

#include "arch/registers.h"
#include "os/os.h"

/* A thread that has a CPU answers within microseconds. Wine takes a signal and several messages
 * for it, and cannot vouch for a late answer. */
#define PATIENCE (500 * MICROSECOND)
#define PATIENCE_UNDER_WINE (100 * MILLISECOND)
#define DEADLINE_MARGIN (2 * MILLISECOND)

/* All that need not lengthen the hold. */
static bool prepare_request(struct watched_thread *thread, struct watch *watch)
{
    uint64_t now = os_monotonic_time();
    if (watched_thread_is_awaited(thread) || now + DEADLINE_MARGIN >= watch->deadline ||
        !context_request_open(&watch->guardian.readers, &thread->request, thread->handle,
                              thread->home->remote.word_size, watch->pinning.affinity))
        return false;
    thread->early.bytes.size = 0;
    uint64_t patience = watch->native.is_wine ? PATIENCE_UNDER_WINE : PATIENCE;
    ticker_set_timer(watch->ticker, MIN(patience, watch->deadline - DEADLINE_MARGIN - now));
    return true;
}

static enum stack_outcome poll_request(struct watched_thread *thread, struct watch *watch,
                                       struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){0};
    struct context_readers *readers = &watch->guardian.readers;
    enum context_answer answer =
        context_request_poll(readers, thread->request, &snapshot->registers);
    if (answer == CONTEXT_PENDING)
        return STACK_PENDING;
    context_request_close(readers, &thread->request);
    return answer == CONTEXT_READ ? STACK_TAKEN : STACK_FAILED;
}

static enum stack_outcome ask(struct watched_thread *thread, struct watch *watch,
                              struct snapshot *snapshot)
{
    struct context_readers *readers = &watch->guardian.readers;
    context_request_send(readers, thread->request);
    for (;;) {
        bool has_time = ticker_wait_for(watch->ticker, readers->answered);
        enum stack_outcome outcome = poll_request(thread, watch, snapshot);
        if (outcome != STACK_PENDING || !has_time)
            return outcome;
    }
}

/* Gives the size of the copy in the watch, or 0 if the answer will be of no use. */
static size_t copy_ahead(struct watched_thread *thread, struct watch *watch)
{
    if (!context_request_leave_pending(&watch->guardian.readers, &watch->native, thread->request))
        return 0;
    return snapshot_copy_ahead(&thread->home->remote, &thread->bounds, watch->stack,
                               watch->max_stack);
}

static void keep_copy(struct watched_thread *thread, const struct watch *watch, size_t size)
{
    thread->early.end = thread->bounds.high;
    buffer_append(&thread->early.bytes, watch->stack, size);
}

static bool copy_stack(struct watched_thread *thread, struct watch *watch, bool wants_stack,
                       uint64_t section, struct snapshot *snapshot)
{
    const struct remote *remote = &thread->home->remote;
    if (section && awaited_lock_owner(remote, section) != thread->latest.tid)
        return false;
    uint64_t address = snapshot->registers.values[REGISTER_IP];
    if (wants_stack || call_site_recall(&thread->home->sites, address) != CALL_SITE_WAIT)
        snapshot_copy_stack(snapshot, remote, &thread->bounds, watch->stack, watch->max_stack);
    return true;
}

enum stack_outcome watched_stack_take(struct watched_thread *thread, struct watch *watch,
                                      bool wants_stack, uint64_t section, struct snapshot *snapshot)
{
    if (!thread->bounds.block)
        thread->bounds.block = native_thread_block(&watch->native, thread->handle);
    if (!prepare_request(thread, watch))
        return STACK_NOT_TRIED;
    struct suspend_record *record = guardian_record(&watch->guardian);
    if (!suspension_begin(record, &watch->native, thread->handle, thread->latest.tid)) {
        context_request_close(&watch->guardian.readers, &thread->request);
        return STACK_FAILED;
    }
    uint64_t began = os_monotonic_time();
    enum stack_outcome outcome = ask(thread, watch, snapshot);
    size_t size = outcome == STACK_PENDING ? copy_ahead(thread, watch) : 0;
    bool is_copied =
        outcome == STACK_TAKEN && copy_stack(thread, watch, wants_stack, section, snapshot);
    bool was_held = suspension_end(record, &watch->native, thread->handle);
    watch->pauses++;
    if (outcome == STACK_PENDING) {
        keep_copy(thread, watch, was_held && !section ? size : 0);
        watch->late_answers++;
        return STACK_PENDING;
    }
    watch->paused += os_monotonic_time() - began;
    return is_copied && was_held ? STACK_TAKEN : STACK_FAILED;
}

static enum stack_outcome ask_unheld(struct watched_thread *thread, struct watch *watch,
                                     struct snapshot *snapshot)
{
    if (native_suspend_count(&watch->native, thread->handle) <= 0)
        return STACK_FAILED;
    if (!prepare_request(thread, watch))
        return STACK_NOT_TRIED;
    enum stack_outcome outcome = ask(thread, watch, snapshot);
    if (outcome == STACK_PENDING) {
        size_t size = copy_ahead(thread, watch);
        bool is_still_pending = context_request_poll(&watch->guardian.readers, thread->request,
                                                     &snapshot->registers) == CONTEXT_PENDING;
        /* Once it has been resumed, it may have answered and run on before its reader could tell.
         */
        bool is_in_place =
            is_still_pending && native_suspend_count(&watch->native, thread->handle) > 0;
        keep_copy(thread, watch, is_in_place ? size : 0);
    }
    return outcome;
}

/* They may resume it at any time, so the copy counts only if it is in the same place afterwards. */
enum stack_outcome watched_stack_take_unheld(struct watched_thread *thread, struct watch *watch,
                                             struct snapshot *snapshot)
{
    enum stack_outcome outcome = ask_unheld(thread, watch, snapshot);
    if (outcome != STACK_TAKEN)
        return outcome;
    snapshot_copy_stack(snapshot, &thread->home->remote, &thread->bounds, watch->stack,
                        watch->max_stack);
    struct snapshot after;
    outcome = ask_unheld(thread, watch, &after);
    bool has_moved = outcome == STACK_TAKEN && !snapshot_is_same_place(snapshot, &after);
    return has_moved ? STACK_FAILED : outcome;
}

/* Those of 32-bit code in a system call come from memory that its next call overwrites. */
static bool can_be_stale(struct watched_thread *thread, const struct watch *watch,
                         const struct registers *registers)
{
    struct watched_home *home = thread->home;
    return registers->word_size == 4 &&
           call_site_classify(&home->sites, &watch->waits, &home->remote,
                              registers->values[REGISTER_IP]) != CALL_SITE_NONE;
}

enum stack_outcome watched_stack_collect(struct watched_thread *thread, struct watch *watch,
                                         struct snapshot *snapshot)
{
    enum stack_outcome outcome = poll_request(thread, watch, snapshot);
    if (outcome == STACK_PENDING)
        return outcome;
    bool is_taken = outcome == STACK_TAKEN && !can_be_stale(thread, watch, &snapshot->registers) &&
                    snapshot_take_from(snapshot, &thread->early, &thread->bounds, watch->stack);
    buffer_deinit(&thread->early.bytes);
    return is_taken ? STACK_TAKEN : STACK_FAILED;
}
