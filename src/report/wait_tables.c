#include "report/wait_tables.h"

#include <inttypes.h>

#include "analysis/waits/wait_rules.h"
#include "report/number.h"
#include "symbol/pe/store/store_path.h"

enum {
    MAX_CALLERS = 4,
    MAX_STEPS = 1024, /* through recursion and a language's own library */
    MAX_NOTES = 3,
    /* A note after the first is shown if it has this part of its row's time. */
    MIN_NOTE_FRACTION = 20,
};

void wait_add_sum(struct table *table, const struct wait_sum *sum, uint64_t whole)
{
    table_add_share(table, sum->weight, whole);
    table_add_seconds(table, sum->weight);
    if (sum->count > 0) {
        table_add_count(table, MAX((uint64_t)MIN(sum->count + 0.5, (double)INT64_MAX), 1));
        table_add_duration(table, sum->longest);
    } else {
        table_add_text(table, NULL);
        table_add_text(table, NULL);
    }
}

uint64_t wait_whole_for(const struct waits *waits, const struct wait_item *item)
{
    return item->idle ? waits->idle.weight : waits->total.weight - waits->idle.weight;
}

void wait_append_phrase(struct buffer *text, const struct waits *waits,
                        const struct wait_item *item)
{
    static const struct {
        const char *alone;
        const char *before_object;
    } phrases[WAIT_KIND_COUNT] = {
        [WAIT_OTHER] = {"waited", "waited on"},
        [WAIT_CONDITION] = {"waited on a condition", NULL},
        [WAIT_DISK] = {"waited on the disk", "waited on the disk for"},
        [WAIT_NETWORK] = {"waited on the network", "waited on the network for"},
        [WAIT_PIPE] = {"waited on a pipe", "waited on"},
        [WAIT_SLEEP] = {"slept", NULL},
        [WAIT_PAGE_FAULT] = {"waited for a page", "waited for a page of"},
        [WAIT_PREEMPTED] = {"was preempted", NULL},
        [WAIT_THROTTLED] = {"was throttled", NULL},
        [WAIT_RUN_QUEUE] = {"waited for a CPU", NULL},
        [WAIT_STOLEN] = {"had its CPU stolen", NULL},
        [WAIT_POLL] = {"waited for events", NULL},
        [WAIT_CHILD] = {"waited for a child", NULL},
        [WAIT_GC] = {"was paused for garbage collection", NULL},
    };
    const char *object = waits_text(waits, item->attributes->object);
    if (item->lock)
        buffer_format(text, "waited on %s", waits->locks.items[item->lock].name);
    else if (object && phrases[item->kind].before_object)
        buffer_format(text, "%s %s", phrases[item->kind].before_object, object);
    else
        buffer_append_text(text, phrases[item->kind].alone);
    if (!waits->locks.items[item->lock].goes_by_site)
        buffer_format(text, " in %s", waits_function(waits, item->place.function)->name);
    if (item->idle)
        buffer_append_text(text, " (idle)");
}

void wait_append_callers(struct buffer *text, const struct waits *waits,
                         const struct wait_place *place, bool with_function)
{
    const struct call *calls = waits->tree.calls.items;
    if (with_function)
        buffer_append_text(text, waits_function(waits, place->function)->name);
    if (place->line)
        buffer_format(text, "%sat %s:%" PRIu32, with_function ? " " : "",
                      module_name(&(struct module){.path = place->line->file}), place->line->line);
    if (calls[place->call].function != place->function)
        return;
    size_t shown = 0;
    uint32_t call = place->call;
    for (size_t step = 0; calls[call].parent && step < MAX_STEPS; step++) {
        uint32_t callee = calls[call].function;
        call = calls[call].parent;
        const struct function *caller = waits_function(waits, calls[call].function);
        if (calls[call].function == callee ||
            (caller->module->name && wait_rule_is_library_code(caller)))
            continue;
        buffer_format(text, "%s<- %s", shown || with_function || place->line ? " " : "",
                      shown < MAX_CALLERS ? caller->name : "...");
        if (++shown > MAX_CALLERS)
            return;
    }
}

bool wait_note_is_shown(size_t index, uint64_t weight, uint64_t whole)
{
    return !index || (index < MAX_NOTES && weight >= whole / MIN_NOTE_FRACTION);
}

void wait_note_callers(struct table *table, const struct waits *waits,
                       const struct wait_group *group, const char *lead, bool with_function)
{
    CLEANUP(wait_groups_deinit)
    struct wait_groups ways = wait_groups_within(group, wait_by_callers);
    for (size_t index = 0; index < ways.rows.count; index++) {
        const struct wait_group *way = &ways.rows.items[index];
        if (!wait_note_is_shown(index, way->sum.weight, group->sum.weight))
            return;
        CLEANUP(buffer_deinit) struct buffer note = {0};
        buffer_format(&note, "%9s %s", number_seconds(way->sum.weight).text, lead);
        size_t bare = note.size;
        wait_append_callers(&note, waits, &way->heaviest->place, with_function);
        if (note.size > bare && way->heaviest->place.call)
            table_add_note(table, buffer_string(&note));
    }
}

void wait_json_place(struct json *json, const struct waits *waits, const struct wait_place *place)
{
    const struct call *calls = waits->tree.calls.items;
    json_string(json, "function",
                place->leaf ? waits_function(waits, place->function)->name : NULL);
    if (place->line) {
        json_string(json, "file", place->line->file);
        json_integer(json, "line", place->line->line);
    }
    AUTO_ARRAY ARRAY(uint32_t) path = {0};
    for (uint32_t call = place->leaf; call; call = calls[call].parent)
        array_push(&path, calls[call].function);
    json_open(json, "stack", '[');
    while (path.count)
        json_string(json, NULL, waits_function(waits, path.items[--path.count])->name);
    json_close(json, ']');
}

void wait_json_seconds(struct json *json, const char *key, uint64_t nanoseconds)
{
    json_literal(json, key, number_exact_seconds(nanoseconds).text);
}

void wait_json_stacks(struct json *json, const char *key, const struct waits *waits,
                      const struct wait_group *group)
{
    CLEANUP(wait_groups_deinit)
    struct wait_groups stacks = wait_groups_within(group, wait_by_stack);
    json_open(json, key, '[');
    array_each (stack, &stacks.rows) {
        json_open_row(json, NULL);
        wait_json_seconds(json, "seconds", stack->sum.weight);
        wait_json_place(json, waits, &stack->heaviest->place);
        json_close(json, '}');
    }
    json_close(json, ']');
}

struct json wait_json_begin(const struct report *report, size_t available)
{
    const struct waits *waits = &report->query->waits;
    struct json json = report_begin_json(report);
    json_integer(&json, "samples", waits->total.samples);
    wait_json_seconds(&json, "wait_seconds", waits->total.weight);
    wait_json_seconds(&json, "idle_seconds", waits->idle.weight);
    json_integer(&json, "omitted", available - MIN(available, report->limit));
    return json;
}

char *wait_describe_kinds(const struct waits *waits)
{
    uint64_t times[WAIT_KIND_COUNT];
    for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++)
        times[kind] = waits->by_kind[kind] - waits->idle_by_kind[kind];
    struct buffer text = {0};
    for (;;) {
        enum wait_kind longest = 0;
        for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
            longest = times[kind] > times[longest] ? kind : longest;
        if (!times[longest])
            break;
        buffer_format(&text, "%s%s %s", text.size ? ", " : "", wait_kind_key(longest),
                      number_duration(times[longest]).text);
        times[longest] = 0;
    }
    if (!text.size)
        buffer_append_text(&text, "none");
    return buffer_string(&text);
}

struct table wait_site_table(const struct report *report)
{
    static const struct table_column columns[] = {
        WAIT_SUM_COLUMNS("Wait time", "Waits"),
        {"kind", "Kind", false},
        {"idle", NULL, false},
        {"idle_cause", "Idle as", false},
        {"verdict", NULL, false},
        {"stuck_cause", NULL, false},
        {"module", "Module", true},
        {"function", NULL, false},
        {"target", NULL, false},
        {"thread", NULL, false},
        {"threads", NULL, false},
        {NULL, "Function", true},
    };
    struct table table = REPORT_TABLE(report, columns);
    table.hides_empty = true;
    return table;
}

static bool by_site_or_cpu(const struct wait_item *item, struct wait_group_key *key)
{
    *key = (struct wait_group_key){UINT64_MAX, 0};
    return wait_is_for_cpu(item->kind) || wait_by_site(item, key);
}

struct wait_groups wait_sites_of(const struct report *report)
{
    const wait_list *passed = &report->query->waits.passed;
    return wait_groups_of(passed->items, passed->count,
                          report->format == TABLE_TEXT ? by_site_or_cpu : wait_by_site);
}

static bool by_kind(const struct wait_item *item, struct wait_group_key *key)
{
    key->first = item->kind;
    return true;
}

static bool has_several_sites(const struct wait_group *group)
{
    const struct wait_item *first = group->heaviest;
    for (size_t index = 0; wait_is_for_cpu(first->kind) && index < group->count; index++) {
        const struct wait_item *item = group->members[index];
        if (item->kind != first->kind || item->place.function != first->place.function)
            return true;
    }
    return false;
}

/* Only text has this row, so the columns of the other formats stay empty. */
static void add_cpu_waits(struct table *table, const struct waits *waits,
                          const struct wait_group *site)
{
    CLEANUP(wait_groups_deinit) struct wait_groups kinds = wait_groups_within(site, by_kind);
    CLEANUP(buffer_deinit) struct buffer label = {0};
    buffer_append_text(&label, "(any)");
    array_each (kind, &kinds.rows)
        buffer_format(&label, "%s %s %s", kind == kinds.rows.items ? "" : ",",
                      wait_kind_key(kind->heaviest->kind), number_seconds(kind->sum.weight).text);
    wait_add_sum(table, &site->sum, wait_whole_for(waits, site->heaviest));
    table_add_text(table, "for a CPU");
    while ((table->cells.count + 1) % table->column_count)
        table_add_text(table, NULL);
    table_add_text(table, buffer_string(&label));
}

static bool by_thread(const struct wait_item *item, struct wait_group_key *key)
{
    key->first = item->key->thread;
    return true;
}

void wait_add_site(struct table *table, const struct waits *waits, const struct wait_group *site)
{
    const struct wait_item *item = site->heaviest;
    if (has_several_sites(site)) {
        add_cpu_waits(table, waits, site);
        return;
    }
    const struct function *function = waits_function(waits, item->place.function);
    CLEANUP(wait_groups_deinit)
    struct wait_groups targets = wait_groups_within(site, wait_by_target);
    const struct wait_item *main = targets.rows.count ? targets.rows.items[0].heaviest : NULL;
    const char *target = main ? waits_target(waits, main) : NULL;
    CLEANUP(buffer_deinit) struct buffer label = {0};
    buffer_append_text(&label, function->name);
    if (main && !waits->locks.items[main->lock].goes_by_site)
        buffer_format(&label, ", on %s",
                      item->kind == WAIT_DISK && *store_path_name(target) ? store_path_name(target)
                                                                          : target);
    if (targets.rows.count > 1)
        buffer_format(&label, " and %s more", number_count(targets.rows.count - 1).text);
    CLEANUP(wait_groups_deinit)
    struct wait_groups threads = wait_groups_within(site, by_thread);
    const char *thread = waits_thread(waits, threads.rows.items[0].heaviest->key->thread)->name;
    /* A library's function alone does not say whose wait it is. */
    if ((item->idle || item->is_unknown || !function->module->name || function->module->system) &&
        *thread) {
        buffer_format(&label, " (%s", thread);
        if (threads.rows.count > 1)
            buffer_format(&label, " and %s more", number_count(threads.rows.count - 1).text);
        buffer_append_byte(&label, ')');
    }
    if (item->stuck || item->is_unknown)
        buffer_append_text(&label, item->stuck ? ": stuck" : ": cause unknown");
    wait_add_sum(table, &site->sum, wait_whole_for(waits, item));
    table_add_text(table, wait_kind_key(item->kind));
    table_add_boolean(table, item->idle);
    table_add_text(table, idle_cause_key(item->idle));
    table_add_text(table, wait_item_verdict(item));
    table_add_text(table, stuck_cause_key(item->stuck));
    table_add_text(table, function->module->name);
    table_add_text(table, function->name);
    table_add_text(table, target);
    table_add_text(table, thread);
    table_add_count(table, threads.rows.count);
    table_add_text(table, buffer_string(&label));
}

bool wait_hides_system_code(const struct sample_table *table)
{
    (void)table;
    return true;
}
