/* What the summary says of counted calls. */
#include "analysis/calls/call_counts.h"
#include "cli/summary_parts.h"
#include "os/os.h"

enum {
    MAX_CALLED = 3,
};

char *view_describe_calls(const struct call_counts *counts)
{
    struct buffer text = {0};
    buffer_format(&text, "%s call%s of %s function%s", number_count(counts->total).text,
                  counts->total == 1 ? "" : "s", number_count(counts->function_count).text,
                  counts->function_count == 1 ? "" : "s");
    if (counts->first_time >= 100 * MILLISECOND)
        buffer_format(&text, ", counted from %s on", number_seconds(counts->first_time).text);
    if (counts->estimated_count)
        buffer_format(&text, "; an estimate for %s", number_count(counts->estimated_count).text);
    if (counts->lower_bound_count)
        buffer_format(&text, "; a lower bound for %s",
                      number_count(counts->lower_bound_count).text);
    return buffer_string(&text);
}

void summary_calls_lines(const struct view *view)
{
    const struct profile *profile = &view->input->profile;
    if (!profile->tally->calls.entries.count)
        return;
    CLEANUP(call_counts_deinit) struct call_counts counts;
    call_counts_init(&counts, profile);
    AUTO_FREE char *description = view_describe_calls(&counts);
    summary_add_line(view, "Counted", "%s; --view calls shows them", description);
    for (int place = 0; place < MAX_CALLED; place++) {
        size_t best = 0;
        for (size_t number = 1; number < profile->catalog.functions.count; number++) {
            if (profile->selection.functions[number] &&
                counts.functions[number].calls > counts.functions[best].calls)
                best = number;
        }
        struct function_calls *function = &counts.functions[best];
        if (!function->calls)
            break;
        summary_add_line(view, place ? "" : "  most called", "%s: %s%s",
                         profile->catalog.functions.items[best].name,
                         function->flags & CALL_LOWER_BOUND ? "at least "
                         : function->flags & CALL_ESTIMATED ? "about "
                                                            : "",
                         number_count(function->calls).text);
        function->calls = 0;
    }
}

void summary_calls_facts(struct facts *facts, const struct view *view)
{
    if (!view->input->tally.calls.entries.count)
        return;
    CLEANUP(call_counts_deinit) struct call_counts counts;
    call_counts_init(&counts, &view->input->profile);
    facts_add_integer(facts, "calls", counts.total);
    facts_add_integer(facts, "counted_functions", counts.function_count);
    facts_add_integer(facts, "lower_bound_functions", counts.lower_bound_count);
    facts_add_integer(facts, "estimated_functions", counts.estimated_count);
}
