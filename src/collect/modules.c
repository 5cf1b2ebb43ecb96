#include "collect/modules.h"

uint32_t module_table_number(struct module_table *modules, struct loaded_module *entry)
{
    if (entry->number)
        return entry->number;
    entry->number =
        recording_writer_add_module(recording_output_lock(modules->output), &entry->module);
    recording_output_unlock(modules->output);
    array_push(&modules->numbered, entry);
    entry->next_file = modules->file + 1;
    if (entry->warning)
        log_warning(&modules->output->log, "%s", entry->warning);
    return entry->number;
}

void module_table_start_over(struct module_table *modules)
{
    array_each (entry, &modules->numbered)
        (*entry)->number = 0;
    modules->numbered.count = 0;
    modules->file++;
}

void module_table_deinit(struct module_table *modules)
{
    array_deinit(&modules->numbered);
}
