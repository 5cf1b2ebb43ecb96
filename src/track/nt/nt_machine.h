/* The processes, threads and code of a Windows machine, kept from its events alone. It serves an
 * imported trace on any system, and is the base of the live machine in track/windows. */
#pragma once

#include "track/machine.h"
#include "track/nt/images.h"

struct nt_machine {
    struct machine machine;
    struct images images;
    struct mapping_tree drivers; /* and the kernel's own image */
    struct loaded_module *unknown_user;
    struct loaded_module *unknown_kernel;
    bool extends_images; /* every image has the page of image_is_cfg_dispatch after it */
};

/* For a trace of that build of Windows. It borrows `search`. */
struct machine *nt_machine_create(const struct symbol_search *search, uint32_t windows_build);

/* For a machine that extends it, and so sets `destroy`. It takes over `images`. */
void nt_machine_init(struct nt_machine *machine, struct images images);
void nt_machine_deinit(struct nt_machine *machine);
