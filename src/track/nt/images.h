/* The modules of a Windows machine, live or traced. Processes that map the same image share one,
 * and none is read until a frame lies in it. It owns them. */
#pragma once

#include "base/intern.h"
#include "format/pe/pe_file.h"
#include "symbol/search.h"
#include "track/loader.h"

/* Where an image is mapped. */
struct image_site {
    uint32_t pid; /* 0 for the kernel */
    uint64_t base;
};

struct image_copy {
    struct buffer bytes;
    bool is_from_memory;
    char *path; /* as people know it, if that is not the module's own */
};

/* Reads the images of the machine that we run on. */
struct image_source {
    /* On the loader's thread. The caller frees what is in the copy, even after an error, which is
     * the cause alone. */
    struct error *(*read)(struct image_source *source, const struct module *module,
                          struct image_site site, struct image_copy *copy);
    /* As pe_symbols_create, with what only this machine can add. */
    struct symbol_provider *(*create_symbols)(struct image_source *source,
                                              const struct module *module,
                                              const struct pe_file *file,
                                              const struct symbol_search *search);
};

/* Start from the first three, which it borrows. */
struct images {
    const struct symbol_search *search;
    struct image_source *source; /* NULL for another machine's trace */
    struct loader *loader;       /* likewise */
    struct intern_table identities;
    ARRAY(struct image *) by_identity;
    size_t adopted_count; /* how often one was found to have a runtime compiled into it */
};

/* These copy what they are given. An image needs images_open before use. */
struct loaded_module *images_add(struct images *images, const struct module *module);

/* Makes the module ready, or has the loader do so. With `is_unwound`, its walker is to be used. */
void images_open(struct images *images, struct loaded_module *entry, struct image_site site,
                 bool is_unwound);

/* The module of an assembly's generated methods. Its symbols are a JIT symbol table. */
struct loaded_module *images_assembly(struct images *images, const struct module *module);

/* For code that no image holds, under a label such as "[jit]". */
struct loaded_module *images_unnamed(struct images *images, enum module_kind kind,
                                     const char *label, enum unnamed_cause cause);

/* As tracker_sweep. An image that it closes is opened again when it is needed. */
void images_sweep(struct images *images, uint64_t closed_files);

void images_deinit(struct images *images);
