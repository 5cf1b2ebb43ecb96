/* Keeps a file within reach after it is deleted or replaced, at almost no cost in memory.
 *
 * A pin is a descriptor while those are plentiful. After that it is a mapping of one page, which
 * root can open again through /proc/self/map_files. A zeroed pin holds nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pinned_file {
    bool has_descriptor;
    int fd;
    void *page; /* or NULL */
};

/* Borrows `fd`. False if the file can be pinned in neither way. */
bool pinned_file_init(struct pinned_file *pin, int fd, bool may_map);
void pinned_file_deinit(struct pinned_file *pin);

/* A new descriptor, or -1. Any thread may call it. */
int pinned_file_open(const struct pinned_file *pin);

/* vm.max_map_count: how many mappings a process may have. */
size_t pinned_file_max_mappings(void);
