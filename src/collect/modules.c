#include "collect/modules.h"

uint32_t module_table_add(struct module_table *modules, struct loaded_module *entry)
{
    uint32_t number =
        recording_writer_add_module(recording_output_lock(modules->output), &entry->module);
    recording_output_unlock(modules->output);
    entry->recorded = (struct recording_number){number, module_table_file(modules)};
    array_push(&modules->numbered, entry);
    if (entry->warning)
        log_warning(&modules->output->log, "%s", entry->warning);
    return number;
}

uint32_t module_table_number_thread(struct module_table *modules, struct thread_identity *identity)
{
    if (identity->recorded.file > modules->earlier_files)
        return identity->recorded.number;
    uint32_t number =
        recording_writer_add_thread(recording_output_lock(modules->output), &identity->thread);
    recording_output_unlock(modules->output);
    identity->recorded = (struct recording_number){number, module_table_file(modules)};
    return number;
}

void module_table_start_over(struct module_table *modules)
{
    modules->numbered.count = 0;
    modules->earlier_files++;
}

void module_table_deinit(struct module_table *modules)
{
    array_deinit(&modules->numbered);
}
