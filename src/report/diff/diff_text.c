#include "report/diff/diff_text.h"

#include <math.h>

#include "base/text.h"
#include "report/number.h"
#include "report/report.h"

enum {
    MAX_MOVES = 5,
};

static void append_side(const struct comparison *comparison, enum diff_side side,
                        struct buffer *text)
{
    const struct query *own = comparison->queries[side];
    struct cost cost = comparison->diff.whole.cost[side];
    AUTO_FREE char *amount = report_describe_amount(own->profile.metric, cost.weight);
    AUTO_FREE char *line =
        heap_format("%-6s  %s: %s sample%s, %s in %s", comparison_side_name(side), own->path,
                    number_count(cost.samples).text, cost.samples == 1 ? "" : "s", amount,
                    number_seconds(comparison->queries[side]->bins.length).text);
    text_append_visible(text, line);
    const struct run_header *header = &own->table.recording.header;
    if (own->set.parts.count) {
        buffer_format(text, " from %s on ", number_date(header->wall_time).text);
        text_append_visible(text, header->host);
    }
    buffer_append_byte(text, '\n');
    array_each (caveat, &comparison->caveats[side]) {
        buffer_append_text(text, "        warning: ");
        text_append_visible(text, caveat->text);
        buffer_append_byte(text, '\n');
    }
}

static void append_outcome(const struct diff *diff, struct buffer *text)
{
    static const char *const terms[] = {
        [DIFF_BY_REST] = "measured against the code that did not change",
        [DIFF_BY_RATE] = "for each second recorded",
        [DIFF_BY_TOTAL] = "taking both to have done the same work",
    };
    const struct diff_row *whole = &diff->whole;
    const char *term = terms[diff->test.reference.basis];
    if (diff_is_change(whole->verdict))
        buffer_format(text, "In all: %+.1f%% (noise %.1f%%), %s.\n",
                      diff_percent(diff, whole->measure.change),
                      diff_percent(diff, whole->measure.noise), term);
    else if (diff->change_count)
        buffer_format(text, "In all: within the noise of %.1f%%, %s.\n",
                      diff_percent(diff, whole->measure.noise), term);
    else if (diff->most_unclear.verdict != DIFF_UNCLEAR)
        buffer_append_text(text, diff_lacks_reference(diff)
                                     ? "The functions kept their proportions.\n"
                                     : "No change beyond the noise.\n");
}

static void append_unclear(const struct diff *diff, struct buffer *text)
{
    const struct diff_row *row = &diff->most_unclear;
    if (row->verdict != DIFF_UNCLEAR)
        return;
    buffer_append_text(text, "Too noisy to tell whether ");
    if (row->subject.function) {
        const struct cost *all = diff->whole.cost;
        text_append_visible(text, row->function->name);
        buffer_format(text, "%s, at %s before and %s after,",
                      row->subject.scope == DIFF_TOTAL ? " with its callees" : "",
                      number_share(row->cost[DIFF_BEFORE].weight, all[DIFF_BEFORE].weight).text,
                      number_share(row->cost[DIFF_AFTER].weight, all[DIFF_AFTER].weight).text);
    } else {
        buffer_append_text(text, "the whole");
    }
    buffer_format(text, " changed: %+.1f%%, with a noise of %.1f%%.\n",
                  diff_percent(diff, row->measure.change), diff_percent(diff, row->measure.noise));
}

static void append_sensitivity(const struct diff *diff, struct buffer *text)
{
    if (diff->change_count || !diff->hottest)
        return;
    if (isfinite(diff->sensitivity))
        buffer_format(text,
                      "It would take a change of about %.0f%% to show in the hottest function, ",
                      ceil(100 * diff->sensitivity));
    else
        buffer_append_text(text, "Only --compare total or rate can show a change in what is nearly "
                                 "all of the time, ");
    text_append_visible(text, diff->hottest->function->name);
    buffer_append_text(text, ".\n");
}

static void append_moves(const struct diff *diff, struct buffer *text)
{
    size_t count = 0;
    for (size_t number = 0; number < diff->match.functions.count; number++) {
        uint32_t new_number = diff->new_numbers[number];
        if (new_number == number || count++ >= MAX_MOVES)
            continue;
        text_append_visible(text, diff->match.functions.items[number].name);
        if (new_number == DIFF_IN_CALLER) {
            buffer_append_text(text,
                               " seems to be inlined in one build, and counts as its callers");
        } else {
            buffer_append_text(text, " seems to have become ");
            text_append_visible(text, diff->match.functions.items[new_number].name);
        }
        buffer_append_text(text, ".\n");
    }
    if (count > MAX_MOVES)
        buffer_format(text, "JSON lists %s more of these.\n", number_count(count - MAX_MOVES).text);
}

void diff_text_append_verdict(const struct diff_report *report, struct buffer *text)
{
    append_outcome(&report->comparison->diff, text);
    append_unclear(&report->comparison->diff, text);
    append_sensitivity(&report->comparison->diff, text);
    AUTO_FREE char *advice = comparison_scale_advice(report->comparison);
    if (advice)
        buffer_format(text, "This %s.\n", advice);
    append_moves(&report->comparison->diff, text);
}

void diff_text_append(const struct diff_report *report, struct buffer *text)
{
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        append_side(report->comparison, side, text);
    buffer_append_byte(text, '\n');
    size_t available = diff_report_available(report);
    if (available) {
        CLEANUP(table_deinit) struct table table = diff_report_table(report);
        table_append_text(&table, text);
        report_note_limit(&(struct report){.text = text}, report->limit, available,
                          report->lists_all ? "functions" : "changes");
        buffer_append_byte(text, '\n');
    }
    diff_text_append_verdict(report, text);
}
