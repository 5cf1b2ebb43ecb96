/* One-off stalls and rare bursts, however small their share of the time. */
#include "analysis/bursts/burst_cause.h"
#include "report/findings/blocking.h"
#include "report/number.h"

enum {
    MAX_FINDINGS = 3,
};

finder find_bursts;

static size_t count_threads(const struct burst *burst)
{
    size_t count = 0;
    for (size_t index = 0; index < burst->kept; index++) {
        size_t earlier = 0;
        while (burst->longest[earlier].task != burst->longest[index].task)
            earlier++;
        count += earlier == index;
    }
    return count;
}

/* Such as "thread worker-3 (812)" or "3 threads". */
static void append_threads(struct findings *findings, struct buffer *text,
                           const struct burst *burst)
{
    size_t count = count_threads(burst);
    if (count == 1)
        buffer_append_text(text, blocking_thread_name(findings, burst->longest->thread));
    else
        buffer_format(text, "%s%s", burst->count > burst->kept ? "at least " : "",
                      blocking_count_threads(findings, count));
}

static void append_times(struct buffer *text, const struct burst *burst)
{
    struct number longest = number_duration(stretch_length(burst->longest));
    if (burst->occasions == 1)
        buffer_format(text, " once, for %s at %s", longest.text,
                      number_seconds(burst->longest->range.from).text);
    else
        buffer_format(text, " %s times, for up to %s (%s in all)",
                      number_count(burst->occasions).text, longest.text,
                      number_seconds(burst->time).text);
}

static void describe_holder(struct findings *findings, struct finding *finding,
                            const struct burst_cause *cause)
{
    struct buffer *text = &finding->text;
    buffer_format(text, ". Meanwhile %s ", cause->own.wait->lock ? "the holder" : "the waker");
    if (cause->holder.wait) {
        buffer_append_text(text, "waited ");
        blocking_append_place(findings, finding, cause->holder.wait);
    } else {
        buffer_format(text, "ran %s", findings_name(findings, finding, cause->holder.function));
    }
    findings_name(findings, finding, cause->release);
}

static void report(struct findings *findings, const struct burst *burst,
                   const struct burst_cause *cause)
{
    struct evidence evidence = {"bursts", burst->function, .thread = burst->longest->thread};
    if (cause->holder.function)
        evidence = (struct evidence){cause->holder.wait ? "waits" : "bursts", 0,
                                     burst->longest->thread, burst->longest->range};
    struct finding *finding = findings_add(findings, FINDING_BURST, burst->time, evidence);
    struct buffer *text = &finding->text;
    buffer_format(text, "%s held up ",
                  findings_name(findings, finding, cause->holder.function ?: burst->function));
    append_threads(findings, text, burst);
    append_times(text, burst);
    if (cause->own.wait) {
        buffer_append_text(text, count_threads(burst) > 1 ? ". They waited " : ". It waited ");
        blocking_append_place(findings, finding, cause->own.wait);
    } else {
        buffer_append_text(text, ". It was on a CPU");
        if (cause->own.function != burst->function &&
            cause->own.time > stretch_length(burst->longest) / 2)
            buffer_format(text, ", mostly in %s",
                          findings_name(findings, finding, cause->own.function));
        findings->explained_cpu += burst->time;
    }
    if (cause->holder.function)
        describe_holder(findings, finding, cause);
    buffer_append_byte(text, '.');
}

/* A burst under a lock is also a stall of the threads that queue behind it. */
static struct finding *find_same_cause(struct findings *findings, const struct burst *burst,
                                       const struct burst_cause *cause)
{
    uint32_t culprit = cause->holder.function ?: burst->function;
    array_each (finding, &findings->all) {
        array_each (function, &finding->functions) {
            bool is_first = function == finding->functions.items;
            if ((is_first || finding->kind == FINDING_BURST) &&
                finding->kind != FINDING_CPU_SHORTAGE &&
                (*function == culprit || (is_first && *function == cause->own.function)))
                return finding;
        }
    }
    return NULL;
}

/* A cause already leaves out the time that a shortage of CPU or a collection explains. */
static bool is_explained(const struct findings *findings, const struct wait_item *wait)
{
    bool has_other_cause = false;
    array_each (finding, &findings->all)
        has_other_cause |= finding->kind != FINDING_CPU_SHORTAGE && finding->kind != FINDING_GC &&
                           finding->kind != FINDING_BURST;
    return wait && has_other_cause && *blocking_is_explained(findings, wait);
}

static bool is_open(const struct findings *findings, const struct burst_cause *cause)
{
    return !cause->is_noise && findings->query->profile.selection.stacks[cause->own.stack] &&
           !is_explained(findings, cause->own.wait) && !is_explained(findings, cause->holder.wait);
}

void find_bursts(struct findings *findings)
{
    const struct query *query = findings->query;
    CLEANUP(activity_deinit) struct activity activity;
    activity_init(&activity, &findings->stacks, &query->filter, &query->tick_log, &query->waits,
                  &query->gc);
    AUTO_ARRAY bursts found = rare_bursts_of(&activity);
    size_t count = 0;
    array_each (burst, &found) {
        struct burst_cause cause = burst_cause_of(&activity, burst);
        if (!is_open(findings, &cause))
            continue;
        struct finding *same = find_same_cause(findings, burst, &cause);
        if (same)
            same->time += same->kind == FINDING_BURST ? burst->time : 0;
        else if (count++ < MAX_FINDINGS)
            report(findings, burst, &cause);
        if (cause.own.wait)
            *blocking_is_explained(findings, cause.own.wait) = true;
    }
}
