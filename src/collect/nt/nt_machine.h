/* The processes, threads and code of a Windows machine, kept from its events alone. It serves a
 * live collection and an imported trace alike, and its locator takes every sample. */
#pragma once

#include "collect/locator.h"
#include "collect/nt/images.h"
#include "process/address_space.h"

struct nt_machine {
    struct locator locator;
    struct recording_output *output;
    struct images images;
    struct map processes;
    struct address_space kernel;
    struct intern_table names;
    struct loaded_module *unknown_user;
    struct loaded_module *unknown_kernel;
    bool extends_images;        /* the owner may set it: Windows is 24H2 or later */
    struct nt_process *sampled; /* the last to be located */
    bool is_walked;             /* its stack */
};

/* It borrows all three. `loader` is NULL for another machine's trace. */
void nt_machine_init(struct nt_machine *machine, struct recording_output *output,
                     const struct symbol_search *search, struct image_loader *loader);

/* As tracker_forget_numbers. */
void nt_machine_forget_numbers(struct nt_machine *machine);

/* The loaded modules die with it. */
void nt_machine_deinit(struct nt_machine *machine);
