/* The recordings that one command reads: a file, or several files and folders as if they were one.
 */
#pragma once

#include "base/intern.h"
#include "recording/reader.h"

#define RECORDING_SUFFIX ".stackout"
/* Follows that while an agent writes the file. */
#define RECORDING_OPEN_SUFFIX ".part"
/* A search skips a folder of this name, whose recordings overlap those beside it. */
#define RECORDING_TRIGGERED_FOLDER "triggered"

struct recording_part {
    const char *path;
    struct run_header header;
    uint64_t size; /* that was there when its tables were read; an agent may add more */
};

/* Starts zeroed. It borrows the strings of the first two. */
struct recording_set {
    ARRAY(const char *) paths;
    FILE *stream;              /* if not NULL, it is read in place of the one path; borrowed too */
    ARRAY(const char *) hosts; /* patterns; none stands for all */
    uint64_t since;            /* nanoseconds since 1970 */
    uint64_t until;            /* likewise, or 0 for no end */
    /* After the read, unless it is one whole file: */
    ARRAY(struct recording_part) parts; /* in the order of their starts */
    size_t unreadable_count;
    const char *first_fault; /* of those */
    struct intern_table texts;
};

/* Fills in `parts`, from the headers of the files. It fails if none is chosen. */
MUST_CHECK struct error *recording_set_find_parts(struct recording_set *set);

/* Takes over an error in reading a part that is then left out. */
void recording_set_note_fault(struct recording_set *set, struct error *error);

/* As recording_read_prefix, though the agent has since finished the file. */
MUST_CHECK struct error *recording_part_read(const char *path, uint64_t size,
                                             struct sample_sink *sink, struct recording *recording);

bool recording_part_is_open(const char *path);
void recording_set_deinit(struct recording_set *set);
