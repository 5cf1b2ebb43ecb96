#include "vtune/filters.h"

#include <string.h>

#include "base/glob.h"
#include "cli/options/input.h"
#include "vtune/fields.h"

struct condition {
    const char *text; /* as it was given */
    enum field field;
    const char *pattern;
    bool excludes;
    bool has_matched;
};

typedef ARRAY(struct condition) conditions;

struct error *vtune_filter_times(const struct vtune_line *line, struct filter *filter)
{
    array_each (option, &line->options)
        TRY(option->id == VTUNE_TIME_FILTER ? input_take_time(filter, option) : NULL);
    filter->times_include_pauses = filter->times.count;
    return NULL;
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
