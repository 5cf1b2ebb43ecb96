/* The modules of a collection, each with its walker and its symbols. Processes that map the same
 * file share one. They last until the collection ends, or a sweep finds them out of use. */
#pragma once

#include "collect/recording_output.h"
#include "symbol/provider.h"
#include "unwind/unwind.h"

struct loaded_module {
    struct module module;
    struct frame_walker *walker; /* NULL for the kernel, whose frames arrive walked */
    struct symbol_provider *symbols;
    uint32_t number;     /* in the recording; 0 until a frame lies in it */
    uint64_t next_file;  /* the one after the last that had it, or 0 */
    uint8_t role;        /* in the stacks that Windows walks; 0 until that is asked */
    const char *warning; /* what to log then, or NULL */
    uint32_t hints;      /* which runtimes it gives away; 0 until it has been looked at */
};

/* Numbers the modules that samples have met. It borrows the journal and the entries. */
struct module_table {
    struct recording_output *output;
    ARRAY(struct loaded_module *) numbered; /* number 1 is at index 0 */
    uint64_t file;                          /* how many recordings came before this one */
};

uint32_t module_table_number(struct module_table *modules, struct loaded_module *entry);

/* For the next recording. */
void module_table_start_over(struct module_table *modules);
void module_table_deinit(struct module_table *modules);
