/* The call graph as gprof lays it out: each function between its callers and its callees. */
#include <string.h>

#include "analysis/call_graph.h"
#include "analysis/calls/call_notes.h"
#include "analysis/calls/call_times.h"
#include "analysis/ranking.h"
#include "base/text.h"
#include "os/os.h"
#include "report/number.h"
#include "report/require.h"
#include "report/view.h"

enum {
    MAX_NEIGHBOURS_IN_TEXT = 8,
};

static const struct table_column columns[] = {
    {"module", NULL, false},
    {"function", NULL, false},
    {"relation", NULL, false},
    {"other_module", NULL, false},
    {"other_function", NULL, false},
    {"calls", "Calls", false},
    {"lower_bound", NULL, false},
    {"recursive_calls", NULL, false},
    {"tail_calls", NULL, false},
    {"self_seconds", "Self", false},
    {"total_seconds", "Total", false},
    {"counted_seconds", NULL, false},
    {"seconds_per_call", NULL, false},
    {"note", NULL, false},
    {"estimate", NULL, false},
    {NULL, "Per call", false},
    {NULL, "Module", true},
    {NULL, "Function", true},
};

struct node {
    const struct function *function;
    uint32_t number;
    struct function_calls calls;
    struct cost self;
    struct cost total;
    uint64_t time_while_counted;
    bool is_seen_inlined;
    bool is_seen_whole;
};

/* An edge from one of its ends. */
struct link {
    uint32_t near;
    bool leads_to_caller;
    const struct function *far;
    const struct call_edge *edge;
};

struct graph {
    const struct report *report;
    struct call_counts counts;
    struct node *nodes; /* by number */
    ARRAY(struct link) links;
    struct table table;
    unsigned used_notes;
    struct cost traps; /* the samples in probes, which are left out */
};

static void graph_deinit(struct graph *graph)
{
    call_counts_deinit(&graph->counts);
    free(graph->nodes);
    array_deinit(&graph->links);
    table_deinit(&graph->table);
}

static void add_samples(struct graph *graph, const struct profile *profile)
{
    AUTO_ARRAY function_rows rows = ranking_of_functions(profile);
    array_each (row, &rows) {
        graph->nodes[row->number].self = row->self;
        graph->nodes[row->number].total = row->total;
    }
    AUTO_ARRAY call_paths paths = call_graph_neighbours(profile, CALL_TO_CALLEES);
    array_each (path, &paths) {
        uint32_t callee = (uint32_t)(path->steps[0] - profile->catalog.functions.items);
        call_counts_edge(&graph->counts, path->function, callee)->cost = path->cost;
    }
    array_each (call, &profile->tree.calls) {
        graph->nodes[call->function].is_seen_whole |= !call->inlined;
        uint32_t caller = profile->tree.calls.items[call->parent].function;
        if (call->inlined)
            call_counts_edge(&graph->counts, caller, call->function)->is_inlined = true;
    }
}

static int compare_links(const void *left, const void *right)
{
    const struct link *one = left, *other = right;
    int order = COMPARE(one->near, other->near);
    if (!order)
        order = COMPARE(other->leads_to_caller, one->leads_to_caller);
    if (!order)
        order = COMPARE(other->edge->calls, one->edge->calls);
    if (!order)
        order = cost_compare(one->edge->cost, other->edge->cost);
    return order ? order : function_compare(one->far, other->far);
}

static struct error *build(struct graph *graph, struct query *query)
{
    if (sample_table_has_calls(&query->table))
        graph->traps = call_times_drop_traps(&query->profile);
    TRY(profile_build_tree(&query->profile, &query->filter));
    const struct profile *profile = &query->profile;
    const struct function *functions = profile->catalog.functions.items;
    call_counts_init(&graph->counts, profile);
    AUTO_FREE uint64_t *times = call_timer_finish(&query->call_timer, profile, &graph->counts);
    graph->nodes = heap_allocate(profile->catalog.functions.count, sizeof(*graph->nodes));
    for (uint32_t number = 0; number < profile->catalog.functions.count; number++)
        graph->nodes[number] =
            (struct node){&functions[number], number, graph->counts.functions[number],
                          .time_while_counted = times[number]};
    add_samples(graph, profile);
    array_each (edge, &graph->counts.edges) {
        graph->nodes[edge->callee].is_seen_inlined |= edge->is_inlined;
        array_push(&graph->links,
                   (struct link){edge->callee, true, &functions[edge->caller], edge});
        array_push(&graph->links,
                   (struct link){edge->caller, false, &functions[edge->callee], edge});
    }
    array_sort(&graph->links, compare_links);
    return NULL;
}

static void add_optional(struct table *table, void (*add)(struct table *, uint64_t), bool is_known,
                         uint64_t value)
{
    if (is_known)
        add(table, value);
    else
        table_add_text(table, NULL);
}

/* Leaves the row's last cells to add_label. */
static void add_start(struct graph *graph, const struct node *node, const char *relation,
                      const struct function *other, const struct function_calls *callee,
                      uint64_t calls)
{
    struct table *table = &graph->table;
    table_add_text(table, node->function->module->name);
    table_add_text(table, node->function->name);
    table_add_text(table, relation);
    table_add_text(table, other ? other->module->name : NULL);
    table_add_text(table, other ? other->name : NULL);
    add_optional(table, table_add_count, callee, calls);
    if (callee)
        table_add_boolean(table, callee->flags & CALL_LOWER_BOUND);
    else
        table_add_text(table, NULL);
}

static void add_label(struct graph *graph, const char *lead, const struct function *shown,
                      const struct function_calls *callee, unsigned which_notes,
                      const char *per_call, const char *part)
{
    CLEANUP(buffer_deinit) struct buffer words = {0};
    for (size_t note = 0; note < NOTE_COUNT; note++) {
        if (which_notes >> note & 1)
            buffer_format(&words, "%s%s", words.size ? ", " : "", call_notes[note].word);
    }
    graph->used_notes |= which_notes;
    table_add_text(&graph->table, words.size ? buffer_string(&words) : NULL);
    if (callee)
        table_add_boolean(&graph->table, callee->flags & CALL_ESTIMATED);
    else
        table_add_text(&graph->table, NULL);
    table_add_text(&graph->table, per_call);
    table_add_text(&graph->table, shown->module->name);
    if (part)
        buffer_format(&words, "%s%s", words.size ? ", " : "", part);
    AUTO_FREE char *label = words.size
                                ? heap_format("%s%s [%s]", lead, shown->name, buffer_string(&words))
                                : heap_format("%s%s", lead, shown->name);
    table_add_text(&graph->table, label);
}

static char *spell_short_time(uint64_t time)
{
    if (time < MICROSECOND)
        return heap_format("%5u ns", (unsigned)time);
    if (time < 100 * MICROSECOND)
        return heap_format("%5.1f us", (double)time / MICROSECOND);
    return heap_format("%8s", number_duration(time).text);
}

static unsigned notes_of(unsigned flags)
{
    unsigned which = 0;
    for (size_t note = 0; note < NOTE_COUNT; note++)
        which |= (unsigned)((flags & call_notes[note].flag) != 0) << note;
    return which;
}

static char *spell_part(uint64_t count, const char *what)
{
    return count ? heap_format("%s %s", number_count(count).text, what) : NULL;
}

static void add_function(struct graph *graph, const struct node *node)
{
    struct table *table = &graph->table;
    const struct function_calls *calls = &node->calls;
    bool is_counted = call_counts_has(calls);
    add_start(graph, node, "function", NULL, is_counted ? calls : NULL, calls->calls);
    add_optional(table, table_add_count, is_counted, calls->recursive_calls);
    add_optional(table, table_add_count, is_counted, calls->tail_calls);
    table_add_seconds(table, node->self.weight);
    table_add_seconds(table, node->total.weight);
    struct time_range counted = calls->counted;
    add_optional(table, table_add_seconds, is_counted,
                 filter_overlap(&graph->report->query->filter, counted.from,
                                counted.to - MIN(counted.from, counted.to)));
    bool has_rate =
        calls->calls && node->time_while_counted && !(calls->flags & CALL_HAS_NO_TIME_PER_CALL);
    uint64_t each = has_rate ? (node->time_while_counted + calls->calls / 2) / calls->calls : 0;
    add_optional(table, table_add_seconds, has_rate, each);
    unsigned which = notes_of(calls->flags);
    if (node->is_seen_inlined && !is_counted && !node->is_seen_whole)
        which |= 1 << NOTE_INLINED;
    else if (node->is_seen_inlined && is_counted)
        which |= 1 << NOTE_ALSO_INLINED;
    AUTO_FREE char *per_call = has_rate ? spell_short_time(each) : NULL;
    AUTO_FREE char *part = spell_part(calls->recursive_calls, "recursive");
    add_label(graph, "", node->function, is_counted ? calls : NULL, which, per_call, part);
}

static void add_link(struct graph *graph, const struct node *node, const struct link *link)
{
    struct table *table = &graph->table;
    const struct call_edge *edge = link->edge;
    const struct function_calls *callee = &graph->nodes[edge->callee].calls;
    /* Samples show an edge without calls where a frame is hidden, or was left by a tail call. */
    add_start(graph, node, link->leads_to_caller ? "caller" : "callee", link->far,
              edge->calls ? callee : NULL, edge->calls);
    table_add_text(table, NULL);
    add_optional(table, table_add_count, edge->calls, edge->tail_calls);
    table_add_text(table, NULL);
    add_optional(table, table_add_seconds, edge->cost.samples, edge->cost.weight);
    table_add_text(table, NULL);
    table_add_text(table, NULL);
    unsigned which =
        (unsigned)edge->is_inlined << NOTE_INLINED | (edge->tail_calls ? 1U << NOTE_TAIL : 0);
    if (edge->calls && !link->leads_to_caller)
        which |= notes_of(callee->flags & (CALL_LOWER_BOUND | CALL_ESTIMATED | CALL_IN_CYCLE));
    AUTO_FREE char *part =
        spell_part(edge->tail_calls < edge->calls ? edge->tail_calls : 0, "of them");
    add_label(graph, link->leads_to_caller ? "    from " : "    calls ", link->far,
              edge->calls ? callee : NULL, which, NULL, part);
}

/* Adds the links from that position on that are of the node and lead that way, and skips them. */
static void add_links(struct graph *graph, const struct node *node, bool to_callers, size_t *at)
{
    const struct report *report = graph->report;
    size_t max = report->format == TABLE_TEXT && report->limit != SIZE_MAX ? MAX_NEIGHBOURS_IN_TEXT
                                                                           : SIZE_MAX;
    size_t count = 0;
    for (; *at < graph->links.count; ++*at) {
        const struct link *link = &graph->links.items[*at];
        if (link->near != node->number || link->leads_to_caller != to_callers)
            break;
        if (count++ < max)
            add_link(graph, node, link);
    }
    if (count > max) {
        AUTO_FREE char *note = heap_format("    and %s more", number_count(count - max).text);
        table_add_note(&graph->table, note);
    }
}

static int compare_nodes(const void *left, const void *right)
{
    const struct node *one = left, *other = right;
    int order = COMPARE(call_counts_has(&other->calls), call_counts_has(&one->calls));
    if (!order)
        order = cost_compare(one->total, other->total);
    if (!order)
        order = COMPARE(other->calls.calls, one->calls.calls);
    return order ? order : function_compare(one->function, other->function);
}

/* Returns how many there were before the limit. */
static size_t add_functions(struct graph *graph, const struct query *query)
{
    const struct profile *profile = &query->profile;
    size_t count = profile->catalog.functions.count;
    AUTO_FREE size_t *firsts = heap_allocate(count, sizeof(*firsts)); /* of their links, from 1 */
    for (size_t index = graph->links.count; index > 0; index--)
        firsts[graph->links.items[index - 1].near] = index;
    const bool *modules = profile->selection.modules;
    AUTO_ARRAY ARRAY(struct node) shown = {0};
    for (uint32_t number = 1; number < count; number++) {
        const struct node *node = &graph->nodes[number];
        bool is_hidden =
            query->filter.frames == FILTER_FRAMES_USER && node->function->module->system;
        if ((!cost_is_zero(node->total) || node->calls.flags || firsts[number]) && !is_hidden &&
            profile->selection.functions[number] &&
            (!modules || modules[catalog_module_of(&profile->catalog, number)]))
            array_push(&shown, *node);
    }
    array_sort(&shown, compare_nodes);
    for (size_t index = 0; index < MIN(shown.count, graph->report->limit); index++) {
        const struct node *node = &shown.items[index];
        if (index && graph->report->format == TABLE_TEXT)
            table_add_note(&graph->table, "");
        size_t at = firsts[node->number] ? firsts[node->number] - 1 : graph->links.count;
        add_links(graph, node, true, &at);
        add_function(graph, node);
        add_links(graph, node, false, &at);
    }
    return shown.count;
}

static void add_heading(const struct graph *graph, const struct query *query)
{
    const struct report *report = graph->report;
    const char *none = recording_is_from_windows(query->profile.recording)
                           ? "this is the sampled graph, with no counts: those are taken only on "
                             "Linux"
                       : was_recorded_as(&query->table, ANALYSIS_CALLS)
                           ? "this is the sampled graph, with no counts: --view log says why"
                           : "this is the sampled graph, with no counts: record with --analysis "
                             "calls for those";
    if (report->format != TABLE_TEXT) {
        if (!graph->counts.function_count)
            log_info(query->log, "%s", none);
    } else if (!graph->counts.function_count) {
        buffer_format(report->text, "T%s.\n", none + 1);
    } else {
        AUTO_FREE char *counts = report_describe_calls(&graph->counts);
        buffer_format(report->text, "%s\n", counts);
        if (graph->traps.samples)
            buffer_format(report->text, "The probes took %s, which is left out here.\n",
                          number_seconds(graph->traps.weight).text);
    }
}

static void add_footing(const struct graph *graph, const struct query *query)
{
    struct buffer *text = graph->report->text;
    const char *gap = "\n";
    for (size_t note = 0; note < NOTE_COUNT; note++) {
        if (!(graph->used_notes >> note & 1))
            continue;
        buffer_format(text, "%s[%s] %s\n", gap, call_notes[note].word, call_notes[note].meaning);
        gap = "";
    }
    array_each (entry, &query->profile.recording->log) {
        if (strncmp(entry->message, CALL_LOG_PREFIX, strlen(CALL_LOG_PREFIX)) != 0)
            continue;
        buffer_format(text, "%sC", gap);
        text_append_visible(text, entry->message + 1);
        buffer_append_byte(text, '\n');
        gap = "";
    }
}

static struct error *show(const struct report *report)
{
    CLEANUP(graph_deinit)
    struct graph graph = {.report = report, .table = REPORT_TABLE(report, columns)};
    graph.table.hides_empty = true;
    TRY(build(&graph, report->query));
    size_t available = add_functions(&graph, report->query);
    add_heading(&graph, report->query);
    report_finish(report, &graph.table, available, "functions");
    if (report->format == TABLE_TEXT)
        add_footing(&graph, report->query);
    return NULL;
}

const struct view view_calls = {
    .name = "calls",
    .help = "the call graph, with any counts",
    .text_limit = 10,
    .needs = {.other_metrics = true,
              .require = require_cpu_or_calls,
              .call_timer = true,
              .skips_tree = true},
    .show = show,
};
