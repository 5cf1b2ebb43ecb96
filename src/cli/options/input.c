#include "cli/options/input.h"

#include <string.h>

#include "cli/console.h"
#include "cli/options/time_window.h"
#include "cli/output.h"
#include "os/os.h"
#include "os/standard_input.h"

/* Leaves `time` alone if the text is empty. */
static struct error *parse_bound(struct option_use option, const char *text, uint64_t *time)
{
    option.value = text;
    return *text ? option_seconds(&option, time) : NULL;
}

struct error *input_take_time(struct filter *filter, const struct option_use *option)
{
    const char *colon = strchr(option->value, ':');
    if (!colon || strchr(colon + 1, ':'))
        return error_usage("%s takes FROM:TO in seconds from the start, such as 2:5, 30: or "
                           ":1.5, not '%s'",
                           option->flag, option->value);
    struct time_range range = {.from = 0, .to = UINT64_MAX};
    AUTO_FREE char *from = heap_format("%.*s", (int)(colon - option->value), option->value);
    TRY(parse_bound(*option, from, &range.from));
    TRY(parse_bound(*option, colon + 1, &range.to));
    if (range.from >= range.to)
        return error_usage("%s %s is empty: TO must be later than FROM", option->flag,
                           option->value);
    filter_add_time(filter, range);
    return NULL;
}

static struct error *take_frames(struct filter *filter, const struct option_use *option)
{
    size_t index;
    TRY(option_choice(option, filter_frames_names, FILTER_FRAMES_COUNT, &index));
    filter->frames = (enum filter_frames)index;
    return NULL;
}

struct error *input_take_option(struct input *input, const struct option_use *option)
{
    if (option->id >= SYMBOL_OPTION_FOLDER)
        return symbol_options_take(&input->symbols, option);
    if (option->id == INPUT_OPTION_TIME)
        return input_take_time(&input->query.filter, option);
    input->has_frames_option |= option->id == INPUT_OPTION_FRAMES;
    if (option->id == INPUT_OPTION_FRAMES)
        return take_frames(&input->query.filter, option);
    if (option->id == INPUT_OPTION_SINCE)
        input->since = *option;
    else if (option->id == INPUT_OPTION_UNTIL)
        input->until = *option;
    else if (option->id == INPUT_OPTION_METRIC)
        input->query.metric =
            option->value; /* only the recording can tell whether it is an event */
    else if (option->id == INPUT_OPTION_NO_IDLE)
        input->query.drops_idle = true;
    else if (option->id == INPUT_OPTION_HOST)
        array_push(&input->query.set.hosts, option->value);
    else
        array_push(&input->query.filter.patterns[option->id], option->value);
    return NULL;
}

struct error *input_resolve_window(struct input *input, uint64_t now)
{
    return time_window_read(&input->since, &input->until, now, &input->query.set.since,
                            &input->query.set.until);
}

struct error *input_take_operands(struct input *input, const struct command_line *line,
                                  const char *what)
{
    array_each (word, &line->operands)
        array_push(&input->query.set.paths, *word);
    if (!input->query.set.paths.count)
        return error_usage("name %s", what);
    input->query.path = input->query.set.paths.items[0];
    /* Such as the `ago` of an unquoted time, or a view without its flag. */
    for (size_t index = 1; index < input->query.set.paths.count; index++) {
        const char *path = input->query.set.paths.items[index];
        if (!standard_input_is_named(path) && !os_file_exists(path))
            return error_usage("unexpected argument '%s' after '%s': there is no such recording",
                               path, input->query.path);
    }
    return input_resolve_window(input, os_wall_time());
}

struct error *input_check_output(const struct input *input, const char *output)
{
    array_each (path, &input->query.set.paths)
        TRY(output_check(output, *path));
    return NULL;
}

struct error *input_check_metric(const struct input *input)
{
    if (input->query.drops_idle && !query_weighs(&input->query, METRIC_WAIT))
        return error_usage("--no-idle goes with --metric wait");
    return NULL;
}

char *input_metric_help(bool with_calls)
{
    struct buffer help = {0};
    array_each (metric, &metric_declarations) {
        if (metric->help && (with_calls || metric != &metric_declarations.items[METRIC_CALLS]))
            buffer_format(&help, "%-6s %s\n", metric->name, metric->help);
    }
    buffer_format(&help, "%-6s %s", metric_of_events.name, metric_of_events.help);
    return buffer_string(&help);
}

struct query *input_query(struct input *input)
{
    input->console.write = console_log_all;
    input->console_warnings.write = console_log_warnings;
    input->query.log = &input->console;
    input->query.search = symbol_options_search(&input->symbols);
    input->query.search.log = &input->console_warnings;
    return &input->query;
}

void input_deinit(struct input *input)
{
    query_deinit(&input->query);
    symbol_options_deinit(&input->symbols);
}
