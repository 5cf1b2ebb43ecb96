/* Where threads waited: by function, as a tree, and along the chains of those who woke them. */
#include "analysis/waits/wait_chains.h"
#include "cli/number.h"
#include "cli/wait_parts.h"

enum {
    /* For each row that the limit allows, text gives this many of the tree, */
    CALLS_PER_ROW = 2,
    /* and for this many rows one chain and one idle row. */
    ROWS_PER_EXTRA = 2,
    /* Brief text leaves out what has less than this part of the time, but for its first rows. */
    MIN_FRACTION = 200,
    FIRST_ROWS = 5,
};

struct findings {
    struct wait_groups sites;
    size_t active; /* how many of the sites are not idle */
    struct call_tree tree;
    wait_chains chains;
};

static void findings_deinit(struct findings *findings)
{
    wait_groups_deinit(&findings->sites);
    call_tree_deinit(&findings->tree);
    array_deinit(&findings->chains);
}

static size_t extra_limit(const struct view *view)
{
    return view->limit / ROWS_PER_EXTRA + view->limit % ROWS_PER_EXTRA;
}

static uint64_t min_weight(const struct view *view)
{
    const struct waits *waits = &view->input->waits;
    return view->is_brief ? (waits->total.weight - waits->idle.weight) / MIN_FRACTION : 0;
}

static void append_sites(const struct view *view, const struct wait_group *sites, size_t count,
                         size_t limit)
{
    CLEANUP(table_deinit) struct table table = wait_site_table(view);
    for (size_t index = 0; index < MIN(count, limit); index++) {
        wait_add_site(&table, &view->input->waits, &sites[index]);
        if (!sites[index].heaviest->idle && sites[index].sum.weight >= min_weight(view))
            wait_note_callers(&table, &view->input->waits, &sites[index], "", false);
    }
    table_append_text(&table, view->text);
    view_note_limit(view, limit, count, "functions");
}

static const char *role_of_waker(const struct wait_item *item)
{
    return item->lock ? "whose holder" : "whose waker";
}

static void add_chain(struct table *table, const struct waits *waits,
                      const struct wait_chain *chain)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    table_add_share(table, chain->weight, wait_whole_for(waits, chain->steps[0]));
    table_add_seconds(table, chain->weight);
    wait_append_phrase(&line, waits, chain->steps[0]);
    table_add_text(table, buffer_string(&line));
    for (uint32_t step = 1; step < chain->count + (chain->runner != NULL); step++) {
        line.size = 0;
        buffer_format(&line, "%*s%s ", 2 * (int)step, "", role_of_waker(chain->steps[step - 1]));
        if (step < chain->count)
            wait_append_phrase(&line, waits, chain->steps[step]);
        else if (chain->runner->key->waker.stack)
            buffer_format(&line, "ran, and %s in %s", chain->runner->lock ? "let go" : "woke it",
                          waits_function(waits, chain->runner->waker.function)->name);
        else
            buffer_append_text(&line, "ran");
        table_add_note(table, buffer_string(&line));
    }
}

static void append_chains(const struct view *view, const wait_chains *chains)
{
    static const struct table_column columns[] = {
        {NULL, "Share", false}, {NULL, "Wait time", false}, {NULL, "A thread", true}};
    CLEANUP(table_deinit) struct table table = VIEW_TABLE(view, columns);
    size_t shown = 0;
    for (; shown < MIN(chains->count, extra_limit(view)) &&
           chains->items[shown].weight >= min_weight(view);
         shown++)
        add_chain(&table, &view->input->waits, &chains->items[shown]);
    if (!shown)
        return;
    buffer_append_text(view->text, "\nChains: what the thread that ended a wait did meanwhile\n\n");
    table_append_text(&table, view->text);
    view_note_limit(view, shown, chains->count, "chains");
}

static void append_tree(const struct view *view, const struct call_tree *tree)
{
    size_t large = 0;
    for (size_t call = 1; call < tree->calls.count; call++)
        large += tree->calls.items[call].total.weight >= min_weight(view);
    size_t limit = view->limit < large / CALLS_PER_ROW ? view->limit * CALLS_PER_ROW : large;
    CLEANUP(table_deinit) struct table table = view_tree_table(view, tree, limit);
    buffer_append_text(view->text, "\nTop-down\n\n");
    table_append_text(&table, view->text);
    view_note_limit(view, limit, tree->calls.count - 1, "calls, the longest");
}

static void write_text(const struct view *view, const struct findings *findings)
{
    const struct waits *waits = &view->input->waits;
    const struct wait_group *sites = findings->sites.rows.items;
    size_t idle_count = findings->sites.rows.count - findings->active;
    buffer_format(view->text, "%s of waiting, and %s more of being idle\n",
                  number_seconds(waits->total.weight - waits->idle.weight).text,
                  number_seconds(waits->idle.weight).text);
    if (findings->active) {
        buffer_append_byte(view->text, '\n');
        size_t large = MIN(FIRST_ROWS, findings->active);
        while (large < findings->active && sites[large].sum.weight >= min_weight(view))
            large++;
        append_sites(view, sites, findings->active, MIN(large, view->limit));
        append_chains(view, &findings->chains);
        append_tree(view, &findings->tree);
    }
    if (idle_count) {
        buffer_append_text(view->text, "\nIdle: threads that had nothing to do\n\n");
        append_sites(view, sites + findings->active, idle_count, extra_limit(view));
    }
}

static void write_step(struct json *json, const struct waits *waits, const char *kind,
                       uint32_t function, const struct wait_item *item)
{
    json_open_row(json, NULL);
    json_string(json, "kind", kind);
    json_string(json, "function", waits_function(waits, function)->name);
    json_string(json, "lock", item ? waits->locks.items[item->lock].name : NULL);
    json_string(json, "object", item ? wait_tally_name(waits->tally, item->key->object) : NULL);
    json_literal(json, "idle", item && item->idle ? "true" : "false");
    json_close(json, '}');
}

static void write_chains(struct json *json, const struct view *view, const wait_chains *chains)
{
    const struct waits *waits = &view->input->waits;
    json_open(json, "chains", '[');
    for (size_t index = 0; index < MIN(chains->count, view->limit); index++) {
        const struct wait_chain *chain = &chains->items[index];
        json_open(json, NULL, '{');
        wait_json_seconds(json, "seconds", chain->weight);
        json_open(json, "steps", '[');
        for (uint32_t step = 0; step < chain->count; step++) {
            const struct wait_item *item = chain->steps[step];
            write_step(json, waits, wait_kind_key(item->kind), item->place.function, item);
        }
        if (chain->runner)
            write_step(json, waits, "running", chain->runner->waker.function, NULL);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_json(const struct view *view, const struct findings *findings,
                       const struct table *rows)
{
    const struct waits *waits = &view->input->waits;
    struct json json = {.text = view->text};
    wait_json_begin(&json, view, findings->sites.rows.count);
    json_open(&json, "kinds", '{');
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        if (waits->by_kind[kind])
            wait_json_seconds(&json, wait_kind_key(kind), waits->by_kind[kind]);
    }
    json_close(&json, '}');
    table_append_json(rows, "rows", &json);
    CLEANUP(table_deinit) struct table tree = view_tree_table(view, &findings->tree, view->limit);
    table_append_json(&tree, "top_down", &json);
    write_chains(&json, view, &findings->chains);
    json_close(&json, '}');
}

static struct error *build_tree(const struct input *input, struct call_tree *tree)
{
    AUTO_ARRAY tally_entries entries = waits_entries(&input->waits, false);
    return call_tree_init(tree, input->profile.recording, &input->profile.catalog, &entries,
                          &input->filter);
}

struct error *view_waits(const struct view *view)
{
    const struct waits *waits = &view->input->waits;
    CLEANUP(findings_deinit)
    struct findings findings = {
        .sites = wait_groups_of(waits->passed.items, waits->passed.count, wait_by_site)};
    array_each (site, &findings.sites.rows)
        findings.active += !site->heaviest->idle;
    if (view->format != TABLE_CSV) {
        TRY(build_tree(view->input, &findings.tree));
        findings.chains = wait_chains_of(waits);
    }
    if (view->format == TABLE_TEXT) {
        write_text(view, &findings);
        return NULL;
    }
    CLEANUP(table_deinit) struct table rows = wait_site_table(view);
    for (size_t index = 0; index < MIN(findings.sites.rows.count, view->limit); index++)
        wait_add_site(&rows, waits, &findings.sites.rows.items[index]);
    if (view->format == TABLE_CSV)
        table_append_csv(&rows, view->text);
    else
        write_json(view, &findings, &rows);
    return NULL;
}
