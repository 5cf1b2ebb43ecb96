#include "cli/input.h"

#include <string.h>

#include "analysis/calls/call_times.h"
#include "analysis/resymbolize.h"
#include "base/shell.h"
#include "cli/console.h"
#include "cli/event_parts.h"
#include "cli/number.h"
#include "cli/options/time_window.h"
#include "cli/output.h"
#include "os/os.h"
#include "os/standard_input.h"

enum {
    MAX_CAUSES = 5,
};

/* Leaves `time` alone if the text is empty. */
static struct error *parse_bound(struct option_use option, const char *text, uint64_t *time)
{
    option.value = text;
    return *text ? option_seconds(&option, time) : NULL;
}

static struct error *take_time(struct filter *filter, const struct option_use *option)
{
    const char *colon = strchr(option->value, ':');
    if (!colon || strchr(colon + 1, ':'))
        return error_usage("--time takes FROM:TO in seconds from the start, such as 2:5, 30: or "
                           ":1.5, not '%s'",
                           option->value);
    struct time_range range = {.from = 0, .to = UINT64_MAX};
    AUTO_FREE char *from = heap_format("%.*s", (int)(colon - option->value), option->value);
    TRY(parse_bound(*option, from, &range.from));
    TRY(parse_bound(*option, colon + 1, &range.to));
    if (range.from >= range.to)
        return error_usage("--time %s is empty: TO must be later than FROM", option->value);
    filter_add_time(filter, range);
    return NULL;
}

static struct error *take_frames(struct filter *filter, const struct option_use *option)
{
    static const char *const names[] = {[FILTER_FRAMES_ALL] = "all",
                                        [FILTER_FRAMES_USER] = "user",
                                        [FILTER_FRAMES_USER_PLUS_ONE] = "user-plus-one"};
    size_t index;
    TRY(option_choice(option, names, COUNT_OF(names), &index));
    filter->frames = (enum filter_frames)index;
    return NULL;
}

struct error *input_take_option(struct input *input, const struct option_use *option)
{
    if (option->id >= SYMBOL_OPTION_FOLDER)
        return symbol_options_take(&input->symbols, option);
    if (option->id == INPUT_OPTION_TIME)
        return take_time(&input->filter, option);
    input->has_frames_option |= option->id == INPUT_OPTION_FRAMES;
    if (option->id == INPUT_OPTION_FRAMES)
        return take_frames(&input->filter, option);
    if (option->id == INPUT_OPTION_SINCE)
        input->since = *option;
    else if (option->id == INPUT_OPTION_UNTIL)
        input->until = *option;
    else if (option->id == INPUT_OPTION_HOST)
        array_push(&input->set.hosts, option->value);
    else
        array_push(&input->filter.patterns[option->id], option->value);
    return NULL;
}

struct error *input_settle_window(struct input *input, uint64_t now)
{
    return time_window_read(&input->since, &input->until, now, &input->set.since,
                            &input->set.until);
}

struct error *input_take_operands(struct input *input, const struct command_line *line,
                                  const char *what)
{
    array_each (word, &line->operands)
        array_push(&input->set.paths, *word);
    if (!input->set.paths.count)
        return error_usage("name %s", what);
    input->path = input->set.paths.items[0];
    /* Such as the `ago` of an unquoted time, or a view without its flag. */
    for (size_t index = 1; index < input->set.paths.count; index++) {
        const char *path = input->set.paths.items[index];
        if (!standard_input_is_named(path) && !os_file_exists(path))
            return error_usage("unexpected argument '%s' after '%s': there is no such recording",
                               path, input->path);
    }
    return input_settle_window(input, os_wall_time());
}

struct error *input_check_output(const struct input *input, const char *output)
{
    array_each (path, &input->set.paths)
        TRY(output_check(output, *path));
    return NULL;
}

struct error *input_take_metric(struct input *input, const struct option_use *option)
{
    static const char *const names[] = {
        [INPUT_CPU] = "cpu", [INPUT_WAIT_STACKS] = "wait", [INPUT_CALL_STACKS] = "calls"};
    size_t index;
    /* Only the recording can tell whether any other word is an event. */
    struct error *unknown = option_choice(option, names, COUNT_OF(names), &index);
    input->event = unknown ? option->value : NULL;
    input->need = unknown ? INPUT_CPU : (enum input_need)index;
    error_free(unknown);
    return NULL;
}

struct error *input_check_metric(const struct input *input)
{
    if (input->drops_idle && input->need != INPUT_WAIT_STACKS)
        return error_usage("--no-idle goes with --metric wait");
    return NULL;
}

struct error *input_read(struct input *input)
{
    if (!input->set.paths.count)
        array_push(&input->set.paths, input->path);
    TRY(tally_read(&input->set, &input->filter, input->listener, &input->tally));
    if (input->tally.recording.damage)
        console_warning("%s is incomplete, so this covers only its intact part: %s", input->path,
                        input->tally.recording.damage);
    return NULL;
}

struct error *input_point_to_log(const struct input *input, struct error *error)
{
    AUTO_FREE char *path = shell_quote_path(input->path, "FILE");
    return error_add(error, "see: stackout report %s --view log", path);
}

/* What ended a collection is logged last, so those entries are the ones to give. */
static struct error *no_samples(const struct input *input, const char *what)
{
    const struct recording *recording = &input->tally.recording;
    struct error *error = error_new("%s holds no %s", input->path, what);
    size_t first = recording->log.count;
    for (size_t causes = 0; first > 0 && causes < MAX_CAUSES;)
        causes += recording->log.items[--first].level != LOG_LEVEL_INFO;
    for (size_t index = first; index < recording->log.count; index++) {
        if (recording->log.items[index].level != LOG_LEVEL_INFO)
            error = error_add(error, "%s", recording->log.items[index].message);
    }
    if (recording->progress.lost_samples)
        error = error_add(error, "samples lost: %s",
                          number_count(recording->progress.lost_samples).text);
    if (error->lines.count == 1)
        error = error_add(error, recording->damage
                                     ? "it ends before its first sample"
                                     : "its log has no warning, so the target was probably idle");
    return input_point_to_log(input, error);
}

static void add_names(struct input *input)
{
    struct symbol_search search = symbol_options_search(&input->symbols);
    search.log = &(struct log){console_log_warnings};
    if (search.folder_count || search.server_count || search.use_network)
        resymbolize_apply(&input->tally.recording, &search, &(struct log){console_log_all}, NULL);
}

static struct error *no_waits(const struct input *input)
{
    const struct recording *recording = &input->tally.recording;
    if (strcmp(recording->header.analysis, analysis_names[ANALYSIS_WAITS]) == 0 &&
        !input->tally.waits.has_waits && !input->tally.waits.has_requests)
        return no_samples(input, "waits");
    struct error *error = error_new("%s holds no waits", input->path);
    if (input->tally.waits.has_waits)
        return error_add(error, "its threads never left the CPU");
    if (input->tally.waits.has_requests)
        error = error_add(error, "it has disk requests, which --view io shows");
    return error_add(error, "to record waits: stackout record --analysis waits TARGET");
}

static struct error *no_calls(const struct input *input)
{
    struct error *error = error_new("%s holds no counted calls", input->path);
    if (input->tally.calls.entries.count)
        return error_add(error, "none of the chosen functions was called");
    return error_add(error, recording_is_from_windows(&input->tally.recording)
                                ? "on Windows none are counted; leave out --metric for CPU time"
                                : "to count them: stackout record --analysis calls TARGET");
}

static struct error *check_need(const struct input *input)
{
    const struct tally *tally = &input->tally;
    bool has_cpu_time = !cost_is_zero(tally->total);
    switch (input->need) {
    case INPUT_CPU:
        if (!has_cpu_time && tally->wait_total.samples)
            return error_add(error_new("%s holds no CPU samples", input->path),
                             "its threads only waited: add --metric wait");
        return has_cpu_time ? NULL : no_samples(input, "CPU samples");
    case INPUT_WAIT_STACKS:
        return tally->wait_total.samples ? NULL : no_waits(input);
    case INPUT_CALL_STACKS:
        return tally->calls.total ? NULL : no_calls(input);
    case INPUT_CALL_GRAPH:
        return has_cpu_time || tally->calls.total ? NULL : no_samples(input, "CPU samples");
    case INPUT_WAITS:
        return tally->waits.has_waits ? NULL : no_waits(input);
    case INPUT_IO:
        return tally->waits.has_waits || tally->waits.has_requests ? NULL : no_waits(input);
    case INPUT_EVENTS:
        TRY(event_parts_require(input));
        return has_cpu_time || tally->events.has_counts ? NULL : no_samples(input, "samples");
    default:
        return has_cpu_time || tally->events.has_counts || tally->waits.has_waits ||
                       tally->waits.has_requests || tally->calls.total
                   ? NULL
                   : no_samples(input, "CPU samples");
    }
}

static struct error *drop_idle(struct input *input)
{
    TRY(waits_init(&input->waits, &input->profile, &input->filter));
    if (input->waits.idle.samples == input->waits.total.samples)
        return error_add(error_new("all the waits are idle"), "leave out --no-idle to see them");
    return profile_narrow(&input->profile, waits_entries(&input->waits, false), &input->filter);
}

struct error *input_analyse(struct input *input)
{
    TRY(input_read(input));
    if (input->event)
        TRY(event_parts_weigh(input));
    TRY(check_need(input));
    /* Every context switch ends in the same function of the kernel. */
    if (input->hides_system_if_software && event_tally_is_software(&input->tally.events))
        input->filter.frames = FILTER_FRAMES_USER_PLUS_ONE;
    add_names(input);
    bool has_more = input->tally.waits.has_waits || input->tally.waits.has_requests ||
                    input->tally.events.events.count;
    bool has_calls = input->tally.calls.entries.count;
    enum metric metric = input->need == INPUT_WAIT_STACKS                      ? METRIC_WAIT
                         : input->need != INPUT_CPU && (has_more || has_calls) ? METRIC_ANY
                                                                               : METRIC_CPU;
    struct log log = {console_log_warnings};
    TRY(profile_init(&input->profile, &input->tally, &input->filter, metric, &log));
    if (input->need == INPUT_CALL_STACKS)
        return call_counts_weigh(&input->profile, &input->filter);
    if (input->need == INPUT_CALL_GRAPH)
        return has_calls ? call_times_drop_traps(&input->profile, &input->filter, &input->traps)
                         : NULL;
    if (input->drops_idle)
        return drop_idle(input);
    return metric == METRIC_ANY && has_more
               ? waits_init(&input->waits, &input->profile, &input->filter)
               : NULL;
}

void input_deinit(struct input *input)
{
    waits_deinit(&input->waits);
    profile_deinit(&input->profile);
    tally_deinit(&input->tally);
    filter_deinit(&input->filter);
    recording_set_deinit(&input->set);
    symbol_options_deinit(&input->symbols);
}
