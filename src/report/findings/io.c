/* Slow disks and slow peers, with the threads that wait behind those that use them. */
#include "analysis/waits/wait_io.h"
#include "os/os.h"
#include "report/findings/blocking.h"
#include "report/number.h"

/* The mean wait from which a disk or a peer is slow. */
#define SLOW_DISK (5 * MILLISECOND)
#define SLOW_PEER (10 * MILLISECOND)

enum {
    /* Of the work's time: for slow I/O, and for a disk that is merely used very often. */
    MIN_SLOW_PERCENT = 30,
    MIN_FREQUENT_PERCENT = 60,
    /* Of the recording's length. */
    MIN_DURATION_PERCENT = 20,
};

finder find_slow_io;

static bool is_disk(enum wait_kind kind)
{
    return kind == WAIT_DISK || kind == WAIT_PAGE_FAULT;
}

/* All disks together, since their waits often have no file; and each peer by its function. A pipe
 * is mostly a queue of work. */
static bool by_source(const struct wait_item *item, struct wait_group_key *key)
{
    *key = (struct wait_group_key){is_disk(item->kind),
                                   is_disk(item->kind) ? 0 : item->place.function};
    return !item->is_unknown && (is_disk(item->kind) || item->kind == WAIT_NETWORK);
}

static bool is_slow(const struct wait_group *source)
{
    uint64_t limit = is_disk(source->heaviest->kind) ? SLOW_DISK : SLOW_PEER;
    return source->sum.count > 0 && (double)source->sum.weight >= source->sum.count * (double)limit;
}

static bool is_in(const struct wait_item *item, const struct wait_group *source)
{
    struct wait_group_key one;
    struct wait_group_key other;
    return by_source(item, &one) && by_source(source->heaviest, &other) &&
           one.first == other.first && one.second == other.second && !item->idle;
}

/* The time of other waits whose chains lead to the source. */
static uint64_t time_behind(struct findings *findings, const struct wait_group *source,
                            const struct wait_item **main)
{
    uint64_t time = 0;
    array_each (chain, findings_chains(findings)) {
        if (chain->count > 1 && is_in(chain->steps[chain->count - 1], source) &&
            !is_in(chain->steps[0], source) && !*blocking_is_explained(findings, chain->steps[0])) {
            *main = *main ?: chain->steps[0];
            time += chain->weight;
        }
    }
    return time;
}

static void describe(struct findings *findings, struct finding *finding,
                     const struct wait_group *source, uint64_t work)
{
    CLEANUP(wait_groups_deinit) struct wait_groups sites = wait_groups_within(source, wait_by_site);
    const struct wait_group *site = sites.rows.items;
    CLEANUP(wait_groups_deinit)
    struct wait_groups targets = wait_groups_within(site, wait_by_target);
    struct buffer *text = &finding->text;
    bool on_disk = is_disk(site->heaviest->kind);
    buffer_format(text, "%s waits for %s",
                  findings_name(findings, finding, site->heaviest->place.function),
                  on_disk ? "the disk" : "its peer");
    if (targets.rows.count)
        buffer_format(text, " (%s%s)",
                      findings_shorten(
                          findings, waits_target(findings->waits, targets.rows.items[0].heaviest)),
                      targets.rows.items[0].sum.weight < site->sum.weight / 2 ? " and others" : "");
    if (site->sum.count >= 1 && !blocking_is_snapshot(findings))
        buffer_format(text, ", %s on average",
                      number_duration((uint64_t)((double)site->sum.weight / site->sum.count)).text);
    buffer_format(text, ". %s %s",
                  sites.rows.count > 1 ? "All waits for the disk take" : "That takes",
                  number_seconds(source->sum.weight).text);
    if (!blocking_is_snapshot(findings))
        buffer_format(text, ", %s of the time spent on work",
                      number_share(source->sum.weight, work).text);
    buffer_append_byte(text, '.');
}

static void consider(struct findings *findings, const struct wait_group *source, uint64_t work)
{
    bool on_disk = is_disk(source->heaviest->kind);
    /* A lock that is held across a call to a peer, or across quick writes, is the lock's fault. */
    const struct wait_item *queued = NULL;
    uint64_t behind = on_disk && is_slow(source) ? time_behind(findings, source, &queued) : 0;
    uint64_t time = source->sum.weight + behind;
    unsigned percent = is_slow(source) ? MIN_SLOW_PERCENT : MIN_FREQUENT_PERCENT;
    bool is_large = (is_slow(source) || on_disk || !source->sum.count) &&
                    (double)time * 100 >= (double)work * percent &&
                    source->sum.weight >= findings->duration / 100 * MIN_DURATION_PERCENT;
    if (blocking_is_snapshot(findings) ? !source->heaviest->is_lasting : !is_large)
        return;
    struct finding *finding = findings_add(findings, FINDING_IO, time,
                                           blocking_evidence(findings, "io", source->heaviest));
    describe(findings, finding, source, work);
    if (behind >= source->sum.weight / 10 && queued) {
        buffer_format(&finding->text, " Behind it, others wait %s ", number_seconds(behind).text);
        blocking_append_place(findings, finding, queued);
        buffer_append_byte(&finding->text, '.');
    }
    blocking_explain(findings, source);
    findings->explains_disk |= behind > 0;
}

void find_slow_io(struct findings *findings)
{
    AUTO_ARRAY wait_list open = blocking_open_waits(findings);
    if (!open.count)
        return;
    uint64_t work = blocking_work_time(findings);
    CLEANUP(wait_groups_deinit)
    struct wait_groups sources = wait_groups_of(open.items, open.count, by_source);
    array_each (source, &sources.rows)
        consider(findings, source, work);
}
