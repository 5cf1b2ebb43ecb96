#include "cli/diff_input.h"

#include <string.h>

#include "analysis/quality.h"
#include "cli/console.h"

/* The part of a recording above which something is worth a warning. */
#define NOTABLE_SHARE 0.02

const char *diff_input_side_name(enum diff_side side)
{
    return side == DIFF_BEFORE ? "before" : "after";
}

struct error *diff_input_take_option(struct diff_input *input, const struct option_use *option)
{
    if (option->id == FILTER_MODULE || option->id == FILTER_FUNCTION) {
        array_push(&input->code.patterns[option->id], option->value);
        return NULL;
    }
    TRY(input_take_option(&input->inputs[DIFF_BEFORE], option));
    return input_take_option(&input->inputs[DIFF_AFTER], option);
}

void diff_input_warn(struct diff_input *input, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = heap_format_list(format, arguments);
    va_end(arguments);
    console_warning("%s", message);
    array_push(&input->warnings, message);
}

char *diff_input_describe_caveat(const struct diff_input *input, enum diff_side side,
                                 const struct caveat *caveat)
{
    return heap_format("%s (%s): %s", diff_input_side_name(side), input->inputs[side].path,
                       caveat->text);
}

static struct error *read_side(struct input *input, struct diff_batches *batches)
{
    enum sample_kind kind = input->event                       ? SAMPLE_EVENT
                            : input->need == INPUT_WAIT_STACKS ? SAMPLE_WAIT
                                                               : SAMPLE_CPU;
    diff_batches_init(batches, &input->filter, kind, input->event);
    input->listener = &batches->sink;
    struct error *error = input_analyse(input);
    if (error && !strstr(error->lines.items[0], input->path))
        return error_wrap(error, "cannot compare %s", input->path);
    TRY(error);
    diff_batches_finish(batches, &input->profile, input->drops_idle ? &input->waits : NULL);
    return NULL;
}

/* Code may be new or gone, so it is enough that one recording has it. */
static struct error *choose_code(struct diff_input *input, struct diff_source sources[DIFF_SIDES])
{
    struct error *errors[DIFF_SIDES];
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct profile *profile = &input->inputs[side].profile;
        errors[side] =
            selection_init(&input->selections[side], profile->tally, &profile->catalog,
                           &input->code, profile->metric, &(struct log){console_log_warnings});
        sources[side] = (struct diff_source){profile, &input->batches[side],
                                             errors[side] ? NULL : input->selections[side].stacks};
    }
    if (errors[DIFF_BEFORE] && errors[DIFF_AFTER]) {
        error_free(errors[DIFF_BEFORE]);
        return errors[DIFF_AFTER];
    }
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        if (errors[side])
            diff_input_warn(input, "in %s, %s", input->inputs[side].path,
                            errors[side]->lines.items[0]);
        error_free(errors[side]);
    }
    return NULL;
}

static void warn_if_unequal(struct diff_input *input, const char *what, const char *before,
                            const char *after)
{
    if (strcmp(before, after) != 0)
        diff_input_warn(input, "the %s differ (%s and %s), which can move time between functions",
                        what, before, after);
}

static void warn_of_settings(struct diff_input *input)
{
    const struct run_header *before = &input->inputs[DIFF_BEFORE].tally.recording.header;
    const struct run_header *after = &input->inputs[DIFF_AFTER].tally.recording.header;
    warn_if_unequal(input, "systems", before->system, after->system);
    warn_if_unequal(input, "engines", before->engine, after->engine);
    warn_if_unequal(input, "analyses", before->analysis, after->analysis);
}

static void warn_of_gaps(struct diff_input *input, enum diff_side side)
{
    const struct input *own = &input->inputs[side];
    const struct profile *other = &input->inputs[!side].profile;
    if (!quality_modes(&own->profile).kernel &&
        (double)quality_modes(other).kernel > NOTABLE_SHARE * (double)other->total.weight)
        diff_input_warn(input, "%s has no time in the kernel, perhaps for lack of privilege",
                        own->path);
}

static void warn_of_matching(struct diff_input *input)
{
    const struct diff *diff = &input->diff;
    array_each (name, &diff->match.half_named)
        diff_input_warn(input,
                        "only one recording has names for %s, so it counts as one "
                        "function; --symbols may add them",
                        *name);
    if (!diff->judge.trusts_totals)
        diff_input_warn(input,
                        "%.0f%% of the stacks are cut before and %.0f%% after, so only "
                        "self times are compared",
                        100 * diff->cut_shares[DIFF_BEFORE], 100 * diff->cut_shares[DIFF_AFTER]);
}

static void warn_of_understatement(struct diff_input *input)
{
    const struct diff *diff = &input->diff;
    for (size_t index = 0; index < diff->change_count; index++) {
        const struct diff_row *row = &diff->rows.items[index];
        if (diff_judge_is_own_yardstick(&diff->judge, row->subject))
            diff_input_warn(input,
                            "%s is nearly all of the time, so it changed by more than is shown; "
                            "add --compare total or rate",
                            row->function->name);
    }
}

struct error *diff_input_compare(struct diff_input *input, enum diff_basis basis)
{
    struct diff_source sources[DIFF_SIDES];
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        TRY(read_side(&input->inputs[side], &input->batches[side]));
    TRY(choose_code(input, sources));
    struct error *error = diff_init(&input->diff, sources, basis);
    if (error)
        return error_wrap(error, "cannot compare %s with %s", input->inputs[DIFF_BEFORE].path,
                          input->inputs[DIFF_AFTER].path);
    if (!input->diff.rows.count)
        return error_add(error_new("no sample passes all the filters together"),
                         "each of them matches some samples, so leave one out");
    warn_of_settings(input);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        warn_of_gaps(input, side);
        input->caveats[side] = caveats_of(&input->inputs[side]);
    }
    warn_of_matching(input);
    warn_of_understatement(input);
    return NULL;
}

void diff_input_deinit(struct diff_input *input)
{
    diff_deinit(&input->diff);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        caveats_deinit(&input->caveats[side]);
        selection_deinit(&input->selections[side]);
        diff_batches_deinit(&input->batches[side]);
        input_deinit(&input->inputs[side]);
    }
    filter_deinit(&input->code);
    array_each (warning, &input->warnings)
        free(*warning);
    array_deinit(&input->warnings);
}
