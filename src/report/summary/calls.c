/* What the summary says of counted calls. */
#include "analysis/calls/call_counts.h"
#include "report/summary/parts.h"

enum {
    MAX_CALLED = 3,
};

static void add_lines(const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    if (!sample_table_has_calls(profile->table))
        return;
    CLEANUP(call_counts_deinit) struct call_counts counts;
    call_counts_init(&counts, profile);
    AUTO_FREE char *description = report_describe_calls(&counts);
    summary_add_line(report, "Counted", "%s; --view calls shows them", description);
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
        summary_add_line(report, place ? "" : "  most called", "%s: %s%s",
                         profile->catalog.functions.items[best].name,
                         function->flags & CALL_LOWER_BOUND ? "at least "
                         : function->flags & CALL_ESTIMATED ? "about "
                                                            : "",
                         number_count(function->calls).text);
        function->calls = 0;
    }
}

static void add_facts(struct facts *facts, const struct report *report)
{
    if (!sample_table_has_calls(&report->query->table))
        return;
    CLEANUP(call_counts_deinit) struct call_counts counts;
    call_counts_init(&counts, &report->query->profile);
    facts_add_integer(facts, "calls", counts.total);
    facts_add_integer(facts, "counted_functions", counts.function_count);
    facts_add_integer(facts, "lower_bound_functions", counts.lower_bound_count);
    facts_add_integer(facts, "estimated_functions", counts.estimated_count);
}

const struct summary_part summary_calls = {.lines = add_lines, .facts = add_facts};
