/* Turns the mappings of Linux processes into loaded modules, opening each file when it is first
 * seen. It owns the modules. */
#pragma once

#include "base/intern.h"
#include "format/elf/elf_file.h"
#include "process/address_space.h"
#include "symbol/search.h"
#include "track/linux/host.h"
#include "track/loader.h"

/* Start from the first three, which it borrows. */
struct binaries {
    struct linux_host *host;
    struct loader *loader;
    const struct symbol_search *search;
    struct intern_table identities; /* of files, and labels for what has none */
    ARRAY(struct binary *) by_identity;
    size_t mapping_count; /* that they take in our own address space */
    size_t max_mappings;  /* 0 until it is first needed */
};

/* The result's owner is a loaded_module. It updates the context's root while the process lives. */
struct mapping binaries_resolve(struct binaries *binaries, const struct mapping_event *event,
                                struct mapping_context *context);

/* These take the owner of a mapping. Its file is NULL unless it is a binary that could be opened.
 */
struct elf_file *binaries_file_of(const struct loaded_module *entry);
bool binaries_has_variable_at(const struct loaded_module *entry, uint64_t offset);

/* As tracker_sweep. It adds the roots that the remaining binaries use to the keys of `roots`. */
void binaries_sweep(struct binaries *binaries, uint64_t closed_files, struct map *roots);

void binaries_deinit(struct binaries *binaries);
