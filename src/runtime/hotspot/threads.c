#include "runtime/hotspot/threads.h"

#include "os/os.h"
#include "process/ids.h"

#define MIN_RETRY (20 * MILLISECOND)
#define MAX_RETRY (500 * MILLISECOND)
#define MAX_UNSAMPLED_TIME SECOND /* after that, an id may be another thread's */
#define CHURN_WINDOW (5 * SECOND)
#define MAX_INITIAL_TIME (50 * MILLISECOND)

enum {
    MAX_THREADS = 1 << 16,
    LISTING_COST_RATIO = 100, /* listing the threads takes at most 1% of the time */
    URGENT_COST_RATIO = 4,    /* or a quarter, while locks are being read */
    MAX_CHANGES_IN_8_READS = 1,
    MAX_CHANGES_IN_64_READS = 6,
};

struct reading {
    uint64_t time;
    struct buffer name; /* empty if there has been no read */
};

struct java_thread {
    uint32_t inner_tid;
    uint64_t address; /* of its JavaThread, or 0 */
    uint64_t next_search;
    uint64_t search_interval;
    struct thread_name_place place;
    struct reading before; /* the sample at hand lies between these two */
    struct reading after;
    uint64_t tried_at; /* a read that fails leaves `after` as it was */
    uint64_t changes;  /* a bit for each of the last reads, set if it found a new name */
    bool has_changed;
    uint64_t sampled_at;

    /* What the system has told: */
    bool was_seen_to_start;
    bool has_unreported_renames; /* a sample has shown one that no event reported */
    uint32_t rename_count;
    uint64_t renamed_at;
    struct buffer system_name; /* at its last sample; empty if it has been renamed since */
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
    threads->all.count = 0;
    uint64_t all = layout->first_thread.size ? 0 : vm_get_static(vm, layout->threads);
    uint64_t count = vm_get(vm, all, layout->threads_length);
    CLEANUP(buffer_deinit) struct buffer copy = {0};
    struct cursor items = vm_copy(vm, vm_get(vm, all, layout->threads_items),
                                  MIN(count, MAX_THREADS) * vm->word_size, &copy);
    uint64_t thread =
        all ? cursor_unsigned(&items, vm->word_size) : vm_get_static(vm, layout->first_thread);
    for (size_t seen = 0; thread && seen < MAX_THREADS; seen++) {
        map_put(&threads->addresses, (uint32_t)id_of(vm, thread), 0, thread);
        array_push(&threads->all, thread);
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

static void destroy(struct java_thread *thread)
{
    if (!thread)
        return;
    buffer_deinit(&thread->before.name);
    buffer_deinit(&thread->after.name);
    buffer_deinit(&thread->system_name);
    free(thread);
}

static void destroy_all(struct map *threads)
{
    map_each (entry, threads)
        destroy(entry->pointer);
    map_deinit(threads);
}

static void set_text(struct buffer *buffer, const char *text)
{
    buffer->size = 0;
    buffer_append(buffer, text, strlen(text));
}

static bool has_text(struct buffer *buffer, const char *text)
{
    return strcmp(buffer_string(buffer), text) == 0;
}

/* Most threads that are not found are the JVM's own, so they are searched for ever more rarely. */
static uint64_t locate(struct java_threads *threads, struct java_thread *thread, uint64_t time)
{
    if (!thread->inner_tid || time < thread->next_search)
        return 0;
    uint64_t address = find(threads, thread->inner_tid);
    if (!address && time > threads->listed_at &&
        live_now(threads->objects.vm->process) >= threads->next_listing) {
        list(threads);
        address = find(threads, thread->inner_tid);
    }
    thread->search_interval =
        address ? 0 : MIN(MAX(2 * thread->search_interval, MIN_RETRY), MAX_RETRY);
    thread->next_search = time + thread->search_interval;
    return address;
}

/* The result lasts until the next call. NULL if it cannot be read, as after the thread's exit. */
static const char *present_name(struct java_threads *threads, struct java_thread *thread,
                                uint64_t time)
{
    struct buffer *name = &threads->scratch;
    if (!thread->changes && objects_has_same_thread_name(&threads->objects, thread->place)) {
        set_text(name, buffer_string(&thread->after.name));
        return buffer_string(name);
    }
    thread->address = locate(threads, thread, time);
    if (!thread->address ||
        !objects_read_thread_name(&threads->objects, thread->address, name, &thread->place))
        return NULL;
    /* The main thread takes this name when it ends, and its last samples are read after that. */
    return thread->after.name.size && has_text(name, "DestroyJavaVM") ? NULL : buffer_string(name);
}

/* Without events, a new String is the only trace of a name that was left and taken again. The
 * collector moves Strings too, but then they have aged, or mostly their thread has moved as well.
 */
static bool has_new_string(const struct objects *objects, const struct java_thread *thread,
                           struct thread_name_place old)
{
    bool has_events = thread->rename_count && !thread->has_unreported_renames;
    return !has_events && old.object == thread->place.object &&
           old.string != thread->place.string && !objects_has_aged(objects, thread->place.string);
}

static void read_name(struct java_threads *threads, struct java_thread *thread, uint64_t time)
{
    thread->tried_at = MAX(live_now(threads->objects.vm->process), time);
    struct thread_name_place old = thread->place;
    const char *name = present_name(threads, thread, time);
    struct reading *after = &thread->after;
    thread->before.time = after->time;
    set_text(&thread->before.name, buffer_string(&after->name));
    bool has_changed =
        name && after->name.size &&
        (!has_text(&after->name, name) || has_new_string(&threads->objects, thread, old));
    thread->changes = thread->changes << 1 | has_changed;
    if (name) {
        after->time = thread->tried_at;
        set_text(&after->name, name);
    }
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void java_threads_read_all(struct java_threads *threads)
{
    list(threads);
    threads->next_listing = 0;
    uint64_t deadline = threads->listed_at + MAX_INITIAL_TIME;
    AUTO_ARRAY id_list ids = {0};
    map_each (entry, &threads->addresses)
        array_push(&ids, (uint32_t)entry->first);
    /* A replay must make the same reads. */
    array_sort(&ids, compare_ids);
    array_each (id, &ids) {
        struct java_thread *thread = heap_allocate(1, sizeof(*thread));
        thread->inner_tid = *id;
        map_put_pointer(&threads->initial, *id, 0, thread);
        read_name(threads, thread, 0);
        if (thread->tried_at > deadline)
            break;
    }
}

static struct java_thread *find_or_add(struct java_threads *threads, uint32_t tid)
{
    struct java_thread *thread = map_get_pointer(&threads->known, tid, 0);
    if (!thread) {
        thread = heap_allocate(1, sizeof(*thread));
        map_put_pointer(&threads->known, tid, 0, thread);
    }
    return thread;
}

static void note_rename(struct java_thread *thread, uint64_t time)
{
    thread->rename_count++;
    thread->renamed_at = MAX(thread->renamed_at, time);
    thread->system_name.size = 0;
}

void java_threads_apply(struct java_threads *threads, const struct event *event)
{
    if (event->kind == EVENT_RENAME) {
        note_rename(find_or_add(threads, event->tid), event->time);
        return;
    }
    /* A thread may be sampled after its exit, so the sweep is left to evict it. */
    if (event->kind != EVENT_START)
        return;
    destroy(map_get_pointer(&threads->known, event->tid, 0));
    map_remove(&threads->known, event->tid, 0);
    find_or_add(threads, event->tid)->was_seen_to_start = true;
}

static void identify(struct java_threads *threads, struct java_thread *thread, uint32_t tid)
{
    struct live_process *process = threads->objects.vm->process;
    thread->inner_tid = process->pid == process->inner_pid ? tid : live_inner_tid(process, tid);
    struct java_thread *initial = map_get_pointer(&threads->initial, thread->inner_tid, 0);
    map_remove(&threads->initial, thread->inner_tid, 0);
    if (initial && !thread->was_seen_to_start && !thread->tried_at) {
        set_text(&thread->after.name, buffer_string(&initial->after.name));
        thread->tried_at = thread->after.time = initial->after.time;
        thread->address = initial->address;
        thread->place = initial->place;
    }
    destroy(initial);
}

static bool begins_with(struct buffer *name, const char *start)
{
    return strncmp(buffer_string(name), start, strlen(start)) == 0;
}

/* If so, it may have come back to its name between two reads, with no event to tell. */
static bool is_renamed_constantly(const struct java_thread *thread)
{
    return __builtin_popcount((uint8_t)thread->changes) > MAX_CHANGES_IN_8_READS ||
           __builtin_popcountll(thread->changes) > MAX_CHANGES_IN_64_READS;
}

static struct buffer *choose_name(struct java_thread *thread, const char *system_name)
{
    struct buffer *before = &thread->before.name;
    struct buffer *after = &thread->after.name;
    /* A new thread has been renamed once, by the JVM. */
    if (!before->size)
        return !thread->rename_count || (thread->was_seen_to_start && thread->rename_count == 1 &&
                                         begins_with(after, system_name))
                   ? after
                   : NULL;
    if (thread->renamed_at > thread->before.time || is_renamed_constantly(thread))
        return NULL;
    if (thread->has_unreported_renames && !begins_with(before, system_name))
        return NULL;
    bool was_renamed_later = begins_with(before, system_name) && !begins_with(after, system_name);
    return !(thread->changes & 1) || was_renamed_later ? before : NULL;
}

const char *java_threads_name(struct java_threads *threads, const struct thread *sampled,
                              uint64_t time)
{
    threads->newest_sample = MAX(threads->newest_sample, time);
    struct java_thread *thread = find_or_add(threads, sampled->tid);
    if (!thread->sampled_at || (!thread->address && time > thread->sampled_at + MAX_UNSAMPLED_TIME))
        identify(threads, thread, sampled->tid);
    thread->sampled_at = time;
    /* Not every engine reports renames. */
    if (!has_text(&thread->system_name, sampled->name)) {
        thread->has_unreported_renames |= thread->system_name.size;
        if (thread->system_name.size)
            note_rename(thread, time);
        set_text(&thread->system_name, sampled->name);
    }
    if (time > thread->tried_at) {
        read_name(threads, thread, time);
        bool is_system_name_enough = has_text(&thread->before.name, sampled->name) ||
                                     has_text(&thread->after.name, sampled->name);
        if (thread->changes & 1 && thread->has_changed && !is_system_name_enough)
            threads->churn_until = time + CHURN_WINDOW;
        thread->has_changed |= thread->changes;
    }
    struct buffer *name = choose_name(thread, sampled->name);
    return name && name->size ? buffer_string(name) : NULL;
}

const java_thread_list *java_threads_list(struct java_threads *threads)
{
    const struct vm *vm = threads->objects.vm;
    uint64_t rest = MAX(threads->next_listing, threads->listed_at) - threads->listed_at;
    if (vm->time > threads->listed_at &&
        live_now(vm->process) >= threads->listed_at + rest / LISTING_COST_RATIO * URGENT_COST_RATIO)
        list(threads);
    return &threads->all;
}

uint64_t java_threads_address(struct java_threads *threads, uint32_t tid)
{
    const struct java_thread *thread = map_get_pointer(&threads->known, tid, 0);
    if (!thread || !thread->inner_tid)
        return 0;
    uint64_t address = find(threads, thread->inner_tid);
    if (address)
        return address;
    java_threads_list(threads);
    return find(threads, thread->inner_tid);
}

uint32_t java_threads_tid(struct java_threads *threads, uint64_t address)
{
    const struct vm *vm = threads->objects.vm;
    uint32_t id = (uint32_t)id_of(vm, address);
    return id ? live_outer_tid(vm->process, id) : 0;
}

/* An idle thread's last name is worth keeping, as the read before its next sample. */
static void evict_gone(struct java_threads *threads, struct map *kept)
{
    CLEANUP(map_deinit) struct map all = *kept;
    *kept = (struct map){0};
    map_each (entry, &all) {
        struct java_thread *thread = entry->pointer;
        uint64_t seen_at = MAX(thread->sampled_at, thread->renamed_at);
        if (seen_at + MAX_UNSAMPLED_TIME >= threads->newest_sample ||
            (thread->address && find(threads, thread->inner_tid)))
            map_put_pointer(kept, entry->first, 0, thread);
        else
            destroy(thread);
    }
}

void java_threads_sweep(struct java_threads *threads)
{
    uint64_t now = live_now(threads->objects.vm->process);
    if (!sweep_is_due(&threads->sweeps, threads->known.count, now))
        return;
    evict_gone(threads, &threads->known);
    evict_gone(threads, &threads->initial);
    sweep_note_done(&threads->sweeps, threads->known.count, now);
}

void java_threads_deinit(struct java_threads *threads)
{
    destroy_all(&threads->known);
    destroy_all(&threads->initial);
    map_deinit(&threads->addresses);
    array_deinit(&threads->all);
    buffer_deinit(&threads->scratch);
}
