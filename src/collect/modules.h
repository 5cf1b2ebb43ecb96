/* Gives the tracker's modules and threads their numbers in the recording, when a sample first needs
 * one. Each of an agent's files has numbers of its own. */
#pragma once

#include "collect/recording_output.h"
#include "track/identity.h"

/* Start from the first field. It borrows that, and the modules. */
struct module_table {
    struct recording_output *output;
    ARRAY(struct loaded_module *) numbered; /* number 1 is at index 0 */
    uint64_t earlier_files;                 /* how many recordings came before this one */
};

/* The number of the present recording, from 1. */
static inline uint64_t module_table_file(const struct module_table *modules)
{
    return modules->earlier_files + 1;
}

/* Numbers a module that this recording does not have yet. */
uint32_t module_table_add(struct module_table *modules, struct loaded_module *entry);

static inline uint32_t module_table_number(struct module_table *modules,
                                           struct loaded_module *entry)
{
    return entry->recorded.file > modules->earlier_files ? entry->recorded.number
                                                         : module_table_add(modules, entry);
}

uint32_t module_table_number_thread(struct module_table *modules, struct thread_identity *identity);

/* For the next recording. */
void module_table_start_over(struct module_table *modules);
void module_table_deinit(struct module_table *modules);
