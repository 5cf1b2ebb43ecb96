/* The binaries in which calls may be counted. Each stays open, since probes attach to the file. */
#pragma once

#include "collect/calls/linux/inode_set.h"
#include "format/elf/elf_plt.h"
#include "process/address_space.h"
#include "process/ids.h"
#include "process/linux/mapped_file.h"
#include "symbol/elf/function_list.h"

struct call_image {
    struct inode_set inodes;
    char *path;
    struct elf_origin origin;
    struct elf_file *file;
    struct elf_plt plt;
    struct function_list list;    /* see call_image_functions */
    struct intern_table matched;  /* the names that the patterns found in it */
    struct intern_table resolved; /* and those for which the loader picks a version */
    bool has_read_inlined;
    struct intern_table inlined;
    id_list chosen;            /* the numbers of its counted functions */
    struct map sites;          /* the addresses of its probes */
    struct map trap_addresses; /* where a sample in a trap stands: its function's number, from 1 */
    struct map call_paths;     /* the cached results of tail_calls_find */
};

/* Start from `{.search = ...}`, which it borrows. */
struct call_images {
    const struct symbol_search *search;
    ARRAY(struct call_image *) all;
    struct map by_file;
    struct root_table roots;
};

/* Takes over `fd`. NULL if it is no ELF file. It was opened through that thread. */
struct call_image *call_images_open(struct call_images *images, int fd, const char *path, int root,
                                    uint32_t tid);

/* The result's owner is its image, or NULL. `time` is when the thread had the mapping. */
struct mapping call_images_resolve(struct call_images *images, const struct mapping_event *event,
                                   uint32_t tid, uint64_t time);

/* Reads them when first asked. */
const struct function_list *call_image_functions(struct call_image *image,
                                                 const struct call_images *images);
const struct intern_table *call_image_inlined(struct call_image *image,
                                              const struct call_images *images, uint64_t deadline);

uint64_t call_image_file_offset(const struct call_image *image, uint64_t address);

void call_images_deinit(struct call_images *images);
