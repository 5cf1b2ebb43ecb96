#include "collect/process_linux.h"

#include <string.h>

#include "os/linux/descriptor.h"
#include "os/os.h"

enum {
    /* The kernel reports neither munmap nor every thread's last moments, so dead entries pile up.
     * Past these counts the tables are rebuilt. */
    MAX_MAPPINGS = 1 << 17,
    MAX_THREADS = 1 << 16,
};

struct process_thread {
    char name[PROC_NAME_LENGTH + 1];
    uint32_t number; /* in the recording; 0 until it is sampled under this name */
};

static void copy_name(char name[PROC_NAME_LENGTH + 1], const char *from)
{
    snprintf(name, PROC_NAME_LENGTH + 1, "%.*s", PROC_NAME_LENGTH, from);
}

static void forget_threads(struct process *process)
{
    map_each (entry, &process->threads)
        free(entry->pointer);
    map_deinit(&process->threads);
}

void process_forget_numbers(struct process *process)
{
    map_each (entry, &process->threads)
        ((struct process_thread *)entry->pointer)->number = 0;
}

static void rename_process(struct process *process, const char *name)
{
    if (strncmp(process->name, name, PROC_NAME_LENGTH) == 0)
        return;
    copy_name(process->name, name);
    process_forget_numbers(process);
}

static struct process_thread *name_thread(struct process *process, uint32_t tid, const char *name)
{
    struct process_thread *thread = map_get_pointer(&process->threads, tid, 0);
    if (!thread) {
        thread = heap_allocate(1, sizeof(*thread));
        map_put_pointer(&process->threads, tid, 0, thread);
    }
    if (strncmp(thread->name, name, PROC_NAME_LENGTH) != 0) {
        copy_name(thread->name, name);
        thread->number = 0;
    }
    if (tid == process->pid)
        rename_process(process, thread->name);
    return thread;
}

static struct process_thread *find_thread(struct process *process, uint32_t tid)
{
    struct process_thread *thread = map_get_pointer(&process->threads, tid, 0);
    if (thread)
        return thread;
    struct proc_status status;
    bool ask = tid != process->pid && proc_read_status(tid, &status);
    return name_thread(process, tid, ask ? status.name : process->name);
}

struct process *process_create(uint32_t pid, const char *name)
{
    struct process *process = heap_allocate(1, sizeof(*process));
    *process = (struct process){.pid = pid, .root = -1};
    copy_name(process->name, name);
    return process;
}

struct process *process_fork(struct process *parent, const struct event *start)
{
    struct process *child =
        process_create(start->pid, find_thread(parent, start->start.parent_tid)->name);
    address_space_copy(&child->code, &parent->code);
    child->root = parent->root;
    child->known_since = parent->known_since;
    child->is_stale = parent->is_stale;
    child->has_left = parent->has_left;
    return child;
}

void process_destroy(struct process *process)
{
    forget_threads(process);
    address_space_deinit(&process->code);
    free(process);
}

bool process_read_status(struct process *process, struct proc_status *status)
{
    if (!proc_read_status(process->pid, status))
        return false;
    process->start_time = process->start_time ?: status->start_time + 1;
    return process->start_time == status->start_time + 1;
}

struct scan {
    struct mapping_visitor visitor;
    struct process *process;
    struct binaries *binaries;
    struct mapping_context context;
};

static void add_scanned(struct mapping_visitor *visitor, const struct mapping_event *mapping)
{
    struct scan *scan = CONTAINER_OF(visitor, struct scan, visitor);
    if (address_space_find(&scan->process->code, mapping->start) &&
        address_space_find(&scan->process->code, mapping->end - 1))
        return;
    address_space_add(&scan->process->code,
                      binaries_resolve(scan->binaries, mapping, &scan->context));
}

void process_scan(struct process *process, struct binaries *binaries, uint64_t stack_base)
{
    process->scan_time = os_monotonic_time();
    uint32_t tid = proc_live_thread(process->pid);
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    struct proc_status status;
    if (descriptor_read_file(proc_path(tid, "maps").text, &maps) || !maps.size ||
        !process_read_status(process, &status) || !proc_read_status(tid, &status) ||
        (stack_base && stack_base != status.stack_base))
        return;
    if (process->is_stale) {
        if (tid == process->pid)
            name_thread(process, tid, status.name);
        process->is_stale = false;
        process->known_since = process->scan_time;
        process->code.mappings.count = 0;
    }
    struct scan scan = {
        {add_scanned}, process, binaries, {tid, &process->root, os_monotonic_time()}};
    proc_parse_maps(buffer_string(&maps), &scan.visitor);
}

struct presence {
    struct mapping_visitor visitor;
    struct address_space space;
};

static void add_present(struct mapping_visitor *visitor, const struct mapping_event *mapping)
{
    address_space_add(&CONTAINER_OF(visitor, struct presence, visitor)->space,
                      (struct mapping){mapping->start, .end = mapping->end});
}

void process_drop_unmapped(struct process *process)
{
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    if (!process->has_new_code ||
        descriptor_read_file(proc_path(proc_live_thread(process->pid), "maps").text, &maps) ||
        !maps.size)
        return;
    process->has_new_code = false;
    struct presence presence = {.visitor = {add_present}};
    proc_parse_maps(buffer_string(&maps), &presence.visitor);
    size_t count = 0;
    array_each (mapping, &process->code.mappings) {
        const struct mapping *below = address_space_find_below(&presence.space, mapping->end);
        if ((below && below->end > mapping->start) ||
            address_space_find(&presence.space, mapping->end - 1))
            process->code.mappings.items[count++] = *mapping;
    }
    process->code.mappings.count = count;
    address_space_deinit(&presence.space);
}

void process_apply(struct process *process, const struct event *event, struct binaries *binaries)
{
    struct mapping_context context = {event->tid, &process->root, event->time};
    switch (event->kind) {
    case EVENT_MAPPING:
        process->has_new_code = true;
        if (process->code.mappings.count < MAX_MAPPINGS) {
            address_space_add(&process->code,
                              binaries_resolve(binaries, &event->mapping, &context));
        } else {
            process->code.mappings.count = 0;
            process->is_stale = true;
        }
        break;
    case EVENT_EXEC:
        forget_threads(process);
        name_thread(process, event->tid, event->name);
        process->code.mappings.count = 0;
        process->is_stale = process->is_waiting = false;
        process->known_since = event->time;
        process->is_in_exec = true;
        break;
    case EVENT_RENAME:
        name_thread(process, event->tid, event->name);
        break;
    case EVENT_START:
        name_thread(process, event->tid, find_thread(process, event->start.parent_tid)->name);
        break;
    case EVENT_EXIT:
        free(map_get_pointer(&process->threads, event->tid, 0));
        map_remove(&process->threads, event->tid, 0);
        break;
    default:
        break;
    }
}

uint32_t process_thread_number(struct process *process, const struct event *sample,
                               struct recording_output *output)
{
    if (process->threads.count > MAX_THREADS)
        forget_threads(process);
    const char *name = sample->thread_name;
    struct process_thread *thread =
        name ? name_thread(process, sample->tid, name) : find_thread(process, sample->tid);
    if (!thread->number) {
        struct thread added = {process->pid, sample->tid, thread->name, process->name};
        thread->number = recording_writer_add_thread(recording_output_lock(output), &added);
        recording_output_unlock(output);
    }
    return thread->number;
}
