#include "report/diff/comparison.h"

#include <math.h>
#include <string.h>

#include "analysis/quality.h"

/* The part of a recording above which something is worth a warning. */
#define NOTABLE_SHARE 0.02

/* A machine's speed alone rarely moves a program's time by this factor. */
#define NOTABLE_SCALE 1.25

const char *comparison_side_name(enum diff_side side)
{
    return side == DIFF_BEFORE ? "before" : "after";
}

void comparison_warn(struct comparison *comparison, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = heap_format_list(format, arguments);
    va_end(arguments);
    log_warning(comparison->log, "%s", message);
    array_push(&comparison->warnings, message);
}

char *comparison_describe_caveat(const struct comparison *comparison, enum diff_side side,
                                 const struct caveat *caveat)
{
    return heap_format("%s (%s): %s", comparison_side_name(side), comparison->queries[side]->path,
                       caveat->text);
}

static struct error *read_side(struct query *query)
{
    query->needs = (struct query_needs){AGGREGATE_BY_STACK, .time_bins = true, .skips_tree = true};
    struct error *error = query_run(query);
    if (error && !strstr(error->lines.items[0], query->path))
        return error_wrap(error, "cannot compare %s", query->path);
    TRY(error);
    diff_batches_select(&query->bins, &query->profile, query->drops_idle ? &query->waits : NULL);
    call_tree_deinit(&query->waits.tree); /* the comparison builds its own */
    return NULL;
}

/* Code may be new or gone, so it is enough that one recording has it. */
static struct error *choose_code(struct comparison *comparison,
                                 struct diff_source sources[DIFF_SIDES])
{
    struct error *errors[DIFF_SIDES];
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct profile *profile = &comparison->queries[side]->profile;
        errors[side] =
            selection_init(&comparison->selections[side], profile->table, &profile->catalog,
                           &comparison->code, SELECT_WEIGHED_METRIC, comparison->log);
        sources[side] =
            (struct diff_source){profile, &comparison->queries[side]->bins,
                                 errors[side] ? NULL : comparison->selections[side].stacks};
    }
    if (errors[DIFF_BEFORE] && errors[DIFF_AFTER]) {
        error_free(errors[DIFF_BEFORE]);
        return errors[DIFF_AFTER];
    }
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        if (errors[side])
            comparison_warn(comparison, "in %s, %s", comparison->queries[side]->path,
                            errors[side]->lines.items[0]);
        error_free(errors[side]);
    }
    return NULL;
}

static void warn_if_unequal(struct comparison *comparison, const char *what, const char *before,
                            const char *after)
{
    if (strcmp(before, after) != 0)
        comparison_warn(comparison,
                        "the %s differ (%s and %s), which can move time between functions", what,
                        before, after);
}

static void warn_of_settings(struct comparison *comparison)
{
    const struct run_header *before = &comparison->queries[DIFF_BEFORE]->table.recording.header;
    const struct run_header *after = &comparison->queries[DIFF_AFTER]->table.recording.header;
    warn_if_unequal(comparison, "systems", before->system, after->system);
    warn_if_unequal(comparison, "engines", before->engine, after->engine);
    warn_if_unequal(comparison, "analyses", before->analysis, after->analysis);
}

static void warn_of_gaps(struct comparison *comparison, enum diff_side side)
{
    const struct query *own = comparison->queries[side];
    const struct profile *other = &comparison->queries[!side]->profile;
    if (!quality_modes(&own->profile).kernel &&
        (double)quality_modes(other).kernel > NOTABLE_SHARE * (double)other->total.weight)
        comparison_warn(comparison, "%s has no time in the kernel, perhaps for lack of privilege",
                        own->path);
}

static void warn_of_matching(struct comparison *comparison)
{
    const struct diff *diff = &comparison->diff;
    array_each (name, &diff->match.half_named)
        comparison_warn(comparison,
                        "only one recording has names for %s, so it counts as one "
                        "function; --symbols may add them",
                        *name);
    if (!diff->test.trusts_totals)
        comparison_warn(comparison,
                        "%.0f%% of the stacks are cut before and %.0f%% after, so only "
                        "self times are compared",
                        100 * diff->cut_shares[DIFF_BEFORE], 100 * diff->cut_shares[DIFF_AFTER]);
}

static void warn_of_understatement(struct comparison *comparison)
{
    const struct diff *diff = &comparison->diff;
    for (size_t index = 0; index < diff->change_count; index++) {
        const struct diff_row *row = &diff->rows.items[index];
        if (diff_significance_dominates_reference(&diff->test, row->subject))
            comparison_warn(comparison,
                            "%s is nearly all of the time, so it changed by more than is shown; "
                            "add --compare total or rate",
                            row->function->name);
    }
}

struct error *comparison_run(struct comparison *comparison, enum diff_basis basis)
{
    struct diff_source sources[DIFF_SIDES];
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        TRY(read_side(comparison->queries[side]));
    TRY(choose_code(comparison, sources));
    struct error *error = diff_init(&comparison->diff, sources, basis);
    if (error)
        return error_wrap(error, "cannot compare %s with %s",
                          comparison->queries[DIFF_BEFORE]->path,
                          comparison->queries[DIFF_AFTER]->path);
    if (!comparison->diff.rows.count)
        return error_add(error_new("no sample passes all the filters together"),
                         "each of them matches some samples, so leave one out");
    warn_of_settings(comparison);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        warn_of_gaps(comparison, side);
        comparison->caveats[side] = caveats_of(comparison->queries[side]);
    }
    warn_of_matching(comparison);
    warn_of_understatement(comparison);
    return NULL;
}

char *comparison_scale_advice(const struct comparison *comparison)
{
    const struct diff_reference *reference = &comparison->diff.test.reference;
    double lengths = (double)comparison->queries[DIFF_AFTER]->bins.length /
                     (double)comparison->queries[DIFF_BEFORE]->bins.length;
    bool is_longer = fabs(log(lengths)) > log(NOTABLE_SCALE) / 2;
    if (reference->basis != DIFF_BY_REST || fabs(log(reference->scale)) < log(NOTABLE_SCALE))
        return NULL;
    return heap_format("allows for %.2f times as much work after. If the %s was the same, "
                       "add --compare %s",
                       reference->scale, is_longer ? "work" : "load", is_longer ? "total" : "rate");
}

void comparison_warn_if_gate_is_blind(struct comparison *comparison, double gate)
{
    const struct diff *diff = &comparison->diff;
    if (diff_excess(diff, gate))
        return;
    AUTO_FREE char *advice = comparison_scale_advice(comparison);
    if (advice && diff->test.reference.scale > 1)
        comparison_warn(comparison, "--fail-above %s", advice);
    if (!diff->hottest)
        return;
    double unseen =
        diff_percent(diff, diff->sensitivity * (double)diff->hottest->cost[DIFF_BEFORE].weight);
    if (diff->most_unclear.verdict == DIFF_UNCLEAR)
        unseen = fmax(unseen, diff_percent(diff, diff->most_unclear.measure.noise));
    if (!isfinite(unseen))
        comparison_warn(comparison,
                        "--fail-above has nothing to measure %s against; add --compare "
                        "total or rate",
                        diff->hottest->function->name);
    else if (gate > 0 && unseen > gate)
        comparison_warn(comparison,
                        "the noise could hide a change of %.1f%%, which is above "
                        "--fail-above; record for longer, or with a higher -F",
                        unseen);
}

void comparison_deinit(struct comparison *comparison)
{
    diff_deinit(&comparison->diff);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        caveats_deinit(&comparison->caveats[side]);
        selection_deinit(&comparison->selections[side]);
    }
    filter_deinit(&comparison->code);
    array_each (warning, &comparison->warnings)
        free(*warning);
    array_deinit(&comparison->warnings);
}
