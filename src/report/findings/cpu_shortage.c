/* All the waits for a CPU as one finding, with their cause. A shortage that comes from outside the
 * service also explains its queues for locks, so that finder runs before theirs. */
#include "analysis/waits/cpu_shortage.h"

#include <inttypes.h>
#include <string.h>

#include "report/findings/findings.h"
#include "report/findings/hot.h"
#include "report/number.h"

/* The share of a lock's waits for which its holders waited for a CPU counts from the first of
 * these. Below the second, the rest may be a finding of its own, if the holders are known. */
#define MIN_STARVED_SHARE 0.2
#define MOSTLY_STARVED_SHARE 0.5
/* The service's own saturation is a symptom if earlier findings explain this share of its CPU time.
 */
#define MAX_EXPLAINED_SHARE 0.25

/* Bytes of text, past which a further name would not leave room for the rest of the sentences. */
enum {
    MAX_CAUSE = 130,
    MAX_TEXT_WITH_NAME = 210,
};

finder find_cpu_taken;
finder find_cpu_filled;

struct lock_times {
    uint64_t waited;
    uint64_t traced;  /* the part of that which has a holder, */
    uint64_t starved; /* and for which the holder waited for a CPU */
};

static const struct waits *recorded_waits(const struct findings *findings)
{
    return findings->waits == &findings->query->waits ? findings->waits : NULL;
}

/* For locks without holders: the share of a busy thread's time in which it waits for a CPU. */
static double usual_starved_share(const struct findings *findings, uint64_t ready)
{
    const struct waits *waits = findings->waits;
    static const enum wait_kind kinds[] = {WAIT_DISK, WAIT_NETWORK, WAIT_SLEEP};
    uint64_t blocked = 0;
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        blocked += waits->by_kind[kinds[index]] - waits->idle_by_kind[kinds[index]];
    /* A lock has one holder at a time. */
    blocked = MIN(blocked, findings->duration);
    return (double)ready / ((double)ready + (double)waits->profile->total.weight + (double)blocked);
}

static bool is_open_lock_wait(const struct findings *findings, const struct wait_item *item)
{
    return item->lock && !item->is_lasting &&
           !findings->is_explained[item - findings->waits->items];
}

static void trace_holders(struct findings *findings, struct lock_times *locks)
{
    array_each (chain, findings_chains(findings)) {
        struct lock_times *lock = &locks[chain->steps[0]->lock];
        lock->traced += chain->weight;
        lock->starved += wait_is_for_cpu(chain->steps[chain->count - 1]->kind) ? chain->weight : 0;
    }
}

/* Marks the waits for the locks whose holders were short of CPU, and returns their time. */
static uint64_t explain_locks(struct findings *findings, uint64_t ready)
{
    const struct waits *waits = recorded_waits(findings);
    if (!waits || !waits->by_kind[WAIT_LOCK])
        return 0;
    AUTO_FREE struct lock_times *locks = heap_allocate(waits->locks.count, sizeof(*locks));
    array_each (item, &waits->passed)
        locks[(*item)->lock].waited += (*item)->sum.weight;
    trace_holders(findings, locks);
    double usual = usual_starved_share(findings, ready);
    uint64_t time = 0;
    array_each (item, &waits->passed) {
        const struct lock_times *lock = &locks[(*item)->lock];
        bool is_traced = lock->traced > lock->waited / 4;
        double share = is_traced ? (double)lock->starved / (double)lock->traced : usual;
        if (!is_open_lock_wait(findings, *item) || share < MIN_STARVED_SHARE)
            continue;
        findings->is_explained[*item - waits->items] = !is_traced || share >= MOSTLY_STARVED_SHARE;
        time += (uint64_t)((double)(*item)->sum.weight * share);
    }
    return time;
}

static void append_cpus(struct buffer *text, double count)
{
    bool is_one = count >= 0.995 && count < 1.005;
    buffer_format(text, "%.*g CPU%s", count < 100 ? 3 : 6, count, is_one ? "" : "s");
}

/* Such as "1 CPU" or "2 CPUs". The threads that wait, and so their CPUs, can change. */
static void append_whole_cpus(struct buffer *text, double count)
{
    append_cpus(text, (double)(uint64_t)MIN(MAX(count, 1) + 0.5, 1e6));
}

static void append_neighbour(struct findings *findings, struct buffer *text, const char *lead,
                             const struct neighbour *neighbour)
{
    buffer_format(text, "%s %s (pid %" PRIu32 ", %s)", lead,
                  findings_shorten(findings, neighbour->name), neighbour->pid,
                  number_seconds(neighbour->time).text);
}

static void append_neighbours(struct findings *findings, struct buffer *text,
                              const struct cpu_shortage *shortage)
{
    buffer_format(text, "other processes took %.0f%% of its ", 100 * shortage->taken_share);
    append_whole_cpus(text, shortage->cpus);
    for (size_t index = 0; index < COUNT_OF(shortage->neighbours); index++) {
        const struct neighbour *neighbour = &shortage->neighbours[index];
        if (neighbour->time && (!index || text->size + strlen(neighbour->name) <= MAX_CAUSE))
            append_neighbour(findings, text, index ? " and" : ", led by", neighbour);
    }
}

static void append_cause(struct findings *findings, struct buffer *text,
                         const struct cpu_shortage *shortage)
{
    switch (shortage->cause) {
    case SHORTAGE_QUOTA:
        buffer_append_text(text, shortage->quota > 0 ? "it is throttled by a quota of "
                                                     : "it is throttled by a CPU quota");
        if (shortage->quota > 0)
            append_cpus(text, shortage->quota);
        break;
    case SHORTAGE_STEAL:
        if (shortage->taken_share > 0)
            buffer_format(text, "the hypervisor stole %.0f%% of the CPUs' busy time",
                          100 * shortage->taken_share);
        else
            buffer_append_text(text, "the hypervisor or interrupts stole its CPUs");
        break;
    case SHORTAGE_NEIGHBOURS:
        append_neighbours(findings, text, shortage);
        break;
    case SHORTAGE_AFFINITY:
        buffer_format(text, "its affinity or cpuset confines %.1f busy threads to %.0f of the ",
                      shortage->runnable, MAX(shortage->cpus, 1));
        append_whole_cpus(text, shortage->machine_cpus);
        if (shortage->neighbours[0].time)
            append_neighbour(findings, text, ", shared with", &shortage->neighbours[0]);
        break;
    case SHORTAGE_OWN_THREADS:
        buffer_format(text, "%.1f of its own threads compete for the machine's ",
                      shortage->runnable);
        append_whole_cpus(text, shortage->cpus);
        break;
    default:
        buffer_append_text(text, "the recording does not show why");
    }
}

static void add_finding(struct findings *findings, const struct cpu_shortage *shortage,
                        uint64_t for_locks, uint32_t function)
{
    const struct waits *waits = recorded_waits(findings);
    struct evidence evidence = {.view = waits ? "waits" : "threads"};
    if (shortage->cause == SHORTAGE_OWN_THREADS && function)
        evidence = (struct evidence){"callers", .function = function};
    struct finding *finding =
        findings_add(findings, FINDING_CPU_SHORTAGE, shortage->ready + for_locks, evidence);
    struct buffer *text = &finding->text;
    buffer_append_text(text, "The service is short of CPU: ");
    append_cause(findings, text, shortage);
    buffer_format(text, ". Its threads waited %s%s for a CPU",
                  shortage->is_estimate ? "about " : "", number_seconds(shortage->ready).text);
    if (for_locks >= shortage->ready / 10)
        buffer_format(text, ", and so %s more for locks", number_seconds(for_locks).text);
    else
        finding->time = shortage->ready;
    const char *name = function ? findings_name(findings, finding, function) : NULL;
    if (name && text->size + strlen(name) <= MAX_TEXT_WITH_NAME)
        buffer_format(text, "; %s uses the most CPU time", name);
    buffer_append_byte(text, '.');
    for (size_t index = 0; waits && index < waits->item_count; index++)
        findings->is_explained[index] |= wait_is_for_cpu(waits->items[index].kind);
}

static struct cpu_shortage find_shortage(const struct findings *findings)
{
    const struct query *query = findings->query;
    return cpu_shortage_of(&query->profile, &query->filter, recorded_waits(findings));
}

static bool is_from_outside(enum shortage_cause cause)
{
    return cause == SHORTAGE_QUOTA || cause == SHORTAGE_STEAL || cause == SHORTAGE_NEIGHBOURS;
}

void find_cpu_taken(struct findings *findings)
{
    struct cpu_shortage shortage = find_shortage(findings);
    if (is_from_outside(shortage.cause))
        add_finding(findings, &shortage, explain_locks(findings, shortage.ready),
                    hot_function_of(&findings->query->profile));
}

void find_cpu_filled(struct findings *findings)
{
    struct cpu_shortage shortage = find_shortage(findings);
    double cpu_time = (double)findings->query->profile.total.weight;
    if (shortage.cause && !is_from_outside(shortage.cause) &&
        (double)findings->explained_cpu <= MAX_EXPLAINED_SHARE * cpu_time)
        add_finding(
            findings, &shortage, 0,
            shortage.cause == SHORTAGE_UNKNOWN ? 0 : hot_function_of(&findings->query->profile));
}
