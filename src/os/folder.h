/* Folders. Each OS implements it. Errors are the failed step alone. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* The path separators. */
extern const char folder_separators[];
extern const bool folder_ignores_case;

typedef ARRAY(char *) folder_names;

/* The names in a folder, in no order and with "." and ".."; none if it cannot be read. The caller
 * frees each, and the array. */
folder_names folder_list(const char *path);

static inline void folder_names_deinit(folder_names *names)
{
    array_each (name, names)
        free(*name);
    array_deinit(names);
}

/* The same in order, and for "" those of the working folder. */
folder_names folder_list_sorted(const char *path);

/* How much of the path comes before its last name, the separator included. */
size_t folder_part_length(const char *path);

/* Creates one new folder, which under sudo is the invoking user's. */
MUST_CHECK struct error *folder_create(const char *path);

/* Fails if the folder could redirect our writes: on Linux if it or the link to it is another
 * account's, and on Windows if it is a link. The path must not end in a separator. */
MUST_CHECK struct error *folder_check_trust(const char *path);

struct folder_space {
    uint64_t free; /* to an account without privilege */
    uint64_t size;
};

/* Of the disk that holds it. Both are 0 if they are not known. */
struct folder_space folder_space(const char *path);

/* Only if it is empty. */
void folder_remove(const char *path);

/* A path that does not depend on the working folder. The caller frees it. */
NEVER_NULL char *folder_full_path(const char *path);

bool folder_is_full_path(const char *path);

/* Makes it the working folder. */
MUST_CHECK struct error *folder_enter(const char *path);
