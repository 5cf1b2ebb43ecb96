/* Finds the command that the first argument names, and turns its result into an exit code. */
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "base/wording.h"
#include "capture/helper_dispatch.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/memory_watchdog.h"
#include "cli/options/options.h"
#include "os/memory.h"
#include "os/os.h"
#include "vtune/vtune.h"

#define SEE_HELP "see: stackout --help"

static const struct command {
    const char *name;
    struct error *(*run)(int argc, char **argv);
    const char *purpose;
} commands[] = {
    {"record", command_record, "sample a running service, or a command, into a recording"},
    {"dump", command_dump, "show what every thread is doing now, and any deadlock"},
    {"agent", command_agent, "record without end, into a folder or for Pyroscope"},
    {"report", command_report, "show where the time in a recording went"},
    {"view", command_view, "write a recording as one HTML page, and open it"},
    {"export", command_export, "write a recording's stacks for other tools"},
    {"diff", command_diff, "show what changed between two recordings"},
    {"import", command_import, "turn a Windows trace (.etl or .etl.zip) into a recording"},
    {"symbolize", command_symbolize, "add names from PDBs or debug files to a recording"},
    {"ps", command_ps, "list the processes that can be profiled"},
    {"doctor", command_doctor, "try what profiling takes, and say how to fix what fails"},
};

static void print_help(FILE *stream)
{
    fputs("Usage: stackout COMMAND [OPTIONS]\n\n"
          "Shows where a running service spends its time, without restarting or changing it.\n\n"
          "Commands:\n",
          stream);
    for (size_t index = 0; index < COUNT_OF(commands); index++)
        fprintf(stream, "  %-9s %s\n", commands[index].name, commands[index].purpose);
    fputs("  help      show a command's options: stackout help record\n\n"
          "Options:\n"
          "  -h, --help      show this help\n"
          "  -V, --version   show the version\n\n"
          "VTune's command line works too: stackout -help\n\n",
          stream);
    fputs(wording_main_examples, stream);
}

static struct error *run_command(int argc, char **argv)
{
    const char *name = argv[0];
    struct suggestion suggestion = {.typed = name + strspn(name, "-")};
    for (size_t index = 0; index < COUNT_OF(commands); index++) {
        suggestion_offer(&suggestion, commands[index].name);
        if (strcmp(name, commands[index].name) != 0)
            continue;
        struct error *error = commands[index].run(argc, argv);
        return error && error->usage ? error_add(error, "see: stackout %s --help", name) : error;
    }
    suggestion_offer(&suggestion, "help");
    suggestion_offer(&suggestion, "version");
    struct error *error = name[0] == '-' ? error_usage("expected a command before %s", name)
                                         : error_usage("unknown command '%s'", name);
    if (suggestion.best)
        error = error_add(error, "did you mean: stackout %s", suggestion.best);
    return error_add(error, SEE_HELP);
}

/* Whether the argument is the word, or the word as a long or a short flag. */
static bool asks_for(const char *argument, const char *word, const char *short_flag)
{
    return strcmp(argument, short_flag) == 0 ||
           strcmp(argument + (strncmp(argument, "--", 2) == 0 ? 2 : 0), word) == 0;
}

static bool asks_for_help(const char *argument)
{
    return asks_for(argument, "help", "-h") || options_is_windows_help(argument);
}

static struct error *dispatch(int argc, char **argv)
{
    if (vtune_claims(argc, argv))
        return vtune_run(argv);
    bool help = asks_for_help(argv[0]);
    if (!help && !asks_for(argv[0], "version", "-V"))
        return run_command(argc, argv);
    if (argc > 1 + help)
        return error_add(error_usage("unexpected argument '%s'", argv[1 + help]), SEE_HELP);
    if (!help)
        puts("stackout " STACKOUT_VERSION);
    else if (argc == 1 || asks_for_help(argv[1]))
        print_help(stdout);
    else
        return run_command(2, (char *[]){argv[1], "--help", NULL});
    return NULL;
}

int main(int argc, char **argv)
{
    os_start(&argc, &argv);
    int exit_code;
    if (helper_dispatch(argc, argv, &exit_code))
        return exit_code;
    memory_raise_oom_score();
    memory_watchdog_start();
    if (argc < 2) {
        print_help(stderr);
        return 2;
    }
    return console_finish(dispatch(argc - 1, argv + 1));
}
