/* Splits a command's arguments into flags and operands, prints its help, and parses flags' values.
 *
 * Every error here is a usage error; main() adds the line that points to the command's help. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "os/folder.h"

/* A flag, or with `help` alone a heading in the help. */
struct option_definition {
    int id;                  /* the command's own number for it */
    char letter;             /* 0 if there is no short form */
    const char *name;        /* without the dashes */
    const char *placeholder; /* such as "FILE"; NULL if the flag takes no value */
    const char *help;        /* may have several lines */
    bool repeats;            /* otherwise giving it twice is an error */
};

struct command_syntax {
    const char *introduction; /* the help above the flags: usage and purpose, ending in a newline */
    const struct option_definition *options;
    size_t option_count;
    const char *examples; /* the help below the flags, or NULL */
    bool takes_files;     /* its operands, also after a `--`, are paths and may have wildcards */
};

struct option_use {
    int id;
    char flag[32];     /* as it was typed, such as "-d" or "--duration" */
    const char *value; /* never empty; NULL if the flag takes none */
};

/* Borrows the strings of argv. */
struct command_line {
    ARRAY(struct option_use) options; /* in the order given */
    ARRAY(const char *) operands;     /* those before any `--` */
    char **after_dashes;              /* the rest of argv, ending in NULL; NULL without a `--` */
    folder_names files;               /* owned; with `takes_files` they become the operands */
};

/* Initialises `line`, which needs command_line_deinit even after an error. For -h, --help or /? it
 * prints the help and ends the program. */
MUST_CHECK struct error *options_parse(const struct command_syntax *syntax, int argc, char **argv,
                                       struct command_line *line);
void command_line_deinit(struct command_line *line);

/* Whether it is /? or -?, as Windows' own commands take. */
bool options_is_windows_help(const char *argument);

/* A decimal whole number. The bounds of each parser are inclusive. */
MUST_CHECK struct error *option_integer(const struct option_use *option, uint64_t min, uint64_t max,
                                        uint64_t *value);

/* Whole hertz from 1, such as 99, 99Hz or 5kHz. */
MUST_CHECK struct error *option_frequency(const struct option_use *option, uint64_t max,
                                          uint64_t *hertz);

/* Seconds, such as 10 or 2.5, or a time with units: 500ms, 1m30s, 1w, "7 days". Zero is allowed,
 * and 3M is not, since it could be minutes or months. */
MUST_CHECK struct error *option_seconds(const struct option_use *option, uint64_t *nanoseconds);

/* The same where a bare number could be meant in another unit, such as "days" with the suffix "d".
 * It refuses one, and names both readings. */
MUST_CHECK struct error *option_time_with_unit(const struct option_use *option,
                                               const char *likely_unit, const char *its_suffix,
                                               uint64_t *nanoseconds);

/* Such as 5, 0.5 or 2%. Zero is allowed. The second takes only whole numbers from 1 to 100. */
MUST_CHECK struct error *option_percent(const struct option_use *option, double *percent);
MUST_CHECK struct error *option_whole_percent(const struct option_use *option, uint64_t *percent);

/* Bytes, or with a unit that counts in 1024s: 512K, 1M, 2GB, 64KiB. The second refuses a bare
 * number that could be meant as megabytes. */
MUST_CHECK struct error *option_bytes(const struct option_use *option, uint64_t min, uint64_t max,
                                      uint64_t *bytes);
MUST_CHECK struct error *option_bytes_with_unit(const struct option_use *option, uint64_t min,
                                                uint64_t max, uint64_t *bytes);

/* The position of the value among the choices, in any letter case. */
MUST_CHECK struct error *option_choice(const struct option_use *option, const char *const *choices,
                                       size_t count, size_t *index);

/* Such as "a, b or c", where the conjunction is " or ". The caller frees it. */
NEVER_NULL char *option_list(const char *const *words, size_t count, const char *conjunction);
