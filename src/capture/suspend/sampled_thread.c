#include "capture/suspend/sampled_thread.h"

#include <stdio.h>
#include <string.h>

#include "base/utf8.h"
#include "os/os.h"

#define NAMING_INTERVAL (250 * MILLISECOND)
#define RENAMING_WINDOW (60 * SECOND)

struct sampled_thread *sampled_thread_create(const struct suspend_sampler *sampler, HANDLE handle,
                                             struct process_shared *process, uint32_t tid,
                                             bool is_new)
{
    struct sampled_thread *thread = heap_allocate(1, sizeof(*thread));
    thread->handle = handle;
    thread->process = process;
    thread->latest =
        (struct queued_event){.kind = EVENT_CPU_SAMPLE, .pid = process->remote.pid, .tid = tid};
    uint64_t now = os_monotonic_time();
    cpu_attribution_init(&thread->cpu_time, &sampler->clock, handle, is_new, now);
    off_cpu_attribution_init(&thread->off_cpu, now);
    return thread;
}

void sampled_thread_update_name(struct sampled_thread *thread,
                                const struct suspend_sampler *sampler, uint64_t now)
{
    if (now < thread->next_naming)
        return;
    AUTO_FREE char *name = native_thread_name(&sampler->native, thread->handle);
    if (name) {
        utf8_cut(name, sizeof(thread->latest.name) - 1);
        if (thread->latest.name[0] && strcmp(name, thread->latest.name) != 0)
            thread->renames_until = now + RENAMING_WINDOW;
        snprintf(thread->latest.name, sizeof(thread->latest.name), "%s", name);
    }
    /* A thread tends to get its name just after its start, and one that is renamed may take a new
     * name for each job. */
    bool may_change = now < thread->cpu_time.young_until || now < thread->renames_until;
    thread->next_naming = may_change ? now : now + NAMING_INTERVAL;
}

void sampled_thread_set_pending(struct sampled_thread *thread, struct observation observation)
{
    thread->pending = observation;
    /* By the time of the reply, only its address can tell whether it has blocked. */
    thread->pending.state = observation.state == NATIVE_WAITING ? NATIVE_WAITING : NATIVE_UNSURE;
    cpu_attribution_note_pending(&thread->cpu_time, thread->handle);
}

void sampled_thread_destroy(struct sampled_thread *thread)
{
    map_remove(&thread->process->threads_by_id, thread->latest.tid, 0);
    CloseHandle(thread->handle);
    buffer_deinit(&thread->wait.stack);
    buffer_deinit(&thread->holder.stack);
    buffer_deinit(&thread->ready.stack);
    buffer_deinit(&thread->usual.stack);
    buffer_deinit(&thread->early.bytes);
    buffer_deinit(&thread->early.items);
    free(thread);
}
