#include "capture/bpf/plan_table.h"

#include <bpf/bpf.h>

#include "capture/bpf/loader.h"
#include "process/linux/proc.h"

struct plan_entry {
    struct plan_key key;
    size_t users;
    struct copy_plan plan;
};

static int descriptor_of(const struct plan_table *table)
{
    return bpf_map__fd(table->sampler->maps.plans);
}

static void leave(struct plan_table *table, struct plan_entry *entry)
{
    if (!entry || --entry->users)
        return;
    bpf_map_delete_elem(descriptor_of(table), &entry->key);
    if (!entry->key.pid)
        map_remove(&table->families, entry->key.stack_base, entry->key.code_start);
    free(entry);
}

/* NULL if the table is full. */
static struct plan_entry *join(struct plan_table *table, struct plan_key key,
                               const struct copy_plan *plan)
{
    struct plan_entry *entry = map_get_pointer(&table->families, key.stack_base, key.code_start);
    if (!entry || memcmp(&entry->plan, plan, sizeof(*plan)) != 0) {
        key.pid = entry ? key.pid : 0;
        if (bpf_map_update_elem(descriptor_of(table), &key, plan, BPF_ANY) != 0)
            return NULL;
        entry = heap_allocate(1, sizeof(*entry));
        *entry = (struct plan_entry){key, .plan = *plan};
        if (!key.pid)
            map_put_pointer(&table->families, key.stack_base, key.code_start, entry);
    }
    entry->users++;
    return entry;
}

bool plan_table_set(struct plan_table *table, uint32_t pid, const struct copy_plan *plan)
{
    leave(table, map_get_pointer(&table->by_pid, pid, 0));
    map_remove(&table->by_pid, pid, 0);
    struct proc_status status;
    if (!plan || !proc_read_status(proc_live_thread(pid), &status) || !status.stack_base)
        return true;
    struct plan_entry *entry =
        join(table, (struct plan_key){status.stack_base, status.code_start, pid}, plan);
    if (entry)
        map_put_pointer(&table->by_pid, pid, 0, entry);
    table->sampler->bss->has_plans = true;
    return entry;
}

const struct copy_plan *plan_table_find(const struct plan_table *table, struct plan_key key)
{
    const struct plan_entry *entry =
        map_get_pointer(&table->by_pid, key.pid, 0)
            ?: map_get_pointer(&table->families, key.stack_base, key.code_start);
    return entry ? &entry->plan : NULL;
}

void plan_table_deinit(struct plan_table *table)
{
    map_each (entry, &table->by_pid)
        leave(table, entry->pointer);
    map_deinit(&table->by_pid);
    map_deinit(&table->families);
}
