#include "report/findings/findings.h"

/* Causes come before their symptoms, since each finder skips what earlier ones explain. */
/* clang-format off */
#define EACH_FINDER(X) \
    X(find_hot_code)
/* clang-format on */

#define DECLARE(name) finder name;
#define CALL(name) name(findings);

EACH_FINDER(DECLARE)

const char *finding_kind_key(enum finding_kind kind)
{
    static const char *const keys[FINDING_KIND_COUNT] = {
        [FINDING_DEADLOCK] = "deadlock",
        [FINDING_STUCK] = "stuck",
        [FINDING_STARVED_POOL] = "starved_pool",
        [FINDING_GC] = "gc",
        [FINDING_EXCEPTIONS] = "exceptions",
        [FINDING_LOCK] = "lock",
        [FINDING_IO] = "io",
        [FINDING_CPU_SHORTAGE] = "cpu_shortage",
        [FINDING_BURST] = "burst",
        [FINDING_HOT] = "hot",
    };
    return keys[kind];
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *one = left;
    const struct finding *other = right;
    int order = COMPARE(one->kind == FINDING_HOT, other->kind == FINDING_HOT);
    order = order ?: COMPARE(other->time, one->time);
    order = order ?: COMPARE(one->kind, other->kind);
    return order
               ?: memcmp(one->text.bytes, other->text.bytes, MIN(one->text.size, other->text.size));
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
}

void findings_deinit(struct findings *findings)
{
    array_each (finding, &findings->all) {
        buffer_deinit(&finding->text);
        array_deinit(&finding->functions);
    }
    array_deinit(&findings->all);
    wait_stacks_deinit(&findings->stacks);
    free(findings->is_explained);
}

struct finding *findings_add(struct findings *findings, enum finding_kind kind, uint64_t time,
                             struct evidence evidence)
{
    array_push(&findings->all, (struct finding){kind, time, .evidence = evidence});
    return &findings->all.items[findings->all.count - 1];
}

const char *findings_name(const struct findings *findings, struct finding *finding,
                          uint32_t function)
{
    bool is_new = function >= FUNCTION_LABEL_COUNT;
    array_each (listed, &finding->functions)
        is_new &= *listed != function;
    if (is_new)
        array_push(&finding->functions, function);
    return findings->query->profile.catalog.functions.items[function].name;
}
