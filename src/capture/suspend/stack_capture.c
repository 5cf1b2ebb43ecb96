#include "capture/suspend/stack_capture.h"

#include <string.h>

#include "arch/registers.h"
#include "os/os.h"

/* A thread that has a CPU replies within microseconds. Wine takes a signal and several messages for
 * it, and does not guarantee that late registers match the stack. */
#define REPLY_TIMEOUT (500 * MICROSECOND)
#define WINE_REPLY_TIMEOUT (100 * MILLISECOND)
#define DEADLINE_MARGIN (2 * MILLISECOND)

/* Wine has no environment block for a thread until it runs, which may be after it was suspended. */
static struct snapshot_bounds *find_bounds(struct sampled_thread *thread,
                                           const struct suspend_sampler *sampler)
{
    if (!thread->bounds.teb)
        thread->bounds.teb = native_thread_teb(&sampler->native, thread->handle);
    return &thread->bounds;
}

struct remote_memory {
    struct target_memory memory;
    const struct remote *remote;
};

static enum memory_status read_remote(struct target_memory *memory, uint64_t address, void *into,
                                      size_t size)
{
    return remote_read(CONTAINER_OF(memory, struct remote_memory, memory)->remote, address, into,
                       size)
               ? MEMORY_OK
               : MEMORY_UNREADABLE;
}

/* `registers` is NULL for a thread that has yet to reply. */
static struct cursor follow_plan(struct sampled_thread *thread, struct suspend_sampler *sampler,
                                 const struct registers *registers)
{
    struct remote_memory memory = {{.read = read_remote}, &thread->process->remote};
    return plan_runner_run(&sampler->runner, plan_set_get(&sampler->plans, memory.remote->pid),
                           &(struct plan_subject){&memory.memory, registers, thread->bounds.teb,
                                                  thread->latest.tid,
                                                  .max_size = SUSPEND_MAX_ITEMS / 2});
}

static void append_items(struct snapshot *snapshot, struct suspend_sampler *sampler,
                         struct cursor items)
{
    snapshot->items_size = MIN(items.left, (size_t)SUSPEND_MAX_ITEMS);
    if (snapshot->items_size)
        memcpy(sampler->stack + snapshot->size, items.next, snapshot->items_size);
    snapshot->size += snapshot->items_size;
}

static void copy_stack_and_items(struct sampled_thread *thread, struct suspend_sampler *sampler,
                                 struct snapshot *snapshot)
{
    snapshot_copy_stack(snapshot, &thread->process->remote, find_bounds(thread, sampler),
                        sampler->stack, sampler->max_stack);
    append_items(snapshot, sampler, follow_plan(thread, sampler, &snapshot->registers));
}

/* Does all that can be done before the suspension. */
static bool prepare_request(struct sampled_thread *thread, struct suspend_sampler *sampler)
{
    uint64_t now = os_monotonic_time();
    if (sampled_thread_is_pending(thread) || now + DEADLINE_MARGIN >= sampler->deadline ||
        !context_request_open(&sampler->watchdog.readers, &thread->request, thread->handle,
                              thread->process->remote.word_size, sampler->pinning.affinity))
        return false;
    thread->early.bytes.size = 0;
    uint64_t timeout = sampler->native.is_wine ? WINE_REPLY_TIMEOUT : REPLY_TIMEOUT;
    ticker_set_timer(sampler->ticker, MIN(timeout, sampler->deadline - DEADLINE_MARGIN - now));
    return true;
}

static enum stack_outcome poll_request(struct sampled_thread *thread,
                                       struct suspend_sampler *sampler, struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){0};
    struct context_readers *readers = &sampler->watchdog.readers;
    enum context_reply reply = context_request_poll(readers, thread->request, &snapshot->registers);
    if (reply == CONTEXT_PENDING)
        return STACK_PENDING;
    context_request_close(readers, &thread->request);
    return reply == CONTEXT_READ ? STACK_TAKEN : STACK_FAILED;
}

static enum stack_outcome request_registers(struct sampled_thread *thread,
                                            struct suspend_sampler *sampler,
                                            struct snapshot *snapshot)
{
    struct context_readers *readers = &sampler->watchdog.readers;
    context_request_send(readers, thread->request);
    for (;;) {
        bool has_time = ticker_wait_for(sampler->ticker, readers->replied);
        enum stack_outcome outcome = poll_request(thread, sampler, snapshot);
        if (outcome != STACK_PENDING || !has_time)
            return outcome;
    }
}

/* Gives the size of the copy in the sampler, or 0 if the reply will be of no use. */
static size_t copy_ahead(struct sampled_thread *thread, struct suspend_sampler *sampler)
{
    if (!context_request_leave_pending(&sampler->watchdog.readers, &sampler->native,
                                       thread->request))
        return 0;
    size_t size = snapshot_copy_ahead(&thread->process->remote, find_bounds(thread, sampler),
                                      sampler->stack, sampler->max_stack);
    struct cursor items = follow_plan(thread, sampler, NULL);
    thread->early.items.size = 0;
    buffer_append(&thread->early.items, items.next, items.left);
    return size;
}

static void keep_copy(struct sampled_thread *thread, const struct suspend_sampler *sampler,
                      size_t size)
{
    thread->early.end = thread->bounds.high;
    buffer_append(&thread->early.bytes, sampler->stack, size);
}

static bool copy_stack(struct sampled_thread *thread, struct suspend_sampler *sampler,
                       bool wants_stack, uint64_t section, struct snapshot *snapshot)
{
    const struct remote *remote = &thread->process->remote;
    if (section && awaited_lock_owner(remote, section) != thread->latest.tid)
        return false;
    uint64_t address = snapshot->registers.values[REGISTER_IP];
    if (wants_stack ||
        syscall_site_find_cached(&thread->process->sites, address) != SYSCALL_SITE_WAIT)
        copy_stack_and_items(thread, sampler, snapshot);
    return true;
}

enum stack_outcome stack_capture_take(struct sampled_thread *thread,
                                      struct suspend_sampler *sampler, bool wants_stack,
                                      uint64_t section, struct snapshot *snapshot)
{
    find_bounds(thread, sampler); /* now if possible, to keep the suspension short */
    if (!prepare_request(thread, sampler))
        return STACK_NOT_TRIED;
    struct suspend_record *record = watchdog_record(&sampler->watchdog);
    if (!suspension_begin(record, &sampler->native, thread->handle, thread->latest.tid)) {
        context_request_close(&sampler->watchdog.readers, &thread->request);
        return STACK_FAILED;
    }
    uint64_t began = os_monotonic_time();
    enum stack_outcome outcome = request_registers(thread, sampler, snapshot);
    size_t size = outcome == STACK_PENDING ? copy_ahead(thread, sampler) : 0;
    bool is_copied =
        outcome == STACK_TAKEN && copy_stack(thread, sampler, wants_stack, section, snapshot);
    bool stayed_suspended = suspension_end(record, &sampler->native, thread->handle);
    sampler->suspensions++;
    if (outcome == STACK_PENDING) {
        keep_copy(thread, sampler, stayed_suspended && !section ? size : 0);
        sampler->late_replies++;
        return STACK_PENDING;
    }
    sampler->suspended_time += os_monotonic_time() - began;
    return is_copied && stayed_suspended ? STACK_TAKEN : STACK_FAILED;
}

static enum stack_outcome request_if_suspended(struct sampled_thread *thread,
                                               struct suspend_sampler *sampler,
                                               struct snapshot *snapshot)
{
    if (native_suspend_count(&sampler->native, thread->handle) <= 0)
        return STACK_FAILED;
    if (!prepare_request(thread, sampler))
        return STACK_NOT_TRIED;
    enum stack_outcome outcome = request_registers(thread, sampler, snapshot);
    if (outcome == STACK_PENDING) {
        size_t size = copy_ahead(thread, sampler);
        bool is_still_pending = context_request_poll(&sampler->watchdog.readers, thread->request,
                                                     &snapshot->registers) == CONTEXT_PENDING;
        /* Once it has been resumed, it may have replied and run on before its reader could tell. */
        bool is_in_place =
            is_still_pending && native_suspend_count(&sampler->native, thread->handle) > 0;
        keep_copy(thread, sampler, is_in_place ? size : 0);
    }
    return outcome;
}

/* Whoever suspended it may resume it at any time, so the copy counts only if its registers are the
 * same afterwards. */
enum stack_outcome stack_capture_take_suspended(struct sampled_thread *thread,
                                                struct suspend_sampler *sampler,
                                                struct snapshot *snapshot)
{
    enum stack_outcome outcome = request_if_suspended(thread, sampler, snapshot);
    if (outcome != STACK_TAKEN)
        return outcome;
    copy_stack_and_items(thread, sampler, snapshot);
    struct snapshot after;
    outcome = request_if_suspended(thread, sampler, &after);
    bool has_moved = outcome == STACK_TAKEN && !snapshot_is_same_place(snapshot, &after);
    return has_moved ? STACK_FAILED : outcome;
}

/* The registers of 32-bit code in a system call come from memory that its next call overwrites. */
static bool can_be_stale(struct sampled_thread *thread, const struct suspend_sampler *sampler,
                         const struct registers *registers)
{
    struct process_shared *process = thread->process;
    return registers->word_size == 4 &&
           syscall_site_classify(&process->sites, &sampler->waits, &process->remote,
                                 registers->values[REGISTER_IP]) != SYSCALL_SITE_NONE;
}

enum stack_outcome stack_capture_collect(struct sampled_thread *thread,
                                         struct suspend_sampler *sampler, struct snapshot *snapshot)
{
    enum stack_outcome outcome = poll_request(thread, sampler, snapshot);
    if (outcome == STACK_PENDING)
        return outcome;
    bool is_taken = outcome == STACK_TAKEN &&
                    !can_be_stale(thread, sampler, &snapshot->registers) &&
                    snapshot_take_from(snapshot, &thread->early, &thread->bounds, sampler->stack);
    if (is_taken)
        append_items(snapshot, sampler,
                     cursor_over(thread->early.items.bytes, thread->early.items.size));
    buffer_deinit(&thread->early.bytes);
    buffer_deinit(&thread->early.items);
    return is_taken ? STACK_TAKEN : STACK_FAILED;
}
