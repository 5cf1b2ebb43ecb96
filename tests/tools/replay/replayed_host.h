/* A host that answers from a capture. It reads no process and no clock, and runs the loader's work
 * at once. Binaries that the capture does not hold are opened by their paths. */
#pragma once

#include "answers.h"
#include "track/linux/host.h"

struct replayed_host {
    struct linux_host host;
    struct answers answers;
    /* The caller sets it just past each event's. The clock never shows an earlier one, unless an
     * answer says so; a capture that is built by hand then needs none. */
    uint64_t time;
    int root;
    struct map binaries; /* by their numbers in the capture: a descriptor, plus one */
    struct intern_table kernel_paths;
    struct map kernel_modules; /* by the number of the path */
    struct map kernel_names;   /* by that, and by offset */
};

/* Its `destroy` frees all but the struct itself. */
void replayed_host_init(struct replayed_host *host);

/* Takes the fields of a "kernel_name" record. All must come before the first event. */
void replayed_host_read_kernel_name(struct replayed_host *host, struct codec *codec);
