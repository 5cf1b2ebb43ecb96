/* Turns the mappings of Linux processes into loaded modules, opening each file when it is first
 * seen. It owns the entries. */
#pragma once

#include "base/intern.h"
#include "collect/modules.h"
#include "process/address_space.h"
#include "process/linux/mapped_file.h"
#include "symbol/search.h"

/* Start from `{.search = ...}`, which it borrows. */
struct binaries {
    const struct symbol_search *search;
    struct intern_table identities; /* of files, and labels for what has none */
    ARRAY(struct binary *) by_identity;
    struct root_table roots;
};

/* Where a mapping is seen. */
struct mapping_context {
    uint32_t tid;  /* a thread of the process */
    int *root;     /* the process's last known root, or -1; updated while it lives */
    uint64_t time; /* when it had the mapping */
};

/* The result's owner is a loaded_module. */
struct mapping binaries_resolve(struct binaries *binaries, const struct mapping_event *event,
                                const struct mapping_context *context);

/* Takes the owner of a mapping. */
bool binaries_has_variable_at(const struct loaded_module *entry, uint64_t offset);

/* Takes the owner of a mapping, which then outlasts the next sweep. */
void binaries_note_use(struct loaded_module *entry);

/* As tracker_sweep. `roots` has the descriptors that processes use, to which it adds its own. */
void binaries_sweep(struct binaries *binaries, uint64_t oldest_open_file, struct map *roots);

void binaries_deinit(struct binaries *binaries);
