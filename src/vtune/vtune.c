#include "vtune/vtune.h"

#include <stdio.h>
#include <string.h>

#include "cli/commands/symbolize.h"
#include "vtune/actions.h"
#include "vtune/result_folder.h"
#include "vtune/settings.h"

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words;
}

bool vtune_claims(int argc, char **argv)
{
    /* These are ours as well, unless they ask about an action that is no command of ours. */
    if (is_one_of(argv[0], (const char *[]){"-h", "--help", "-V", "--version", NULL}))
        return argc > 1 && is_one_of(argv[1], (const char *[]){"collect", "command", NULL});
    if (!vtune_flag_name(argv[0]))
        return false;
    for (int index = 0; index < argc && strcmp(argv[index], "--") != 0; index++) {
        if (vtune_flag_is_action(argv[index]))
            return true;
    }
    return false;
}

static struct error *finalize(const struct vtune_line *line)
{
    AUTO_FREE char *folder = NULL;
    TRY(result_folder_find(line, &folder));
    if (!vtune_line_find(line, VTUNE_SEARCH_DIR)) {
        vtune_notice(line,
                     "-finalize has nothing to do: %s got its names while it was collected, and "
                     "-search-dir DIR adds more",
                     folder);
        return NULL;
    }
    CLEANUP(symbol_options_deinit) struct symbol_options symbols = {0};
    vtune_search_read(line, &symbols);
    struct symbolize_request request = {folder,
                                        .is_quiet = vtune_line_is_on(line, VTUNE_QUIET, false)};
    return symbolize_run(&request, &symbols);
}

static struct error *act(const struct vtune_line *line)
{
    switch (line->action) {
    case VTUNE_COLLECT:
    case VTUNE_COLLECT_WITH:
        return vtune_collect(line);
    case VTUNE_REPORT:
        return vtune_report(line);
    case VTUNE_COMMAND:
        return vtune_command(line);
    case VTUNE_FINALIZE:
        return finalize(line);
    case VTUNE_VERSION:
        puts("stackout " STACKOUT_VERSION);
        return NULL;
    default:
        return vtune_help(line);
    }
}

struct error *vtune_run(char **argv)
{
    CLEANUP(vtune_line_deinit) struct vtune_line line;
    struct error *error = vtune_line_parse(argv, &line) ?: act(&line);
    return error && error->usage ? error_add(error, "see: stackout -help") : error;
}
