/* Splits a command line by VTune's rules: one dash or two, `-flag value` or `-flag=value`, and each
 * word of a flag's name cut short as long as that leaves no doubt. */
#pragma once

#include "base/arena.h"
#include "cli/options/options.h"
#include "vtune/flags.h"

/* Borrows the strings of argv. */
struct vtune_line {
    enum vtune_id action;
    /* In order, with the action's own. A switch has the value "true" or "false". */
    ARRAY(struct option_use) options;
    char **rest; /* what follows the flags, ending in NULL */
};

/* It gives the notices for ignored flags, and fails on refused ones. Initialises `line`, which
 * needs vtune_line_deinit even after an error. */
MUST_CHECK struct error *vtune_line_parse(char **argv, struct vtune_line *line);
void vtune_line_deinit(struct vtune_line *line);

/* What follows the dashes, or NULL if the word is no flag. */
const char *vtune_flag_name(const char *word);
bool vtune_flag_is_action(const char *word);

/* The last use of the flag, or NULL. */
const struct option_use *vtune_line_find(const struct vtune_line *line, enum vtune_id id);

/* Whether the switch is on. `otherwise` serves if it was not given. */
bool vtune_line_is_on(const struct vtune_line *line, enum vtune_id id, bool otherwise);

/* Whether the flag has the value `?`. */
bool vtune_line_asks_about(const struct vtune_line *line, enum vtune_id id);

/* Prints unless -quiet was given. */
PRINTF_LIKE(2, 3) void vtune_notice(const struct vtune_line *line, const char *format, ...);

typedef ARRAY(const char *) vtune_words;

/* Appends the parts between commas, without the spaces around them. They live in the arena. */
void vtune_split(const char *list, struct arena *arena, vtune_words *words);
