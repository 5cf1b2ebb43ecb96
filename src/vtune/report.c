/* -report: reads the flags and the result, and hands them to one of the reports. */
#include <string.h>
#include <strings.h>

#include "base/shell.h"
#include "base/suggest.h"
#include "cli/output.h"
#include "vtune/actions.h"
#include "vtune/filters.h"
#include "vtune/knobs.h"
#include "vtune/reports.h"
#include "vtune/result_folder.h"
#include "vtune/settings.h"

#define FLAG(id) (1ULL << (id))
#define OF_FLAT \
    (FLAG(VTUNE_SORT_ASC) | FLAG(VTUNE_SORT_DESC) | FLAG(VTUNE_THRESHOLD) | FLAG(VTUNE_GROUP_BY))

static const struct report_kind {
    const char *name;
    struct error *(*show)(const struct report *report);
    uint64_t refuses; /* the flags that it cannot honour */
    bool is_of_events;
    const char *nearest; /* if it is not supported */
} kinds[] = {
    {"summary", report_summary, .refuses = OF_FLAT | FLAG(VTUNE_COLUMN) | FLAG(VTUNE_SHOW_AS)},
    {"hotspots", report_flat, .refuses = 0},
    {"top-down", report_top_down, .refuses = OF_FLAT},
    {"callstacks", report_callstacks, .refuses = OF_FLAT},
    {"gprof-cc", report_gprof, .refuses = OF_FLAT | FLAG(VTUNE_SHOW_AS)},
    {"hw-events", report_flat, .is_of_events = true},
    {"perf", .nearest = "-report hotspots"},
    {"perf-detail", .nearest = "-report callstacks"},
    {"wait-time", .nearest = "-report hotspots -group-by sync-obj"},
    {"pmu-events", .nearest = "-report hw-events"},
    {"timeline", .nearest = "the timeline of: stackout view RESULT"},
    {"affinity", .nearest = "-report hotspots -group-by thread"},
    {"exec-query", .nearest = "stackout report RESULT --format json"},
    {"vectspots", .nearest = "-report hotspots -group-by source-line"},
    {"platform-power-analysis", .nearest = "-report summary"},
};

static struct error *find_kind(const char *name, const struct report_kind **found)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct report_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        suggestion_offer(&suggestion, kind->name);
        if (strcasecmp(name, kind->name) != 0)
            continue;
        *found = kind;
        return kind->show ? NULL
                          : error_add(error_usage("the report %s is not supported", name),
                                      "the nearest is %s", kind->nearest);
    }
    struct error *error = error_usage("-report takes summary, hotspots, top-down, callstacks, "
                                      "gprof-cc or hw-events, not '%s'",
                                      name);
    AUTO_FREE char *file = shell_quote_path(name, "FILE");
    return suggestion.best ? error_add(error, "did you mean %s?", suggestion.best)
                           : error_add(error, "or did you mean: stackout report %s", file);
}

/* Whether a flag of the flat reports only asks for what the others do anyway. */
static bool is_their_way(const struct option_use *option)
{
    static const struct {
        enum vtune_id id;
        const char *value;
    } ways[] = {
        {VTUNE_GROUP_BY, "function"},       {VTUNE_GROUP_BY, "callstack"},
        {VTUNE_GROUP_BY, "function-stack"}, {VTUNE_GROUP_BY, "function,callstack"},
        {VTUNE_SORT_DESC, "CPU Time"},      {VTUNE_SORT_DESC, "CPU Time:Total"},
        {VTUNE_SHOW_AS, "values"},
    };
    for (size_t index = 0; index < COUNT_OF(ways); index++) {
        if (option->id == (int)ways[index].id && strcasecmp(option->value, ways[index].value) == 0)
            return true;
    }
    return false;
}

static struct error *read_delimiter(const struct vtune_line *line, struct report *report)
{
    static const char *const formats[] = {"text", "csv"};
    static const char *const names[][2] = {
        {"comma", ","}, {"tab", "\t"}, {"\\t", "\t"}, {"semicolon", ";"}, {"colon", ":"}};
    const struct option_use *format = vtune_line_find(line, VTUNE_FORMAT);
    const struct option_use *given = vtune_line_find(line, VTUNE_CSV_DELIMITER);
    size_t is_csv = given != NULL;
    struct error *error =
        format ? option_choice(format, formats, COUNT_OF(formats), &is_csv) : NULL;
    if (error)
        return error_add(error, "for a page: stackout view RESULT; for JSON: stackout report "
                                "RESULT --format json");
    if (!is_csv && given)
        vtune_notice(line, "-csv-delimiter has no effect: the format is text");
    if (!is_csv)
        return NULL;
    report->delimiter = given ? given->value : ",";
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (strcasecmp(report->delimiter, names[index][0]) == 0)
            report->delimiter = names[index][1];
    }
    return strpbrk(report->delimiter, "\"\r\n")
               ? error_usage("-csv-delimiter cannot hold a quote or the end of a line")
               : NULL;
}

static struct error *read_groupings(const struct option_use *option, struct report *report)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    AUTO_ARRAY vtune_words names = {0};
    vtune_split(option->value, &arena, &names);
    array_each (name, &names) {
        const struct grouping *grouping;
        TRY(grouping_find(option->flag, *name, &grouping));
        array_push(&report->groupings, grouping);
    }
    return NULL;
}

static struct error *read_option(const struct option_use *option, struct report *report)
{
    static const char *const units[] = {"values", "percent", "samples"};
    uint64_t number = 0;
    size_t index;
    switch (option->id) {
    case VTUNE_GROUP_BY:
        return read_groupings(option, report);
    case VTUNE_LIMIT:
        TRY(option_integer(option, 0, UINT32_MAX, &number));
        report->limit = number ?: SIZE_MAX;
        return NULL;
    case VTUNE_THRESHOLD:
        TRY(option_whole_percent(option, &number));
        report->threshold = (double)number;
        return NULL;
    case VTUNE_SHOW_AS:
        TRY(option_choice(option, units, COUNT_OF(units), &index));
        report->units = (enum report_units)(REPORT_VALUES + index);
        return NULL;
    default:
        return NULL;
    }
}

static struct error *read_options(const struct report_kind *kind, struct report *report)
{
    array_each (option, &report->line->options) {
        if (!(kind->refuses & FLAG(option->id)))
            TRY(read_option(option, report));
        else if (!is_their_way(option))
            return error_add(error_usage("%s %s does not go with -report %s", option->flag,
                                         option->value, kind->name),
                             "it goes with -report hotspots; or choose samples with -filter");
    }
    if (!report->groupings.count)
        array_push(&report->groupings, grouping_of_functions());
    CLEANUP(vtune_knobs_deinit) struct vtune_knobs knobs = {0};
    TRY(vtune_knobs_read(report->line, &knobs));
    return read_delimiter(report->line, report);
}

static struct error *show(const struct report_kind *kind, struct report report, const char *folder)
{
    CLEANUP(input_deinit)
    struct input input = {.path = folder,
                          .need = kind->is_of_events ? INPUT_EVENTS : INPUT_ANYTHING};
    CLEANUP(dataset_deinit) struct dataset dataset = {0};
    struct vtune_modes modes;
    TRY(vtune_modes_read(report.line, folder, &modes));
    input.filter.frames = modes.frames;
    vtune_search_read(report.line, &input.symbols);
    TRY(vtune_filter_times(report.line, &input));
    TRY(input_analyse(&input));
    if (kind->show == report_summary && input.tally.events.events.count &&
        vtune_line_find(report.line, VTUNE_FILTER))
        return error_add(error_usage("-filter does not go with the summary of events"),
                         "it goes with -report hw-events");
    TRY(dataset_init(&dataset, &input,
                     (struct dataset_options){kind->is_of_events, report.units == REPORT_SAMPLES,
                                              modes.hides_inlined}));
    TRY(vtune_filter_facts(report.line, &dataset));
    report.dataset = &dataset;
    return kind->show(&report);
}

static struct error *make_report(struct report *report, const char *output)
{
    const struct vtune_line *line = report->line;
    const struct report_kind *kind = kinds;
    TRY(find_kind(vtune_line_find(line, VTUNE_REPORT)->value, &kind));
    if (report_asks_about(line, VTUNE_GROUP_BY) || report_asks_about(line, VTUNE_FILTER)) {
        grouping_list(report->text);
        return NULL;
    }
    TRY(read_options(kind, report));
    AUTO_FREE char *folder = NULL;
    TRY(result_folder_find(line, &folder));
    TRY(output_check(output, folder));
    vtune_notice(line, "Using result path %s", folder);
    return show(kind, *report, folder);
}

struct error *vtune_report(const struct vtune_line *line)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    const struct option_use *output = vtune_line_find(line, VTUNE_REPORT_OUTPUT);
    struct report report = {line, .limit = SIZE_MAX, .text = &text};
    struct error *error = make_report(&report, output ? output->value : NULL);
    array_deinit(&report.groupings);
    return error ?: output_write(output ? output->value : NULL, &text);
}

struct error *vtune_report_summary_of(const char *folder)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct report report = {&(struct vtune_line){0}, .limit = SIZE_MAX, .text = &text};
    TRY(show(&kinds[0], report, folder));
    return output_write(NULL, &text);
}
