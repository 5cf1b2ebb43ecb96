#include "report/findings/blocking.h"

#include <inttypes.h>

#include "analysis/waits/wait_io.h"
#include "report/number.h"

PRINTF_LIKE(2, 3) static const char *keep(struct findings *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = heap_format_list(format, arguments);
    va_end(arguments);
    return arena_copy(&findings->storage, text, strlen(text));
}

const char *blocking_lock_name(struct findings *findings, const struct wait_item *item)
{
    if (!item->lock)
        return "a lock";
    const struct lock *lock = &findings->waits->locks.items[item->lock];
    const char *name = findings_shorten(findings, lock->name);
    if (strncmp(name, "0x", 2) == 0)
        return keep(findings, "the lock at 0x%" PRIx64, lock->address);
    /* An address is name enough, and a deadlock's sentence has each lock twice. */
    const char *process = strstr(lock->name, " (pid ");
    if (process && strstr(lock->name, " 0x")) {
        name = keep(findings, "%.*s", (int)(process - lock->name), lock->name);
        return findings_shorten(findings, name);
    }
    return lock->goes_by_site || strchr(name, ' ') ? keep(findings, "the %s", name) : name;
}

const char *blocking_thread_name(struct findings *findings, uint32_t number)
{
    const struct thread *thread = &findings->query->table.recording.threads.items[number];
    if (!thread->tid || thread->tid == thread->pid)
        return keep(findings, "%s (pid %" PRIu32 ")",
                    findings_shorten(findings, thread->process_name), thread->pid);
    if (!*thread->name || strcmp(thread->name, thread->process_name) == 0)
        return keep(findings, "thread %" PRIu32, thread->tid);
    return keep(findings, "thread %s (%" PRIu32 ")", findings_shorten(findings, thread->name),
                thread->tid);
}

const char *blocking_count_threads(struct findings *findings, size_t count)
{
    return keep(findings, "%s thread%s", number_count(count).text, count == 1 ? "" : "s");
}

/* glibc's debug file gives its functions names such as ___pthread_cond_wait and __GI___poll. */
static const char *public_name(const char *name)
{
    name += strncmp(name, "__GI_", strlen("__GI_")) == 0 ? strlen("__GI_") : 0;
    return strncmp(name, "__", 2) == 0 ? name + strspn(name, "_") : name;
}

/* The file or the peer, or NULL. */
static const char *io_object_of(const struct findings *findings, const struct wait_item *item)
{
    return wait_io_includes(item->kind) ? waits_text(findings->waits, item->attributes->object)
                                        : NULL;
}

void blocking_append_place(struct findings *findings, struct finding *finding,
                           const struct wait_item *item)
{
    const char *site = findings_name(findings, finding, item->place.function);
    const char *object = io_object_of(findings, item);
    const struct wait_stack *stack = wait_stacks_read(&findings->stacks, item->key->stack);
    const char *call = wait_stacks_call_name(&findings->stacks, item->key->stack);
    struct buffer *text = &finding->text;
    if (item->lock && findings->waits->locks.items[item->lock].goes_by_site)
        buffer_format(text, "for %s", blocking_lock_name(findings, item));
    else if (item->lock)
        buffer_format(text, "for %s in %s", blocking_lock_name(findings, item), site);
    else if (object)
        buffer_format(text, "for %s in %s", findings_shorten(findings, object), site);
    else if (call && stack->site && !strstr(call, "+0x"))
        buffer_format(text, "in %s under %s", findings_shorten(findings, public_name(call)), site);
    else
        buffer_format(text, "in %s", site);
}

void blocking_append_state(struct findings *findings, struct finding *finding,
                           const struct wait_item *item)
{
    if (item->lock || io_object_of(findings, item))
        buffer_append_text(&finding->text, "waiting ");
    blocking_append_place(findings, finding, item);
}

size_t blocking_threads_in(const struct waits *waits, const struct wait_group *group)
{
    CLEANUP(map_deinit) struct map seen = {0};
    size_t count = 0;
    for (size_t index = 0; index < group->count; index++) {
        uint32_t task = waits->tasks[group->members[index]->key->thread];
        count += !map_get(&seen, task, 0);
        map_put(&seen, task, 0, 1);
    }
    return count;
}

/* A hang that goes on from one merged recording to the next is one fault. */
static bool leads_to_explained(const struct findings *findings, const struct wait_item *item)
{
    const struct waits *waits = findings->waits;
    const struct wait_item *last = waits->last_waits[waits->tasks[item->key->thread]];
    return item->key->flags & WAIT_IS_SUPERSEDED && last &&
           last->place.function == item->place.function && *blocking_is_explained(findings, last);
}

wait_list blocking_open_waits(const struct findings *findings)
{
    wait_list open = {0};
    if (!findings->waits)
        return open;
    array_each (item, &findings->waits->passed) {
        if (!(*item)->idle && !*blocking_is_explained(findings, *item) &&
            !((*item)->key->flags & WAIT_IS_RUNNING) && !leads_to_explained(findings, *item))
            array_push(&open, *item);
    }
    return open;
}

void blocking_explain(struct findings *findings, const struct wait_group *group)
{
    for (size_t index = 0; index < group->count; index++)
        *blocking_is_explained(findings, group->members[index]) = true;
}

bool blocking_request_awaits(struct findings *findings, const struct wait_item *item)
{
    const struct wait_stack *stack = wait_stacks_read(&findings->stacks, item->key->stack);
    return stack->handler && item->kind == WAIT_CONDITION && wait_stack_awaits(stack);
}

static uint32_t pid_of(const struct findings *findings, const struct wait_item *item)
{
    return findings->query->table.recording.threads.items[item->key->thread].pid;
}

void blocking_note_executor(struct findings *findings, const struct wait_item *item, uint64_t time)
{
    uint32_t pid = pid_of(findings, item);
    if (time > map_get(&findings->starved_executors, pid, 0))
        map_put(&findings->starved_executors, pid, 0, time);
}

uint64_t blocking_ranked_time(struct findings *findings, const struct wait_item *item,
                              uint64_t time)
{
    uint64_t cause = map_get(&findings->starved_executors, pid_of(findings, item), 0);
    return cause && blocking_request_awaits(findings, item) ? MIN(time, cause) : time;
}

struct evidence blocking_evidence(const struct findings *findings, const char *view,
                                  const struct wait_item *item)
{
    return (struct evidence){blocking_is_snapshot(findings) ? "states" : view,
                             .thread = item->key->thread};
}

uint64_t blocking_work_time(struct findings *findings)
{
    uint64_t time = findings->query->profile.total.weight;
    array_each (entry, &findings->waits->passed) {
        const struct wait_item *item = *entry;
        bool may_rest = item->kind == WAIT_SLEEP || item->kind == WAIT_CONDITION ||
                        item->kind == WAIT_OTHER || item->kind == WAIT_PIPE;
        if (!item->idle && !item->is_unknown && !wait_is_for_cpu(item->kind) &&
            (!may_rest || wait_stacks_read(&findings->stacks, item->key->stack)->handler))
            time += item->sum.weight;
    }
    return time;
}
