#include "runtime/hotspot/threads.h"

#include "os/os.h"

#define MIN_REFRESH_INTERVAL (20 * MILLISECOND)
#define MAX_REFRESH_INTERVAL (500 * MILLISECOND)
#define MAX_UNSAMPLED_TIME SECOND /* after that, an id may be another thread's */

enum {
    MAX_THREADS = 1 << 16,
    LISTING_COST_RATIO = 100, /* listing the threads takes at most 1% of the time */
};

struct java_thread {
    uint32_t inner_tid;
    uint64_t next_refresh;
    uint64_t interval; /* a thread tends to get its name just after its start */
    struct buffer name;
};

static uint64_t id_of(const struct vm *vm, uint64_t thread)
{
    return vm_get(vm, vm_get(vm, thread, vm->layout.thread_system), vm->layout.thread_id);
}

static void list(struct java_threads *threads)
{
    const struct vm *vm = threads->objects.vm;
    const struct layout *layout = &vm->layout;
    threads->listed_at = live_now(threads->objects.vm->process);
    map_deinit(&threads->addresses);
    uint64_t all = layout->first_thread.size ? 0 : vm_get_static(vm, layout->threads);
    uint64_t count = vm_get(vm, all, layout->threads_length);
    CLEANUP(buffer_deinit) struct buffer copy = {0};
    struct cursor items = vm_copy(vm, vm_get(vm, all, layout->threads_items),
                                  MIN(count, MAX_THREADS) * vm->word_size, &copy);
    uint64_t thread =
        all ? cursor_unsigned(&items, vm->word_size) : vm_get_static(vm, layout->first_thread);
    for (size_t seen = 0; thread && seen < MAX_THREADS; seen++) {
        map_put(&threads->addresses, (uint32_t)id_of(vm, thread), 0, thread);
        thread =
            all ? cursor_unsigned(&items, vm->word_size) : vm_get(vm, thread, layout->next_thread);
    }
    threads->next_listing =
        threads->listed_at +
        (live_now(threads->objects.vm->process) - threads->listed_at) * LISTING_COST_RATIO;
}

static uint64_t find(struct java_threads *threads, uint32_t id)
{
    uint64_t thread = map_get(&threads->addresses, id, 0);
    return thread && (uint32_t)id_of(threads->objects.vm, thread) == id ? thread : 0;
}

static void refresh(struct java_threads *threads, struct java_thread *thread, uint64_t time)
{
    thread->interval = MIN(MAX(2 * thread->interval, MIN_REFRESH_INTERVAL), MAX_REFRESH_INTERVAL);
    thread->next_refresh = time + thread->interval;
    uint64_t address = find(threads, thread->inner_tid);
    if (!address && time > threads->listed_at &&
        live_now(threads->objects.vm->process) >= threads->next_listing) {
        list(threads);
        address = find(threads, thread->inner_tid);
    }
    CLEANUP(buffer_deinit) struct buffer name = {0};
    if (!address || !objects_read_thread_name(&threads->objects, address, &name))
        return;
    /* The main thread takes this name when it ends, and its last samples are read after that. */
    if (thread->name.size && strcmp(buffer_string(&name), "DestroyJavaVM") == 0)
        return;
    thread->name.size = 0;
    buffer_append(&thread->name, name.bytes, name.size);
}

static void evict_unsampled(struct java_threads *threads, uint64_t since)
{
    CLEANUP(map_deinit) struct map all = threads->known;
    threads->known = (struct map){0};
    map_each (entry, &all) {
        struct java_thread *thread = entry->pointer;
        if (thread->next_refresh >= since) {
            map_put_pointer(&threads->known, entry->first, 0, thread);
            continue;
        }
        buffer_deinit(&thread->name);
        free(thread);
    }
}

void java_threads_sweep(struct java_threads *threads)
{
    uint64_t now = live_now(threads->objects.vm->process);
    if (!sweep_is_due(&threads->sweeps, threads->known.count, now))
        return;
    evict_unsampled(threads,
                    threads->newest_sample - MIN(threads->newest_sample, MAX_UNSAMPLED_TIME));
    sweep_note_done(&threads->sweeps, threads->known.count, now);
}

const char *java_threads_name(struct java_threads *threads, uint32_t tid, uint64_t time)
{
    struct live_process *process = threads->objects.vm->process;
    threads->newest_sample = time;
    struct java_thread *thread = map_get_pointer(&threads->known, tid, 0);
    if (!thread) {
        thread = heap_allocate(1, sizeof(*thread));
        map_put_pointer(&threads->known, tid, 0, thread);
    }
    if (time > thread->next_refresh + MAX_UNSAMPLED_TIME) {
        thread->inner_tid = process->pid == process->inner_pid ? tid : live_inner_tid(process, tid);
        thread->name.size = thread->interval = 0;
    }
    if (time >= thread->next_refresh && thread->inner_tid)
        refresh(threads, thread, time);
    return thread->name.size ? buffer_string(&thread->name) : NULL;
}

void java_threads_deinit(struct java_threads *threads)
{
    evict_unsampled(threads, UINT64_MAX);
    map_deinit(&threads->addresses);
}
