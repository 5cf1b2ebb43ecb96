/* Tries one place after another for a file that belongs to a binary, and keeps the best match.
 * Each step does nothing once a file with DWARF has been found. */
#pragma once

#include "symbol/elf/debug_file.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* Set the members above `found`, which it borrows, and zero the rest. */
struct debug_lookup {
    const struct elf_origin *origin;
    const struct symbol_search *search;
    struct log *log; /* gets the files that do not match; may be NULL */

    /* A file must have this build id, or failing that this CRC, unless `accepts` is set. */
    struct build_id build_id;
    bool has_crc;
    uint32_t crc;
    bool (*accepts)(struct debug_lookup *lookup, const struct elf_file *file);

    struct elf_file *found; /* the caller closes it */
    char *found_path;       /* the caller frees it */
    bool is_done;
};

/* A path inside the target's root. */
PRINTF_LIKE(2, 3) void debug_lookup_in_target(struct debug_lookup *lookup, const char *format, ...);

/* A path that the target chose in part, below a folder of ours that it cannot lead out of. */
void debug_lookup_below(struct debug_lookup *lookup, const char *folder, const char *path);

/* A file's name, without a slash, in each of the user's folders. */
void debug_lookup_in_folders(struct debug_lookup *lookup, const char *name);

/* A path of which the target chose no part. The lookup must have a build id. */
void debug_lookup_own_file(struct debug_lookup *lookup, const char *path);

/* By build id: in the user's folders, in the target's root, on this machine, and from servers. */
void debug_lookup_id_in_folders(struct debug_lookup *lookup);
void debug_lookup_id_in_target(struct debug_lookup *lookup);
void debug_lookup_id_on_host(struct debug_lookup *lookup);
void debug_lookup_id_on_servers(struct debug_lookup *lookup);

/* The part of a path after its last slash, and the length of the part before that slash. */
const char *debug_lookup_name_of(const char *path);
int debug_lookup_folder_length(const char *path);
