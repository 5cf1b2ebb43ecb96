#include "track/linux/process.h"

#include "model/task_name.h"
#include "process/linux/role.h"

#define MIN_ROLE_PAUSE (100 * MICROSECOND)
#define MAX_ROLE_PAUSE SECOND

enum {
    /* No event reports munmap, so dead mappings pile up. Past this count, a scan replaces them. */
    MAX_MAPPINGS = 1 << 17,
    /* From a part of a binary's code to the next mapping of its file. */
    MAX_SEGMENT_GAP = 64 << 20,
};

struct thread_identity *linux_process_name_thread(struct linux_process *process, uint32_t tid,
                                                  const char *name, struct linux_host *host)
{
    struct tracked_process *tracked = &process->tracked;
    if (!name && tracked_process_thread_name(tracked, tid))
        return tracked_process_name_thread(tracked, tid, NULL);
    struct proc_status status;
    if (!name)
        name = tid != tracked->pid && host->read_status(host, tid, &status) ? status.name
                                                                            : tracked->name;
    /* /proc gives some of the kernel's threads longer names than events do. */
    struct task_name cut = task_name_of(name);
    if (tid == tracked->pid)
        tracked_process_rename(tracked, cut.text);
    return tracked_process_name_thread(tracked, tid, cut.text);
}

/* A new thread or process takes the name of the thread that started it. */
static struct task_name inherited_name(struct linux_process *parent, const struct event *start,
                                       struct linux_host *host)
{
    linux_process_name_thread(parent, start->start.parent_tid, NULL, host);
    return task_name_of(tracked_process_thread_name(&parent->tracked, start->start.parent_tid));
}

void linux_process_find_role(struct linux_process *process, struct linux_host *host, uint64_t time)
{
    struct tracked_process *tracked = &process->tracked;
    if (tracked->title || time < process->role_time)
        return;
    process->role_pause = MIN(MAX(2 * process->role_pause, MIN_ROLE_PAUSE), MAX_ROLE_PAUSE);
    process->role_time = time + process->role_pause;
    const char *role = role_is_expected(tracked->name) ? host->read_role(host, tracked->pid) : NULL;
    if (role)
        tracked_process_set_role(tracked, role);
}

struct linux_process *linux_process_add(struct process_table *table, uint32_t pid, const char *name)
{
    struct linux_process *process =
        linux_process_of(process_table_add(table, pid, task_name_of(name).text));
    process->root = -1;
    process->is_stale = true;
    return process;
}

void linux_process_fork(struct process_table *table, struct linux_process *parent,
                        const struct event *start, struct linux_host *host)
{
    struct linux_process *child =
        linux_process_add(table, start->pid, inherited_name(parent, start, host).text);
    child->tracked.code = mapping_tree_copy(parent->tracked.code);
    child->tracked.displaced = mapping_tree_copy(parent->tracked.displaced);
    child->tracked.runtime_address = parent->tracked.runtime_address;
    child->moved_text = parent->moved_text;
    child->root = parent->root;
    child->known_since = parent->known_since;
    child->is_stale = parent->is_stale;
}

static struct mapping resolve(struct linux_process *process, struct binaries *binaries,
                              const struct mapping_event *mapping, uint32_t tid, uint64_t time)
{
    struct mapping_context context = {tid, process->root, time};
    struct mapping resolved = binaries_resolve(binaries, mapping, &context);
    process->root = context.root;
    return resolved;
}

/* Returns whether it was taken for generated code. */
static bool add_mapping(struct linux_process *process, struct binaries *binaries,
                        const struct mapping_event *mapping, uint32_t tid, uint64_t time)
{
    struct mapping resolved = resolve(process, binaries, mapping, tid, time);
    moved_text_add_mapping(&process->moved_text, &process->tracked, binaries->host, resolved);
    tracked_process_note_mapping(&process->tracked, &resolved);
    return ((struct loaded_module *)resolved.owner)->module.kind == MODULE_JIT;
}

/* A binary whose code has moved keeps its other segments, on one side of it or on both. */
static void search_beside(struct linux_process *process, struct binaries *binaries,
                          struct mapping range, const struct mapping_event *neighbour, uint32_t tid,
                          uint64_t time)
{
    if (!range.end || !neighbour->inode || neighbour->end + MAX_SEGMENT_GAP < range.start ||
        range.end + MAX_SEGMENT_GAP < neighbour->start ||
        binaries_file_of(mapping_tree_find(process->tracked.code, range.start)->owner))
        return;
    moved_text_search(&process->moved_text, &process->tracked, binaries->host, range, neighbour,
                      resolve(process, binaries, neighbour, tid, time).owner);
}

/* Adds the executable mappings that the process lacks. It modifies the text of the maps file. */
static void add_listed(struct linux_process *process, struct binaries *binaries, char *text,
                       uint32_t tid)
{
    uint64_t now = host_now(&binaries->host->host);
    struct mapping_tree *code = &process->tracked.code;
    struct mapping_event below = {0};              /* the last mapping of a file */
    AUTO_ARRAY ARRAY(struct mapping) copies = {0}; /* what may be moved code, since then */
    struct mapping_event listed;
    for (bool is_executable; proc_next_mapping(&text, &listed, &is_executable);) {
        bool is_new = is_executable && !(mapping_tree_find(*code, listed.start) &&
                                         mapping_tree_find(*code, listed.end - 1));
        if (is_new && add_mapping(process, binaries, &listed, tid, now)) {
            array_push(&copies, (struct mapping){listed.start, .end = listed.end});
            search_beside(process, binaries, copies.items[copies.count - 1], &below, tid, now);
        } else if (listed.inode) {
            below = listed;
            array_each (copy, &copies)
                search_beside(process, binaries, *copy, &listed, tid, now);
            copies.count = 0;
        }
    }
}

/* False if the process has gone, even if another has its id by now. */
static bool read_status(struct linux_process *process, struct linux_host *host, uint32_t tid,
                        struct proc_status *status)
{
    if (!host->read_status(host, process->tracked.pid, status))
        return false;
    process->start_time = process->start_time ?: status->start_time + 1;
    return process->start_time == status->start_time + 1 &&
           (tid == process->tracked.pid || host->read_status(host, tid, status));
}

void linux_process_scan(struct linux_process *process, struct binaries *binaries,
                        uint64_t stack_base)
{
    struct linux_host *host = binaries->host;
    process->scan_time = host_now(&host->host);
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    uint32_t tid = host->read_maps(host, process->tracked.pid, &maps);
    struct proc_status status;
    if (!tid || !read_status(process, host, tid, &status) ||
        (stack_base && stack_base != status.stack_base))
        return;
    if (process->is_stale) {
        if (tid == process->tracked.pid)
            linux_process_name_thread(process, tid, status.name, host);
        process->is_stale = false;
        process->known_since = process->scan_time;
        mapping_tree_release(&process->tracked.code);
        mapping_tree_release(&process->tracked.displaced);
    }
    add_listed(process, binaries, buffer_string(&maps), tid);
}

void linux_process_drop_unmapped(struct linux_process *process, struct linux_host *host)
{
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    if (!process->has_new_code || !host->read_maps(host, process->tracked.pid, &maps))
        return;
    process->has_new_code = false;
    CLEANUP(mapping_tree_release) struct mapping_tree present = {0};
    char *text = buffer_string(&maps);
    struct mapping_event listed;
    for (bool is_executable; proc_next_mapping(&text, &listed, &is_executable);) {
        if (is_executable)
            mapping_tree_add(&present, (struct mapping){listed.start, .end = listed.end});
    }
    struct mapping_tree *code = &process->tracked.code;
    const struct mapping *mapping;
    for (uint64_t end = 0; (mapping = mapping_tree_find_from(*code, end));) {
        const struct mapping *next = mapping_tree_find_from(present, mapping->start);
        end = mapping->end;
        if (next && next->start < end)
            continue;
        mapping_tree_remove(&process->tracked.displaced, mapping->start, end);
        mapping_tree_remove(code, mapping->start, end);
    }
}

void linux_process_apply(struct linux_process *process, const struct event *event,
                         struct binaries *binaries)
{
    struct linux_host *host = binaries->host;
    switch (event->kind) {
    case EVENT_MAPPING:
        process->has_new_code = true;
        if (mapping_tree_count(process->tracked.code) < MAX_MAPPINGS) {
            add_mapping(process, binaries, &event->mapping, event->tid, event->time);
        } else {
            mapping_tree_release(&process->tracked.code);
            mapping_tree_release(&process->tracked.displaced);
            process->is_stale = true;
        }
        break;
    case EVENT_EXEC:
        tracked_process_clear(&process->tracked);
        tracked_process_set_role(&process->tracked, NULL);
        process->role_time = process->role_pause = 0;
        linux_process_name_thread(process, event->tid, event->name, host);
        process->is_stale = false;
        process->known_since = event->time;
        process->is_in_exec = true;
        break;
    case EVENT_RENAME:
        linux_process_name_thread(process, event->tid, event->name, host);
        break;
    case EVENT_START:
        linux_process_name_thread(process, event->tid, inherited_name(process, event, host).text,
                                  host);
        break;
    case EVENT_EXIT:
        thread_identities_remove(&process->tracked.threads, event->tid);
        break;
    case EVENT_ATTACH:
        /* An older sample may have run in other code than the scan finds, and so is dropped. */
        process->is_stale = true;
        linux_process_scan(process, binaries, 0);
        process->tracked.attach_time = host_now(&host->host);
        linux_process_find_role(process, host, event->time);
        break;
    case EVENT_START_TIME:
        process->start_time = process->start_time ?: event->start_time + 1;
        break;
    default:
        break;
    }
}
