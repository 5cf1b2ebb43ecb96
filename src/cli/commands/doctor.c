/* stackout doctor: tries what profiling takes, and says how to fix what fails. */
#include <string.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/record.h"
#include "cli/options/engine_option.h"
#include "cli/options/symbol_options.h"
#include "cli/options/target_options.h"
#include "cli/output.h"
#include "cli/table_output.h"
#include "doctor/known_work.h"
#include "doctor/machine.h"
#include "doctor/scenarios.h"
#include "doctor/self_test_suite.h"
#include "doctor/target.h"

enum {
    OPTION_SELF_TEST,
    OPTION_ONLY,
    OPTION_ENGINE,
    OPTION_FORMAT,
};

static const struct option_definition definitions[] = {
    {OPTION_ENGINE, 0, "engine", "NAME", "try this engine alone", false},
    {OPTION_FORMAT, 0, "format", "FORMAT", "text (the default), csv or json", false},
    {OPTION_SELF_TEST, 0, "self-test", NULL,
     "only compare each engine's recording of a built-in\nworkload with the known answer, in "
     "detail",
     false},
    {OPTION_ONLY, 0, "only", "PART", "run this part of the self-test alone, such as basic", false},
    TARGET_OPTION_DEFINITIONS,
    SYMBOL_OPTION_DEFINITIONS,
};

static const struct command_syntax syntax = {
    .introduction = "Usage: stackout doctor [TARGET] [OPTIONS]\n\n"
                    "Tries all that profiling takes, and says how to fix what fails. It samples a\n"
                    "running target for a second, and changes nothing.\n",
    .options = definitions,
    .option_count = COUNT_OF(definitions),
    .examples = "The exit code is 0 if a safe engine works, and the target can be recorded.\n",
};

struct request {
    struct target_request target;
    struct symbol_options symbols;
    const struct engine *engine;
    const char *part;
    enum table_format format;
    bool has_target;
    bool wants_self_test;
};

static void request_deinit(struct request *request)
{
    array_deinit(&request->target.pids);
    symbol_options_deinit(&request->symbols);
}

static struct error *read_request(const struct command_line *line, struct request *request)
{
    if (line->after_dashes && *line->after_dashes)
        return error_usage("doctor runs no command: give it a process that is running");
    request->has_target = line->operands.count;
    array_each (option, &line->options) {
        if (option->id == OPTION_ENGINE)
            TRY(engine_option_read(option, &request->engine));
        else if (option->id == OPTION_FORMAT)
            TRY(table_parse_format(option, &request->format));
        else if (option->id == OPTION_ONLY)
            request->part = option->value;
        else if (option->id == OPTION_SELF_TEST)
            request->wants_self_test = true;
        else if (option->id >= TARGET_OPTION_PID && option->id <= TARGET_OPTION_NO_CHILDREN)
            request->has_target = true;
        else
            TRY(symbol_options_take(&request->symbols, option));
    }
    if (request->wants_self_test && (request->has_target || request->format != TABLE_TEXT))
        return error_usage("--self-test takes neither a target nor --format");
    if (request->part && !request->wants_self_test)
        return error_usage("--only goes with --self-test");
    return request->has_target ? target_options_read(line, &request->target) : NULL;
}

static struct error *print_text(const struct checks *checks)
{
    static const char *const labels[] = {
        [CHECK_PASSED] = "ok", [CHECK_FAILED] = "NO", [CHECK_NOTE] = ""};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    array_each (check, &checks->list) {
        buffer_format(&text, "%-2s  %-19s  ", labels[check->status], check->subject);
        text_append_visible(&text, check->text);
        if (check->remedy) {
            buffer_format(&text, "\n%25s-> ", "");
            text_append_visible(&text, check->remedy);
        }
        buffer_append_byte(&text, '\n');
    }
    return output_write(NULL, &text);
}

static struct error *print(const struct checks *checks, enum table_format format)
{
    static const char *const labels[] = {
        [CHECK_PASSED] = "ok", [CHECK_FAILED] = "problem", [CHECK_NOTE] = "note"};
    static const struct table_column columns[] = {
        {.key = "subject"}, {.key = "verdict"}, {.key = "finding"}, {.key = "remedy"}};
    if (format == TABLE_TEXT)
        return print_text(checks);
    CLEANUP(table_deinit)
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    array_each (check, &checks->list) {
        table_add_text(&table, check->subject);
        table_add_text(&table, labels[check->status]);
        table_add_text(&table, check->text);
        table_add_text(&table, check->remedy);
    }
    return table_print(&table, format, "checks");
}

static struct error *examine(struct request *request)
{
    CLEANUP(checks_deinit) struct checks checks = {0};
    const struct engine *best;
    TRY(doctor_check_machine(request->engine, &checks, &best));
    struct collect_options options = record_defaults();
    options.engine = request->engine;
    options.search = symbol_options_search(&request->symbols);
    bool is_recorded = true;
    if (request->has_target)
        TRY(doctor_check_target(&request->target, options, &checks, &is_recorded));
    TRY(print(&checks, request->format));
    if (!best)
        return doctor_no_engine(request->engine);
    return is_recorded ? NULL : error_new("the target cannot be recorded");
}

static void print_at_once(const char *text)
{
    os_write_text(stdout, text, strlen(text));
    fflush(stdout);
}

struct error *command_doctor(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], SELF_TEST_WORK_FLAG) == 0) {
        struct known_branch branches[KNOWN_BRANCHES];
        known_work_run(KNOWN_WORK_TIME, branches);
        return NULL;
    }
    if ((argc == 3 || argc == 4) && strcmp(argv[1], SELF_TEST_WORK_FLAG) == 0)
        return scenarios_run_work(argv[2], argv[3]);
    CLEANUP(command_line_deinit) struct command_line line;
    CLEANUP(request_deinit) struct request request = {0};
    TRY(options_parse(&syntax, argc, argv, &line));
    TRY(read_request(&line, &request));
    return request.wants_self_test ? doctor_self_test(request.engine, request.part, print_at_once)
                                   : examine(&request);
}
