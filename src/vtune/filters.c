#include "vtune/filters.h"

#include <string.h>

#include "base/glob.h"
#include "vtune/fields.h"

struct condition {
    const char *text; /* as it was given */
    enum field field;
    const char *pattern;
    bool excludes;
    bool has_matched;
};

typedef ARRAY(struct condition) conditions;

static struct error *read_range(const struct option_use *option, struct time_range *range)
{
    const char *colon = strchr(option->value, ':');
    if (!colon)
        return error_usage("-time-filter takes FROM:TO in seconds, such as 2.3:5.4, not '%s'",
                           option->value);
    AUTO_FREE char *from = heap_format("%.*s", (int)(colon - option->value), option->value);
    struct option_use bound = *option;
    *range = (struct time_range){0, UINT64_MAX};
    bound.value = from;
    TRY(*bound.value ? option_seconds(&bound, &range->from) : NULL);
    bound.value = colon + 1;
    TRY(*bound.value ? option_seconds(&bound, &range->to) : NULL);
    return range->from < range->to
               ? NULL
               : error_usage("-time-filter %s is empty: TO must be later than FROM", option->value);
}

static uint64_t without_pauses(const struct recording *recording, uint64_t time)
{
    array_each (pause, &recording->pauses) {
        if (time > pause->time && time != UINT64_MAX)
            time -= MIN(pause->length, time - pause->time);
    }
    return time;
}

struct error *vtune_filter_times(const struct vtune_line *line, struct query *query)
{
    if (!vtune_line_find(line, VTUNE_TIME_FILTER))
        return NULL;
    CLEANUP(recording_deinit) struct recording recording;
    TRY(recording_read(query->path, NULL, &recording));
    array_each (option, &line->options) {
        if (option->id != VTUNE_TIME_FILTER)
            continue;
        struct time_range range = {0};
        TRY(read_range(option, &range));
        range.from = without_pauses(&recording, range.from);
        range.to = without_pauses(&recording, range.to);
        if (range.from < range.to)
            filter_add_time(&query->filter, range);
    }
    return query->filter.times.count ? NULL
                                     : error_new("the collection was paused all through that time");
}

static struct error *add_condition(const struct vtune_line *line, const char *text, conditions *all)
{
    const char *equals = strchr(text, '=');
    /* The recipe for flame graphs has this. */
    if (strcmp(text, "Function Stack") == 0) {
        vtune_notice(line, "-filter %s has no effect: it names no value", text);
        return NULL;
    }
    if (!equals || equals == text || !equals[1])
        return error_usage("-filter takes NAME=VALUE or NAME!=VALUE, not '%s'", text);
    bool excludes = equals[-1] == '!';
    int length = (int)(equals - text) - excludes;
    while (length && text[length - 1] == ' ')
        length--;
    AUTO_FREE char *name = heap_format("%.*s", length, text);
    const struct grouping *grouping;
    TRY(grouping_find("-filter", name, &grouping));
    array_push(all, (struct condition){text, grouping->keys[1] ?: grouping->keys[0],
                                       equals + 1 + strspn(equals + 1, " "), excludes, false});
    return NULL;
}

static bool matches(const struct dataset *dataset, const struct measurement *measurement,
                    const struct condition *condition, struct buffer *scratch)
{
    const struct recording *recording = dataset->query->profile.recording;
    bool any_case = condition->field == FIELD_MODULE || condition->field == FIELD_PROCESS;
    const char *text = field_of(dataset, measurement, condition->field, scratch).text;
    return glob_matches(condition->pattern, text, any_case) ||
           (condition->field == FIELD_THREAD &&
            glob_matches(condition->pattern,
                         recording->threads.items[measurement->group.thread].name, false));
}

/* Several values for one field mean any of them. */
static bool keeps(const struct dataset *dataset, const struct measurement *measurement,
                  conditions *all, struct buffer *scratch)
{
    unsigned wanted = 0;
    unsigned found = 0;
    bool is_excluded = false;
    array_each (condition, all) {
        bool is_match = matches(dataset, measurement, condition, scratch);
        condition->has_matched |= is_match;
        is_excluded |= is_match && condition->excludes;
        wanted |= (unsigned)!condition->excludes << condition->field;
        found |= (unsigned)(is_match && !condition->excludes) << condition->field;
    }
    return found == wanted && !is_excluded;
}

static struct error *explain_nothing(const conditions *all)
{
    array_each (condition, all) {
        if (!condition->excludes && !condition->has_matched)
            return error_add(error_new("-filter %s matches no sample", condition->text),
                             "-report hotspots with -group-by shows what there is");
    }
    return error_new("no sample passes all the filters together");
}

struct error *vtune_filter_measurements(const struct vtune_line *line, struct dataset *dataset)
{
    AUTO_ARRAY conditions all = {0};
    array_each (option, &line->options)
        TRY(option->id == VTUNE_FILTER ? add_condition(line, option->value, &all) : NULL);
    if (!all.count)
        return NULL;
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    size_t kept = 0;
    array_each (measurement, &dataset->measurements) {
        if (keeps(dataset, measurement, &all, &scratch))
            dataset->measurements.items[kept++] = *measurement;
    }
    dataset->measurements.count = kept;
    return kept ? dataset_arrange(dataset) : explain_nothing(&all);
}
