/* stackout doctor: tries what profiling takes, and says how to mend what fails. */
#include <string.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/doctor_checks.h"
#include "cli/doctor_self_test.h"
#include "cli/options/engine_option.h"
#include "cli/options/symbol_options.h"
#include "cli/options/target_options.h"
#include "cli/output.h"
#include "cli/table_output.h"
#include "doctor/known_work.h"
#include "doctor/scenarios.h"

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
    .introduction =
        "Usage: stackout doctor [TARGET] [OPTIONS]\n\n"
        "Tries all that profiling takes, and says how to mend what fails. It samples a\n"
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

static struct error *print_text(const struct findings *findings)
{
    static const char *const verdicts[] = {
        [FINDING_GOOD] = "ok", [FINDING_BAD] = "NO", [FINDING_NOTE] = ""};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    array_each (finding, &findings->list) {
        buffer_format(&text, "%-2s  %-19s  ", verdicts[finding->verdict], finding->subject);
        text_append_visible(&text, finding->text);
        if (finding->remedy) {
            buffer_format(&text, "\n%25s-> ", "");
            text_append_visible(&text, finding->remedy);
        }
        buffer_append_byte(&text, '\n');
    }
    return output_write(NULL, &text);
}

static struct error *print(const struct findings *findings, enum table_format format)
{
    static const char *const verdicts[] = {
        [FINDING_GOOD] = "ok", [FINDING_BAD] = "problem", [FINDING_NOTE] = "note"};
    static const struct table_column columns[] = {
        {.key = "subject"}, {.key = "verdict"}, {.key = "finding"}, {.key = "remedy"}};
    if (format == TABLE_TEXT)
        return print_text(findings);
    CLEANUP(table_deinit)
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    array_each (finding, &findings->list) {
        table_add_text(&table, finding->subject);
        table_add_text(&table, verdicts[finding->verdict]);
        table_add_text(&table, finding->text);
        table_add_text(&table, finding->remedy);
    }
    return table_print(&table, format, "checks");
}

static struct error *examine(struct request *request)
{
    CLEANUP(findings_deinit) struct findings findings = {0};
    const struct engine *best;
    TRY(doctor_check_machine(request->engine, &findings, &best));
    bool is_recorded = true;
    if (request->has_target)
        TRY(doctor_check_target(&request->target, request->engine,
                                symbol_options_search(&request->symbols), &findings, &is_recorded));
    TRY(print(&findings, request->format));
    if (!best)
        return doctor_no_engine(request->engine);
    return is_recorded ? NULL : error_new("the target cannot be recorded");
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
    return request.wants_self_test ? doctor_self_test(request.engine, request.part)
                                   : examine(&request);
}
