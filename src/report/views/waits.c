/* Where threads waited: by function, as a tree, and along the chains of those who woke them. */
#include "analysis/waits/wait_chains.h"
#include "report/number.h"
#include "report/profile_tables.h"
#include "report/require.h"
#include "report/view.h"
#include "report/wait_tables.h"

enum {
    /* For each row that the limit allows, text gives this many of the tree, */
    CALLS_PER_ROW = 2,
    /* and for this many rows one chain and one idle row. */
    ROWS_PER_EXTRA = 2,
    /* Brief text leaves out what has less than this part of the time, but for its first rows. */
    MIN_FRACTION = 200,
    FIRST_ROWS = 5,
};

struct breakdown {
    struct wait_groups sites;
    size_t active; /* how many of the sites are neither idle nor of an unknown cause */
    size_t unknown;
    struct call_tree tree;
    wait_chains chains;
};

static void breakdown_deinit(struct breakdown *breakdown)
{
    wait_groups_deinit(&breakdown->sites);
    call_tree_deinit(&breakdown->tree);
    array_deinit(&breakdown->chains);
}

static size_t extra_limit(const struct report *report)
{
    return report->limit / ROWS_PER_EXTRA + report->limit % ROWS_PER_EXTRA;
}

static uint64_t min_weight(const struct report *report)
{
    const struct waits *waits = &report->query->waits;
    return report->is_brief ? (waits->total.weight - waits->idle.weight) / MIN_FRACTION : 0;
}

static void append_sites(const struct report *report, const struct wait_group *sites, size_t count,
                         size_t limit)
{
    CLEANUP(table_deinit) struct table table = wait_site_table(report);
    for (size_t index = 0; index < MIN(count, limit); index++) {
        wait_add_site(&table, &report->query->waits, &sites[index]);
        if (!sites[index].heaviest->idle && !wait_is_for_cpu(sites[index].heaviest->kind) &&
            sites[index].sum.weight >= min_weight(report))
            wait_note_callers(&table, &report->query->waits, &sites[index], "", false);
    }
    table_append_text(&table, report->text);
    report_note_limit(report, limit, count, "functions");
}

static void append_role(struct buffer *line, const struct waits *waits, uint32_t thread)
{
    const char *role = thread_role(waits_thread(waits, thread));
    if (role)
        buffer_format(line, "(%s) ", role);
}

static const char *deed_of_waker(const struct wait_item *item)
{
    return item->has_owner ? "still had it" : item->lock ? "let go" : "woke it";
}

static const char *end_phrase(const struct wait_chain *chain)
{
    if (chain->end == CHAIN_EXITED)
        return "has exited";
    return chain->count == 1 ? "is that same thread: a deadlock"
                             : "is one of these threads: a deadlock";
}

static void add_chain(struct table *table, const struct waits *waits,
                      const struct wait_chain *chain)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    table_add_share(table, chain->weight, wait_whole_for(waits, chain->steps[0]));
    table_add_seconds(table, chain->weight);
    append_role(&line, waits, chain->steps[0]->key->thread);
    wait_append_phrase(&line, waits, chain->steps[0]);
    table_add_text(table, buffer_string(&line));
    const struct wait_item *last = chain->runner ?: chain->steps[chain->count - 1];
    for (uint32_t step = 1; step < chain->count + (chain->runner || chain->end); step++) {
        line.size = 0;
        buffer_format(&line, "%*swhose %s ", 2 * (int)step, "",
                      chain->steps[step - 1]->lock ? "holder" : "waker");
        append_role(&line, waits,
                    step < chain->count ? chain->steps[step]->key->thread
                                        : last->attributes->waker.thread);
        if (step < chain->count)
            wait_append_phrase(&line, waits, chain->steps[step]);
        else if (!chain->runner)
            buffer_append_text(&line, end_phrase(chain));
        else if (chain->runner->attributes->waker.stack)
            buffer_format(&line, "ran, and %s in %s", deed_of_waker(chain->runner),
                          waits_function(waits, chain->runner->waker.function)->name);
        else
            buffer_append_text(&line, "ran");
        table_add_note(table, buffer_string(&line));
    }
}

static void append_chains(const struct report *report, const wait_chains *chains)
{
    static const struct table_column columns[] = {
        {NULL, "Share", false}, {NULL, "Wait time", false}, {NULL, "A thread", true}};
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    size_t shown = 0;
    for (; shown < MIN(chains->count, extra_limit(report)) &&
           chains->items[shown].weight >= min_weight(report);
         shown++)
        add_chain(&table, &report->query->waits, &chains->items[shown]);
    if (!shown)
        return;
    buffer_append_text(
        report->text,
        "\nChains: what a lock's holder, or the thread that ended a wait, did meanwhile\n\n");
    table_append_text(&table, report->text);
    report_note_limit(report, shown, chains->count, "chains");
}

/* The stacks of waits for a CPU only repeat the CPU profile, and would crowd out the others. */
static bool tree_hides_cpu_waits(const struct report *report)
{
    const struct waits *waits = &report->query->waits;
    uint64_t ready = 0;
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
        ready += wait_is_for_cpu(kind) ? waits->by_kind[kind] : 0;
    return report->format == TABLE_TEXT && ready &&
           ready < waits->total.weight - waits->idle.weight;
}

static void append_tree(const struct report *report, const struct call_tree *tree)
{
    size_t large = 0;
    for (size_t call = 1; call < tree->calls.count; call++)
        large += call_tree_total(tree, &tree->calls.items[call]).weight >= min_weight(report);
    size_t limit = report->limit < large / CALLS_PER_ROW ? report->limit * CALLS_PER_ROW : large;
    /* Beside waits, a column named Kind would be taken for theirs. */
    CLEANUP(table_deinit) struct table table = report_tree_table(report, tree, limit, false);
    buffer_append_text(report->text, tree_hides_cpu_waits(report)
                                         ? "\nTop-down, without the waits for a CPU\n\n"
                                         : "\nTop-down\n\n");
    table_append_text(&table, report->text);
    report_note_limit(report, limit, tree->calls.count - 1, "calls, the longest");
}

static void write_text(const struct report *report, const struct breakdown *breakdown)
{
    const struct waits *waits = &report->query->waits;
    const struct wait_group *sites = breakdown->sites.rows.items;
    size_t idle_count = breakdown->sites.rows.count - breakdown->active - breakdown->unknown;
    buffer_format(report->text, "%s of waiting, and %s more of being idle\n",
                  number_seconds(waits->total.weight - waits->idle.weight).text,
                  number_seconds(waits->idle.weight).text);
    if (breakdown->active) {
        buffer_append_byte(report->text, '\n');
        size_t large = MIN(FIRST_ROWS, breakdown->active);
        while (large < breakdown->active && sites[large].sum.weight >= min_weight(report))
            large++;
        append_sites(report, sites, breakdown->active, MIN(large, report->limit));
        append_chains(report, &breakdown->chains);
    }
    if (breakdown->unknown) {
        buffer_append_text(report->text, "\n" WAIT_UNKNOWN_HEADING "\n\n");
        append_sites(report, sites + breakdown->active, breakdown->unknown, extra_limit(report));
    }
    if (breakdown->active || breakdown->unknown)
        append_tree(report, &breakdown->tree);
    if (idle_count) {
        buffer_append_text(report->text, "\nIdle: threads that had nothing to do\n\n");
        append_sites(report, sites + breakdown->active + breakdown->unknown, idle_count,
                     extra_limit(report));
    }
}

static void write_step(struct json *json, const struct waits *waits, const char *kind,
                       uint32_t function, uint32_t thread, const struct wait_item *item)
{
    json_open_row(json, NULL);
    json_string(json, "kind", kind);
    json_string(json, "function", waits_function(waits, function)->name);
    json_string(json, "role", thread_role(waits_thread(waits, thread)));
    json_string(json, "lock", item ? waits->locks.items[item->lock].name : NULL);
    json_string(json, "object", item ? waits_text(waits, item->attributes->object) : NULL);
    json_boolean(json, "idle", item && item->idle);
    json_close(json, '}');
}

static void write_chains(struct json *json, const struct report *report, const wait_chains *chains)
{
    const struct waits *waits = &report->query->waits;
    json_open(json, "chains", '[');
    for (size_t index = 0; index < MIN(chains->count, report->limit); index++) {
        const struct wait_chain *chain = &chains->items[index];
        json_open(json, NULL, '{');
        wait_json_seconds(json, "seconds", chain->weight);
        if (chain->end)
            json_string(json, "end", chain->end == CHAIN_CYCLE ? "deadlock" : "exited");
        json_open(json, "steps", '[');
        for (uint32_t step = 0; step < chain->count; step++) {
            const struct wait_item *item = chain->steps[step];
            write_step(json, waits, wait_kind_key(item->kind), item->place.function,
                       item->key->thread, item);
        }
        if (chain->runner)
            write_step(json, waits, "running", chain->runner->waker.function,
                       chain->runner->attributes->waker.thread, NULL);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_json(const struct report *report, const struct breakdown *breakdown,
                       const struct table *rows)
{
    const struct waits *waits = &report->query->waits;
    struct json json = wait_json_begin(report, breakdown->sites.rows.count);
    json_open(&json, "kinds", '{');
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        if (waits->by_kind[kind])
            wait_json_seconds(&json, wait_kind_key(kind), waits->by_kind[kind]);
    }
    json_close(&json, '}');
    table_append_json(rows, "rows", &json);
    CLEANUP(table_deinit)
    struct table tree = report_tree_table(report, &breakdown->tree, report->limit, true);
    table_append_json(&tree, "top_down", &json);
    write_chains(&json, report, &breakdown->chains);
    json_close(&json, '}');
}

static struct error *build_tree(const struct report *report, struct call_tree *tree)
{
    const struct query *query = report->query;
    AUTO_ARRAY sample_groups groups = {0};
    bool hides_cpu = tree_hides_cpu_waits(report);
    array_each (item, &query->waits.passed) {
        if (!(*item)->idle && !(hides_cpu && wait_is_for_cpu((*item)->kind)))
            array_push(&groups, wait_item_group(*item));
    }
    return call_tree_init(tree, query->profile.recording, &query->profile.catalog, &groups,
                          &query->filter);
}

static struct error *show(const struct report *report)
{
    const struct waits *waits = &report->query->waits;
    CLEANUP(breakdown_deinit)
    struct breakdown breakdown = {.sites = wait_sites_of(report)};
    array_each (site, &breakdown.sites.rows) {
        breakdown.active += !site->heaviest->idle && !site->heaviest->is_unknown;
        breakdown.unknown += site->heaviest->is_unknown;
    }
    if (report->format != TABLE_CSV) {
        TRY(build_tree(report, &breakdown.tree));
        breakdown.chains = wait_chains_of(waits);
    }
    if (report->format == TABLE_TEXT) {
        write_text(report, &breakdown);
        return NULL;
    }
    CLEANUP(table_deinit) struct table rows = wait_site_table(report);
    for (size_t index = 0; index < MIN(breakdown.sites.rows.count, report->limit); index++)
        wait_add_site(&rows, waits, &breakdown.sites.rows.items[index]);
    if (report->format == TABLE_CSV)
        table_append_csv(&rows, report->text);
    else
        write_json(report, &breakdown, &rows);
    return NULL;
}

const struct view view_waits = {
    .name = "waits",
    .help = "why threads were off the CPU",
    .text_limit = 15,
    .needs = {.other_metrics = true, .require = require_waits, .waits = true, .skips_tree = true},
    .hides_system_code = wait_hides_system_code,
    .show = show,
};
