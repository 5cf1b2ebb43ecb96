#include "process/windows/family.h"

/* From Windows 8 on, a console's host is a child of the program that opened the console. */
static bool is_console_host(const struct process_snapshot_entry *process)
{
    AUTO_FREE char *name = process_snapshot_name(process);
    return api_same_name(name, "conhost.exe");
}

void family_update(struct family *family, const struct process_snapshot *snapshot,
                   struct family_rule *rule, id_list *pids)
{
    struct family next = {0};
    CLEANUP(map_deinit)
    struct map older = {0}; /* like `members`, of every process before this one */
    array_each (process, &snapshot->entries) {
        /* A parent that has exited since the last snapshot still passes its membership on. */
        uint64_t living_parent = map_get(&older, process->parent, 0);
        uint64_t parent =
            map_get(living_parent ? &next.members : &family->members, process->parent, 0);
        map_put(&older, process->pid, 0, process->created + 1);
        if (process->pid == rule->our_pid || (living_parent && process->parent == rule->our_pid &&
                                              process->pid != rule->command_pid))
            continue;
        if (!rule->is_chosen(rule, process)) {
            if (!rule->with_children ||
                !(map_get(&family->descendants, process->pid, process->created) ||
                  (parent && parent - 1 <= process->created && !is_console_host(process))))
                continue;
            map_put(&next.descendants, process->pid, process->created, true);
        }
        map_put(&next.members, process->pid, 0, process->created + 1);
        array_push(pids, process->pid);
    }
    family_deinit(family);
    *family = next;
}

void family_deinit(struct family *family)
{
    map_deinit(&family->members);
    map_deinit(&family->descendants);
}
