/* Reads the files that walks need, such as debug files and PE images, on the host's other thread.
 * The thread that drains the engine goes on meanwhile, and repeats those walks afterwards. */
#pragma once

#include "process/host.h"
#include "track/identity.h"

/* The reading of one module's files. It must last until it has been installed. */
struct load {
    struct loaded_module *module; /* `is_loading` from the request until the installation */
    /* On the other thread. It may read the module, but must not change it. */
    void (*read)(struct load *load);
    /* On the tracker's thread, afterwards. */
    void (*install)(struct load *load);
};

/* Start from the first field, which it borrows. */
struct loader {
    struct host *host;
    ARRAY(struct load *) loads;
    size_t started_count; /* the first so many */
};

/* It does no I/O, so a walker may call it. It ignores a module that is loading already. */
void loader_request(struct loader *loader, struct load *load);

/* Starts on the requests, once no walk is using their modules. Returns whether there were any. */
bool loader_start(struct loader *loader);

/* Installs what was started, if all of it has been read. Returns whether nothing is outstanding. */
bool loader_finish(struct loader *loader, bool wait);

/* Waits for what is outstanding. */
void loader_deinit(struct loader *loader);
