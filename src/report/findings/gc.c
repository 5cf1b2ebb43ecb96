/* A process that its garbage collector pauses for much of the time or for long, or that spends much
 * of its CPU time on a concurrent one. */
#include "analysis/gc/gc_costs.h"
#include "analysis/gc/gc_stacks.h"
#include "base/text.h"
#include "os/os.h"
#include "report/findings/findings.h"
#include "report/number.h"
#include "runtime/runtime_type.h"

/* These two are just past what G1 aims for by default: GCTimeRatio and MaxGCPauseMillis. */
#define MIN_PAUSE_SHARE 0.08
#define MIN_LONG_PAUSE (200 * MILLISECOND)
/* Of the process's CPU time, and of one CPU. */
#define MIN_CPU_SHARE 0.25
#define MIN_CPU_LOAD 0.1
/* Less is no fault, however short the recording. */
#define MIN_COST (100 * MILLISECOND)

enum {
    MAX_PROCESS_NAME = 20, /* columns */
};

enum fault {
    FAULT_NONE,
    FAULT_MANY_PAUSES,
    FAULT_LONG_PAUSE,
    FAULT_CONCURRENT_WORK,
};

finder find_gc;

static bool is_at_least(uint64_t part, double share, uint64_t whole)
{
    return part >= MIN_COST && (double)part >= share * (double)whole;
}

static uint64_t cpu_of(const struct gc_process *process)
{
    return process->worker_cpu + process->assist_cpu;
}

static enum fault fault_of(const struct findings *findings, const struct gc_process *process)
{
    bool works_much = process->is_concurrent &&
                      (is_at_least(process->stall_time, MIN_PAUSE_SHARE, findings->duration) ||
                       (is_at_least(cpu_of(process), MIN_CPU_SHARE, process->cpu) &&
                        is_at_least(cpu_of(process), MIN_CPU_LOAD, findings->duration)));
    if (works_much && cpu_of(process) + process->stall_time > process->pause_time)
        return FAULT_CONCURRENT_WORK;
    if (process->longest >= MIN_LONG_PAUSE && process->longest > process->pause_time / 2)
        return FAULT_LONG_PAUSE;
    if (is_at_least(process->pause_time, MIN_PAUSE_SHARE, findings->duration))
        return FAULT_MANY_PAUSES;
    return process->longest >= MIN_LONG_PAUSE ? FAULT_LONG_PAUSE : FAULT_NONE;
}

static uint64_t cost_of(const struct findings *findings, const struct gc_process *process)
{
    enum fault fault = fault_of(findings, process);
    if (fault == FAULT_CONCURRENT_WORK)
        return cpu_of(process) + process->stall_time;
    return fault ? process->pause_time : 0;
}

/* The threads would have gone on through the pauses as they did between them. */
static uint64_t thread_time_of(const struct findings *findings, const struct gc_process *process)
{
    uint64_t between = findings->duration - MIN(findings->duration, process->pause_time);
    double demand = (double)(process->cpu - cpu_of(process) + process->run_delay);
    double threads = MAX(between ? demand / (double)between : 0, 1);
    double lost = threads * (double)process->pause_time + (double)cpu_of(process) +
                  (double)process->stall_time;
    return lost < (double)INT64_MAX ? (uint64_t)lost : INT64_MAX;
}

static void describe_pauses(const struct findings *findings, const struct gc_process *process,
                            const char *name, struct buffer *text)
{
    if (fault_of(findings, process) == FAULT_MANY_PAUSES) {
        buffer_format(
            text, "Garbage collection paused %s for %s of the time: %s in %s %s, the longest %s%s.",
            name,
            number_share(process->pause_time, MAX(findings->duration, process->pause_time)).text,
            number_duration(process->pause_time).text, number_count(process->pauses).text,
            process->pauses == 1 ? "pause" : "pauses", process->summed_pauses ? "at least " : "",
            number_duration(process->longest).text);
        return;
    }
    buffer_format(text, "Garbage collection paused %s for %s at once, at %s", name,
                  number_duration(process->longest).text, number_seconds(process->longest_at).text);
    if (process->pauses > 1)
        buffer_format(text, ", and for %s in %s pauses in all",
                      number_duration(process->pause_time).text,
                      number_count(process->pauses).text);
    buffer_append_byte(text, '.');
}

static void describe_work(const struct gc_process *process, const char *name, struct buffer *text)
{
    buffer_format(text, "Garbage collection takes %s of the CPU time of %s (%s",
                  number_share(cpu_of(process), process->cpu).text, name,
                  number_duration(cpu_of(process)).text);
    if (process->assist_cpu)
        buffer_format(text, ", %s of it in assists", number_duration(process->assist_cpu).text);
    buffer_append_byte(text, ')');
    if (process->stall_time)
        buffer_format(text, ", and threads waited %s for it",
                      number_duration(process->stall_time).text);
    buffer_append_byte(text, '.');
}

/* Beside the stops themselves: the waits of the collector's threads, and those that mostly lie in
 * pauses, as for a lock whose holder is paused. */
static void explain_waits(struct findings *findings, const struct gc_costs *costs)
{
    const struct waits *waits = findings->waits;
    AUTO_FREE uint64_t *paused = heap_allocate(waits->item_count + 1, sizeof(*paused));
    for (size_t index = 0; index < waits->timeline.count; index++) {
        const struct sample_row *span = &waits->timeline.spans[index];
        uint32_t pid = waits_thread(waits, waits->items[span->group].key->thread)->pid;
        uint64_t overlap = gc_log_overlap(
            &findings->query->gc, pid,
            (struct time_range){span->time, saturating_add(span->time, span->duration)});
        paused[span->group] += (uint64_t)((__uint128_t)span->value * overlap / span->duration);
    }
    array_each (passed, &waits->passed) {
        const struct wait_item *item = *passed;
        const struct thread *thread = waits_thread(waits, item->key->thread);
        const struct gc_process *process = gc_costs_find(costs, thread->pid);
        if (!process || !fault_of(findings, process))
            continue;
        size_t index = (size_t)(item - waits->items);
        bool is_held_up = (item->kind == WAIT_LOCK || wait_is_for_cpu(item->kind)) &&
                          !(item->key->flags & WAIT_UNFINISHED) && !process->is_concurrent &&
                          paused[index] > item->sum.weight / 2;
        findings->is_explained[index] |=
            item->kind == WAIT_GC || is_held_up ||
            (costs->roles[item->key->stack] & (GC_ROLE_WORKER | GC_ROLE_ASSIST)) ||
            runtime_is_collector_thread(thread->name);
    }
}

void find_gc(struct findings *findings)
{
    const struct query *query = findings->query;
    CLEANUP(gc_costs_deinit) struct gc_costs costs;
    gc_costs_init(&costs, &query->gc, &query->filter, &findings->stacks,
                  query->waits.items ? &query->waits : NULL);
    const struct gc_process *worst = NULL;
    size_t count = 0;
    uint64_t total = 0, thread_time = 0;
    array_each (process, &costs.processes) {
        uint64_t cost = cost_of(findings, process);
        if (!cost)
            continue;
        worst = worst && cost_of(findings, worst) >= cost ? worst : process;
        count++;
        total = saturating_add(total, cost);
        thread_time = saturating_add(thread_time, thread_time_of(findings, process));
        findings->explained_cpu += cpu_of(process);
    }
    if (!worst)
        return;
    if (findings->waits)
        explain_waits(findings, &costs);

    struct finding *finding =
        findings_add(findings, FINDING_GC, total, (struct evidence){.view = "gc"});
    finding->thread_time = thread_time;
    AUTO_FREE char *name =
        heap_format("%.*s", (int)text_fit(worst->name, MAX_PROCESS_NAME), worst->name);
    if (fault_of(findings, worst) == FAULT_CONCURRENT_WORK)
        describe_work(worst, name, &finding->text);
    else
        describe_pauses(findings, worst, name, &finding->text);
    if (count > 1) {
        finding->text.size--;
        buffer_format(&finding->text, "; %zu more %s alike.", count - 1,
                      count == 2 ? "process is" : "processes are");
    }
    if (worst->allocator)
        buffer_format(&finding->text, " %s causes most of it.",
                      findings_name(findings, finding, worst->allocator));
}
