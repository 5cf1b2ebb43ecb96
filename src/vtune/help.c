/* -help: the actions, or the options of one. */
#include <stdio.h>
#include <string.h>

#include "vtune/actions.h"

enum {
    HELP_COLUMN = 32,
};

static void print_flag(const struct vtune_flag *flag)
{
    int column = flag->letter ? printf("  -%c, ", flag->letter) : printf("  ");
    column += printf("-%s %s", flag->name, flag->placeholder ?: "");
    printf("%*s", MAX(HELP_COLUMN - column, 1), "");
    for (const char *next = flag->text; *next; next++)
        printf("%c%*s", *next, *next == '\n' ? HELP_COLUMN : 0, "");
    putchar('\n');
}

/* The action that `-help collect` or `-collect hotspots -help` asks about, or NULL. */
static const struct vtune_flag *find_topic(const struct vtune_line *line)
{
    for (size_t index = 0; index < vtune_flag_count; index++) {
        const struct vtune_flag *flag = &vtune_flags[index];
        if (flag->id < VTUNE_HELP && (vtune_line_find(line, flag->id) ||
                                      (*line->rest && strcmp(*line->rest, flag->name) == 0)))
            return flag;
    }
    return NULL;
}

struct error *vtune_help(const struct vtune_line *line)
{
    const struct vtune_flag *topic = find_topic(line);
    if (*line->rest && !topic)
        return error_usage("-help takes collect, report, command or finalize, not '%s'",
                           *line->rest);
    fputs("Usage: stackout -ACTION [OPTIONS] [[--] COMMAND...]\n\n"
          "Takes the command line of vtune and amplxe-cl. stackout is not affiliated with\n"
          "Intel. Its own commands are in: stackout --help\n\n",
          stdout);
    if (topic)
        print_flag(topic);
    puts(topic ? "\nOptions:" : "Actions:");
    for (size_t index = 0; index < vtune_flag_count; index++) {
        const struct vtune_flag *flag = &vtune_flags[index];
        if (flag->id < VTUNE_IGNORED && (topic ? flag->actions & 1U << topic->id : !flag->actions))
            print_flag(flag);
    }
    fputs("\nExamples:\n"
          "  stackout -collect hotspots -target-pid 812 -duration 30\n"
          "  stackout -command pause -r r000hs\n"
          "  stackout -report hotspots -r r000hs -format csv -report-output hot.csv\n"
          "  stackout -help collect\n",
          stdout);
    return NULL;
}
