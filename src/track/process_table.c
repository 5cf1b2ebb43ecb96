#include "track/process_table.h"

#include "track/compiled_runtime.h"

#include <string.h>

enum {
    /* Not every engine reports the exits of threads, and a thread may be sampled after its own, so
     * dead entries pile up. Past this count a process's table starts over. */
    MAX_THREADS = 1 << 16,
};

void tracked_process_note_mapping(struct tracked_process *process, const struct mapping *mapping)
{
    if (!process->runtime_address && mapping->owner && compiled_runtime_is_in(mapping->owner))
        process->runtime_address = mapping->start;
}

void tracked_process_clear(struct tracked_process *process)
{
    process->runtime_address = 0;
    thread_identities_clear(&process->threads);
    mapping_tree_release(&process->code);
    mapping_tree_release(&process->methods);
    mapping_tree_release(&process->displaced);
}

static void destroy(struct tracked_process *process)
{
    if (!process)
        return;
    tracked_process_clear(process);
    free(process->name);
    free(process->title);
    free(process);
}

struct tracked_process *process_table_find(const struct process_table *table, uint32_t pid)
{
    return map_get_pointer(&table->by_pid, pid, 0);
}

struct tracked_process *process_table_add(struct process_table *table, uint32_t pid,
                                          const char *name)
{
    struct tracked_process *process = heap_allocate(1, table->process_size);
    *process =
        (struct tracked_process){pid, heap_string(name), .program_serial = ++table->last_serial};
    destroy(process_table_find(table, pid));
    map_put_pointer(&table->by_pid, pid, 0, process);
    return process;
}

void process_table_remove(struct process_table *table, uint32_t pid)
{
    destroy(process_table_find(table, pid));
    map_remove(&table->by_pid, pid, 0);
}

void process_table_deinit(struct process_table *table)
{
    map_each (entry, &table->by_pid)
        destroy(entry->pointer);
    map_deinit(&table->by_pid);
}

void tracked_process_rename(struct tracked_process *process, const char *name)
{
    if (strcmp(process->name, name) == 0)
        return;
    free(process->name);
    process->name = heap_string(name);
    tracked_process_set_role(process, NULL);
}

void tracked_process_set_role(struct tracked_process *process, const char *role)
{
    free(process->title);
    process->title = role ? heap_format("%s: %s", process->name, role) : NULL;
    process->name_serial++;
}

static const char *system_name_of(const struct thread_identity *identity)
{
    return identity->has_title ? identity->thread.process_name : identity->thread.name;
}

const char *tracked_process_thread_name(const struct tracked_process *process, uint32_t tid)
{
    const struct thread_identity *known = map_get_pointer(&process->threads, tid, 0);
    return known ? system_name_of(known) : NULL;
}

struct thread_identity *tracked_process_name_thread(struct tracked_process *process, uint32_t tid,
                                                    const char *name)
{
    struct thread_identity *known = map_get_pointer(&process->threads, tid, 0);
    const char *own_name = known && known->has_own_name ? system_name_of(known) : NULL;
    bool keeps_name = !name || (own_name && strcmp(own_name, name) == 0);
    if (known && keeps_name && known->process_name_serial == process->name_serial)
        return known;
    name = name ?: own_name;
    bool has_title = process->title && (!name || strcmp(name, process->name) == 0);
    const char *shown = has_title ? process->title : name ?: process->name;
    struct thread_identity *identity =
        thread_identity_create((struct thread){process->pid, tid, shown, process->name});
    identity->has_title = has_title;
    identity->has_own_name = name;
    identity->process_name_serial = process->name_serial;
    if (!known && process->threads.count >= MAX_THREADS)
        thread_identities_clear(&process->threads);
    thread_identity_release(known);
    map_put_pointer(&process->threads, tid, 0, identity);
    return identity;
}
