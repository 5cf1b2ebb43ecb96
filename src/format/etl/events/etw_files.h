/* The names of files, by FileKey, which identifies a file, and by FileObject, which identifies one
 * opening of it. A zeroed table is empty.
 *
 * A file that was open before the trace is named only when it is closed or the trace ends. Until
 * then it has a slot, in the order of first use. So after one pass over a trace and a rewind, the
 * same calls get the same slots, with their names known at once. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "format/etl/etw_record.h"

/* A zeroed one is no file. */
struct etw_file {
    uint32_t name;
    uint32_t slot; /* if it had no name yet */
};

/* The start of a call to a file system, or its end. */
struct etw_file_call {
    uint64_t request; /* the IRP's address; 0 if the record tells of no call */
    uint64_t key;
    uint64_t object;
    uint32_t tid;
    bool is_end;
};

struct etw_files {
    struct map open; /* (key or object, whether an object) -> what is known */
    ARRAY(uint32_t) slots;
    uint32_t slots_given;
    struct intern_table names; /* only of files that somebody asked for */
    struct buffer text;
};

/* Takes a record of the class FileIo. False if it is malformed. */
bool etw_files_read(struct etw_files *files, const struct etw_record *record,
                    struct etw_file_call *call);

/* Says that the key's name may be asked for. Both passes must make the same calls of this. */
void etw_files_use(struct etw_files *files, uint64_t key);

/* The file that has the key, or else the object, just now. Either may be 0. */
struct etw_file etw_files_find(struct etw_files *files, uint64_t key, uint64_t object);

/* The kernel's own path, which the table owns, or NULL. */
const char *etw_files_path(const struct etw_files *files, struct etw_file file);

void etw_files_rewind(struct etw_files *files);
void etw_files_deinit(struct etw_files *files);
