/* -report: reads the flags and the result, and hands them to one of the reports. */
#include <string.h>
#include <strings.h>

#include "base/shell.h"
#include "base/suggest.h"
#include "cli/options/input.h"
#include "cli/output.h"
#include "report/require.h"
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
    struct error *(*show)(const struct vtune_request *request);
    uint64_t refuses; /* the flags that it cannot honour */
    bool is_of_events;
    const char *nearest; /* if it is not supported */
} kinds[] = {
    {"summary", vtune_report_summary,
     .refuses = OF_FLAT | FLAG(VTUNE_COLUMN) | FLAG(VTUNE_SHOW_AS)},
    {"hotspots", vtune_report_flat, .refuses = 0},
    {"top-down", vtune_report_top_down, .refuses = OF_FLAT},
    {"callstacks", vtune_report_callstacks, .refuses = OF_FLAT},
    {"gprof-cc", vtune_report_gprof, .refuses = OF_FLAT | FLAG(VTUNE_SHOW_AS)},
    {"hw-events", vtune_report_flat, .is_of_events = true},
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
static bool is_default_behaviour(const struct option_use *option)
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

static struct error *read_delimiter(const struct vtune_line *line, struct vtune_request *request)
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
    request->delimiter = given ? given->value : ",";
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (strcasecmp(request->delimiter, names[index][0]) == 0)
            request->delimiter = names[index][1];
    }
    return strpbrk(request->delimiter, "\"\r\n")
               ? error_usage("-csv-delimiter cannot hold a quote or the end of a line")
               : NULL;
}

static struct error *read_groupings(const struct option_use *option, struct vtune_request *request)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    AUTO_ARRAY vtune_words names = {0};
    vtune_split(option->value, &arena, &names);
    array_each (name, &names) {
        const struct grouping *grouping;
        TRY(grouping_find(option->flag, *name, &grouping));
        array_push(&request->groupings, grouping);
    }
    return NULL;
}

static struct error *read_option(const struct option_use *option, struct vtune_request *request)
{
    static const char *const units[] = {"values", "percent", "samples"};
    uint64_t number = 0;
    size_t index;
    switch (option->id) {
    case VTUNE_GROUP_BY:
        return read_groupings(option, request);
    case VTUNE_LIMIT:
        TRY(option_integer(option, 0, UINT32_MAX, &number));
        request->limit = number ?: SIZE_MAX;
        return NULL;
    case VTUNE_THRESHOLD:
        TRY(option_whole_percent(option, &number));
        request->threshold = (double)number;
        return NULL;
    case VTUNE_SHOW_AS:
        TRY(option_choice(option, units, COUNT_OF(units), &index));
        request->units = (enum vtune_units)(SHOW_AS_VALUES + index);
        return NULL;
    default:
        return NULL;
    }
}

static struct error *read_options(const struct report_kind *kind, struct vtune_request *request)
{
    array_each (option, &request->line->options) {
        if (!(kind->refuses & FLAG(option->id)))
            TRY(read_option(option, request));
        else if (!is_default_behaviour(option))
            return error_add(error_usage("%s %s does not go with -report %s", option->flag,
                                         option->value, kind->name),
                             "it goes with -report hotspots; or choose samples with -filter");
    }
    if (!request->groupings.count)
        array_push(&request->groupings, grouping_of_functions());
    CLEANUP(vtune_knobs_deinit) struct vtune_knobs knobs = {0};
    TRY(vtune_knobs_read(request->line, &knobs));
    return read_delimiter(request->line, request);
}

static struct error *show(const struct report_kind *kind, struct vtune_request request,
                          const char *folder)
{
    CLEANUP(input_deinit) struct input input = {.query.path = folder};
    CLEANUP(dataset_deinit) struct dataset dataset = {0};
    struct vtune_modes modes;
    TRY(vtune_modes_read(request.line, folder, &modes));
    vtune_search_read(request.line, &input.symbols);
    struct query *query = input_query(&input);
    query->filter.frames = modes.frames;
    query->needs = (struct query_needs){AGGREGATE_BY_BOTH, .other_metrics = true,
                                        .require = kind->is_of_events ? require_events : NULL,
                                        .waits = true, .skips_tree = true};
    TRY(vtune_filter_times(request.line, &query->filter));
    TRY(query_run(query));
    if (kind->show == vtune_report_summary && query->table.events.count &&
        vtune_line_find(request.line, VTUNE_FILTER))
        return error_add(error_usage("-filter does not go with the summary of events"),
                         "it goes with -report hw-events");
    TRY(dataset_init(&dataset, query,
                     (struct dataset_options){kind->is_of_events, request.units == SHOW_AS_SAMPLES,
                                              modes.hides_inlined}));
    TRY(vtune_filter_measurements(request.line, &dataset));
    request.dataset = &dataset;
    return kind->show(&request);
}

static struct error *make_report(struct vtune_request *request, const char *output)
{
    const struct vtune_line *line = request->line;
    const struct report_kind *kind = kinds;
    TRY(find_kind(vtune_line_find(line, VTUNE_REPORT)->value, &kind));
    if (vtune_line_asks_about(line, VTUNE_GROUP_BY) || vtune_line_asks_about(line, VTUNE_FILTER)) {
        grouping_list(request->text);
        return NULL;
    }
    TRY(read_options(kind, request));
    AUTO_FREE char *folder = NULL;
    TRY(result_folder_find(line, &folder));
    TRY(output_check(output, folder));
    vtune_notice(line, "Using result path %s", folder);
    return show(kind, *request, folder);
}

struct error *vtune_report(const struct vtune_line *line)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    const struct option_use *output = vtune_line_find(line, VTUNE_REPORT_OUTPUT);
    struct vtune_request request = {line, .limit = SIZE_MAX, .text = &text};
    struct error *error = make_report(&request, output ? output->value : NULL);
    array_deinit(&request.groupings);
    return error ?: output_write(output ? output->value : NULL, &text);
}

struct error *vtune_report_summary_of(const char *folder)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct vtune_request request = {&(struct vtune_line){0}, .limit = SIZE_MAX, .text = &text};
    TRY(show(&kinds[0], request, folder));
    return output_write(NULL, &text);
}
