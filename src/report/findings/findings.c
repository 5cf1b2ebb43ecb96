#include "report/findings/findings.h"

#include "base/text.h"
#include "report/number.h"

enum {
    MAX_FUNCTIONS = 32, /* of one finding */
};

/* Causes come before their symptoms, since each finder skips what earlier ones explain. */
/* clang-format off */
#define EACH_FINDER(X) \
    X(find_deadlocks) \
    X(find_gc) \
    X(find_exceptions) \
    X(find_stuck_holders) \
    X(find_starved_pools) \
    X(find_stuck_work) \
    X(find_cpu_taken) \
    X(find_slow_io) \
    X(find_contended_locks) \
    X(find_filled_pools) \
    X(find_bursts) \
    X(find_stalls_at_locks) \
    X(find_cpu_filled) \
    X(find_hot_code)
/* clang-format on */

#define DECLARE(name) finder name;
#define CALL(name) name(findings);

EACH_FINDER(DECLARE)

static const struct {
    const char *key;
    const char *title;
} kinds[FINDING_KIND_COUNT] = {
    [FINDING_DEADLOCK] = {"deadlock", "Deadlock"},
    [FINDING_STUCK] = {"stuck", "Stuck"},
    [FINDING_STARVED_POOL] = {"starved_pool", "Starved pool"},
    [FINDING_GC] = {"gc", "GC"},
    [FINDING_EXCEPTIONS] = {"exceptions", "Exceptions"},
    [FINDING_LOCK] = {"lock", "Contended lock"},
    [FINDING_IO] = {"io", "Slow I/O"},
    [FINDING_CPU_SHORTAGE] = {"cpu_shortage", "Short of CPU"},
    [FINDING_BURST] = {"burst", "Rare slowness"},
    [FINDING_HOT] = {"hot", "Hottest"},
};

const char *finding_kind_key(enum finding_kind kind)
{
    return kinds[kind].key;
}

const char *finding_kind_title(enum finding_kind kind)
{
    return kinds[kind].title;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *one = left;
    const struct finding *other = right;
    int order = COMPARE(one->kind == FINDING_HOT, other->kind == FINDING_HOT);
    /* It never ends, so it explains more than any recording shows. */
    order = order ?: COMPARE(other->kind == FINDING_DEADLOCK, one->kind == FINDING_DEADLOCK);
    order =
        order ?: COMPARE(MAX(other->time, other->thread_time), MAX(one->time, one->thread_time));
    return order ?: COMPARE(one->serial, other->serial);
}

static void finding_deinit(struct finding *finding)
{
    buffer_deinit(&finding->text);
    array_deinit(&finding->functions);
}

/* A program with a lock for each session has the same fault at many locks. So the first finding of
 * a kind stands for the others that name the same functions. */
static void fold_alike(struct findings *findings)
{
    CLEANUP(map_deinit) struct map firsts = {0};
    AUTO_FREE struct cost *others = heap_allocate(findings->all.count + 1, sizeof(*others));
    size_t kept = 0;
    array_each (finding, &findings->all) {
        uint64_t functions = 0;
        array_each (function, &finding->functions)
            functions = map_mix(functions + *function);
        bool may_fold = finding->kind == FINDING_STUCK || finding->kind == FINDING_LOCK ||
                        finding->kind == FINDING_STARVED_POOL;
        uint64_t first = may_fold && functions ? map_get(&firsts, finding->kind, functions) : 0;
        if (first) {
            cost_add(&others[first - 1], (struct cost){1, finding->time});
            finding_deinit(finding);
        } else {
            findings->all.items[kept++] = *finding;
            map_put(&firsts, finding->kind, functions, kept);
        }
    }
    findings->all.count = kept;
    array_each (finding, &findings->all) {
        struct cost more = others[finding - findings->all.items];
        if (more.samples)
            buffer_format(&finding->text, " %s more like it cost %s.",
                          number_count(more.samples).text, number_seconds(more.weight).text);
        finding->time = saturating_add(finding->time, more.weight);
    }
}

void findings_init(struct findings *findings, const struct query *query)
{
    const struct waits *waits = query->waits.items ? &query->waits : NULL;
    if (!sample_table_has_waits(&query->table) && query->states.items)
        waits = &query->states;
    *findings = (struct findings){
        .query = query,
        .waits = waits,
        .duration = filter_overlap(&query->filter, 0, query->table.recording.progress.duration),
        .is_explained = heap_allocate(waits ? waits->item_count + 1 : 1, sizeof(bool)),
    };
    wait_stacks_init(&findings->stacks, &query->profile);
    EACH_FINDER(CALL)
    array_sort(&findings->all, compare_findings);
    fold_alike(findings);
    array_sort(&findings->all, compare_findings);
}

void findings_deinit(struct findings *findings)
{
    array_each (finding, &findings->all)
        finding_deinit(finding);
    array_deinit(&findings->all);
    wait_stacks_deinit(&findings->stacks);
    free(findings->is_explained);
    map_deinit(&findings->starved_executors);
    array_deinit(&findings->chains);
    arena_deinit(&findings->storage);
}

struct finding *findings_add(struct findings *findings, enum finding_kind kind, uint64_t time,
                             struct evidence evidence)
{
    array_push(&findings->all,
               (struct finding){kind, time, .evidence = evidence, .serial = findings->all.count});
    return &findings->all.items[findings->all.count - 1];
}

const char *findings_shorten(struct findings *findings, const char *name)
{
    if (text_width(name) <= FINDING_MAX_NAME)
        return name;
    AUTO_FREE char *start = heap_format("%.*s...", (int)text_fit(name, FINDING_MAX_NAME), name);
    return arena_copy(&findings->storage, start, strlen(start));
}

const char *findings_name(struct findings *findings, struct finding *finding, uint32_t function)
{
    bool is_new = function >= FUNCTION_LABEL_COUNT && finding->functions.count < MAX_FUNCTIONS;
    array_each (listed, &finding->functions)
        is_new &= *listed != function;
    if (is_new)
        array_push(&finding->functions, function);
    return findings_shorten(findings,
                            findings->query->profile.catalog.functions.items[function].name);
}

const wait_chains *findings_chains(struct findings *findings)
{
    if (!findings->chains.items)
        findings->chains = wait_chains_of(findings->waits);
    return &findings->chains;
}
