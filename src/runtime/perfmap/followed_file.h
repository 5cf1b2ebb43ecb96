/* Reads a file of a process as it grows, and notices when it is written anew: truncated, replaced
 * by another, or overwritten in place. */
#pragma once

#include "base/buffer.h"
#include "process/live.h"

enum {
    FOLLOWED_FILE_WINDOW = 4096,
};

struct followed_file {
    struct live_process *process;
    char *path;
    FILE *stream; /* NULL if there is no such file */
    struct live_file_status status;
    uint64_t offset; /* up to which it has been read */
    bool is_in_doubt;
    struct buffer head; /* the first and the last bytes that have been read */
    struct buffer tail;
};

enum followed_change {
    FOLLOWED_APPENDED,  /* or not changed at all */
    FOLLOWED_REWRITTEN, /* reading starts again at its first byte */
    FOLLOWED_IN_DOUBT,  /* the next check will tell */
};

/* The errors are those of live_open_file. Call deinit after one too. Borrows the process. */
MUST_CHECK struct error *followed_file_open(struct followed_file *file,
                                            struct live_process *process, const char *path);

/* Compares the file at the path with what has been read. One that has been deleted is followed on,
 * since its writer may hold it open. */
enum followed_change followed_file_check(struct followed_file *file);

/* Gives fewer bytes only at the present end. */
size_t followed_file_read(struct followed_file *file, uint8_t *into, size_t size);

void followed_file_deinit(struct followed_file *file);
