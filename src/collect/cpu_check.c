#include "collect/cpu_check.h"

#include "model/cpu_time.h"

#define MAX_UNMATCHED_TIME SECOND
#define DECAY 0.9 /* of the recent sums, at each report */

enum {
    /* Unsampled time is spread over its stretch, in pieces of so many periods. */
    PERIODS_PER_PIECE = 8,
    MAX_PIECES = 256,
};

/* One thread's CPU time, by the system's count and by the samples. */
struct checked_thread {
    uint32_t pid;
    uint32_t tid;
    bool is_listed; /* by the last reading */
    /* From the last report to the last reading: */
    uint64_t counted;
    uint64_t run_delay;
    uint64_t sampled;
    uint64_t sampled_later;
    /* Of the last report's stretch, and of all before it, less the unsampled time reported: */
    struct cpu_balance latest;
    struct cpu_balance earlier;
    uint64_t earlier_since;
};

struct report {
    struct cpu_check *check;
    const struct cpu_check_terms *terms;
    struct event_sink *sink;
    double stolen_share;
};

static struct checked_thread *thread_of(struct cpu_check *check, uint32_t pid, uint32_t tid)
{
    struct checked_thread *times = map_get_pointer(&check->threads, pid, tid);
    if (!times) {
        times = heap_allocate(1, sizeof(*times));
        *times = (struct checked_thread){pid, tid, .earlier_since = check->reported_until};
        map_put_pointer(&check->threads, pid, tid, times);
    }
    return times;
}

uint64_t cpu_check_add_sample(struct cpu_check *check, const struct event *sample, uint64_t weight)
{
    weight -= (uint64_t)((double)weight * check->discount);
    if (!sample->pid || sample->time < check->first_reading_time)
        return weight;
    struct checked_thread *times = thread_of(check, sample->pid, sample->tid);
    *(sample->time <= check->reading_time ? &times->sampled : &times->sampled_later) += weight;
    return weight;
}

void cpu_check_add_reading(struct cpu_check *check, const struct cpu_usage *usage, bool is_wanted)
{
    check->first_reading_time = check->first_reading_time ?: usage->time;
    check->reading_time = usage->time;
    if (is_wanted && usage->reaped) {
        check->reaped += usage->reaped;
        check->reaper = usage->reaper;
    }
    if (!is_wanted && !check->has_reading)
        check->reported_until = usage->time;
    check->has_reading |= is_wanted;
    map_each (entry, &check->threads) {
        struct checked_thread *times = entry->pointer;
        times->is_listed = false;
        times->sampled += is_wanted ? times->sampled_later : 0;
        times->sampled_later = 0;
        times->earlier_since = is_wanted ? times->earlier_since : usage->time;
    }
    array_each (thread, &usage->threads) {
        struct checked_thread *times = thread_of(check, thread->pid, thread->tid);
        times->is_listed = true;
        times->counted += is_wanted ? thread->cpu_time : 0;
        times->run_delay += is_wanted ? thread->run_delay : 0;
        if (thread->is_baseline) {
            check->unmatched += times->sampled;
            times->sampled = 0;
        }
    }
}

void cpu_check_list_sampled(const struct cpu_check *check, id_list *pids)
{
    map_each (entry, &check->threads) {
        const struct checked_thread *times = entry->pointer;
        if (times->sampled_later)
            array_push(pids, times->pid);
    }
}

static void balance_add(struct cpu_balance *sum, struct cpu_balance balance)
{
    sum->counted += balance.counted;
    sum->shortfall += balance.shortfall;
}

/* The system adds an exited thread's time to its process's total, so its sums move there too. An
 * exited process may be in no total. Its samples are kept as unmatched, and explain only the time
 * that a parent is later seen to reap. */
static void move_to_process(struct cpu_check *check, const struct checked_thread *times)
{
    struct checked_thread *exited = map_get_pointer(&check->threads, times->pid, CPU_USAGE_EXITED);
    if (exited && exited->is_listed) {
        exited->counted += times->counted;
        exited->run_delay += times->run_delay;
        exited->sampled += times->sampled;
        balance_add(&exited->earlier, times->earlier);
    } else {
        check->unmatched += times->sampled;
    }
}

static void remove_unlisted(struct cpu_check *check)
{
    AUTO_ARRAY ARRAY(struct checked_thread *) removed = {0};
    map_each (entry, &check->threads) {
        struct checked_thread *times = entry->pointer;
        if (times->is_listed)
            continue;
        move_to_process(check, times);
        *times =
            (struct checked_thread){times->pid, times->tid, .sampled_later = times->sampled_later,
                                    .earlier_since = check->reading_time};
        if (!times->sampled_later)
            array_push(&removed, times);
    }
    array_each (times, &removed) {
        map_remove(&check->threads, (*times)->pid, (*times)->tid);
        free(*times);
    }
}

static void match_reaped(struct cpu_check *check)
{
    uint64_t matched = MIN(check->unmatched, check->reaped);
    if (matched)
        thread_of(check, check->reaper, CPU_USAGE_EXITED)->sampled += matched;
    check->unmatched = MIN(check->unmatched - matched, MAX_UNMATCHED_TIME);
    check->reaped = 0;
}

static void emit(const struct report *report, const struct checked_thread *times,
                 struct event event)
{
    event.time = report->check->reading_time;
    event.pid = times->pid;
    event.tid = times->tid;
    event.thread_name = times->tid == CPU_USAGE_EXITED ? "[exited]" : NULL;
    report->sink->on_event(report->sink, &event);
}

/* When within the stretch the time went unsampled is not known. */
static void emit_unsampled(const struct report *report, const struct checked_thread *times,
                           uint64_t amount, uint64_t since)
{
    uint64_t pieces = MIN(amount / (PERIODS_PER_PIECE * report->terms->period) + 1, MAX_PIECES);
    uint64_t step = (report->check->reading_time - since) / pieces;
    uint64_t time = since + map_mix(since + times->tid) % (step + 1);
    for (; pieces && amount; pieces--, time += step) {
        uint64_t weight = amount / pieces;
        emit(report, times,
             (struct event){EVENT_UNSAMPLED, .unsampled = {.since = time, .weight = weight}});
        amount -= weight;
    }
}

static bool exceeds_chance(const struct report *report, struct cpu_balance balance)
{
    double stolen =
        report->terms->may_count_stolen ? report->stolen_share * (double)balance.counted : 0;
    return (double)balance.shortfall >
           cpu_time_max_error(balance.counted, report->terms->period) + stolen;
}

static struct cpu_balance *balance_of(struct checked_thread *times, bool is_latest)
{
    return is_latest ? &times->latest : &times->earlier;
}

/* Without the samples that the engine may still be holding back. */
static struct cpu_balance final_part(const struct report *report, const struct cpu_balance *balance)
{
    uint64_t pending = MIN((uint64_t)MAX(balance->shortfall, 0), report->terms->max_pending);
    return (struct cpu_balance){balance->counted, balance->shortfall - (int64_t)pending};
}

static void report_shortfall(const struct report *report, struct checked_thread *times,
                             bool is_latest, double part)
{
    struct cpu_balance *balance = balance_of(times, is_latest);
    int64_t amount = (int64_t)((double)MAX(final_part(report, balance).shortfall, 0) * part);
    emit_unsampled(report, times, (uint64_t)amount,
                   is_latest ? report->check->reported_until : times->earlier_since);
    *balance = (struct cpu_balance){0, balance->shortfall - amount};
    if (!is_latest)
        times->earlier_since = report->check->reading_time;
}

/* Each thread's shortfall may be within chance when their sum is not. The sum is then shared among
 * those that have one. `is_proven` says that it needs no test. */
static void report_shortfalls(const struct report *report, bool is_latest, bool is_proven)
{
    struct cpu_balance sum = {0};
    double positive = 0;
    map_each (entry, &report->check->threads) {
        struct cpu_balance *balance = balance_of(entry->pointer, is_latest);
        if (exceeds_chance(report, final_part(report, balance)))
            report_shortfall(report, entry->pointer, is_latest, 1);
        struct cpu_balance rest = final_part(report, balance);
        balance_add(&sum, rest);
        positive += (double)MAX(rest.shortfall, 0);
    }
    if (is_proven ? sum.shortfall <= 0 : !exceeds_chance(report, sum))
        return;
    map_each (entry, &report->check->threads)
        report_shortfall(report, entry->pointer, is_latest, (double)sum.shortfall / positive);
}

/* Returns the share of the CPUs' busy time that has lately been stolen. Only so much of an excess
 * of samples is put down to it. */
static double update_discount(struct cpu_check *check, const struct cpu_check_terms *terms,
                              struct cpu_balance latest)
{
    const struct steal_throttle *steal = terms->steal;
    double sampled = ((double)latest.counted - (double)latest.shortfall) / (1 - check->discount);
    check->recently_counted = check->recently_counted * DECAY + (double)latest.counted;
    check->recently_sampled = check->recently_sampled * DECAY + sampled;
    check->recently_stolen = check->recently_stolen * DECAY +
                             (double)(steal->stolen - MIN(steal->stolen, check->stolen));
    check->recently_wanted = check->recently_wanted * DECAY +
                             (double)(steal->wanted - MIN(steal->wanted, check->wanted));
    check->stolen = steal->stolen;
    check->wanted = steal->wanted;
    double stolen_share =
        check->recently_stolen / MAX(check->recently_wanted + 1, check->recently_stolen + 1);
    double excess = check->recently_sampled - check->recently_counted;
    bool is_real = excess > cpu_time_max_error((uint64_t)check->recently_sampled, terms->period);
    check->discount = is_real ? MIN(excess / check->recently_sampled, stolen_share) : 0;
    return stolen_share;
}

/* One file's shortfall must not be reported in the next. */
static void start_over(struct cpu_check *check)
{
    check->total = (struct cpu_balance){0};
    map_each (entry, &check->threads) {
        struct checked_thread *times = entry->pointer;
        times->earlier = (struct cpu_balance){0};
        times->earlier_since = check->reading_time;
    }
}

void cpu_check_report(struct cpu_check *check, const struct cpu_check_terms *terms,
                      struct event_sink *sink)
{
    struct report report = {check, terms, sink, 0};
    map_each (entry, &check->threads) {
        struct checked_thread *times = entry->pointer;
        /* An engine may hand over what it has held back only when it stops. */
        times->sampled += terms->has_stopped ? times->sampled_later : 0;
    }
    remove_unlisted(check);
    match_reaped(check);
    struct cpu_balance latest = {0};
    map_each (entry, &check->threads) {
        struct checked_thread *times = entry->pointer;
        if (times->counted || times->sampled || times->run_delay)
            emit(&report, times,
                 (struct event){EVENT_CPU_CLOCK, .cpu_clock = {.since = check->reported_until,
                                                               .counted = times->counted,
                                                               .explained = times->sampled,
                                                               .run_delay = times->run_delay}});
        times->latest =
            (struct cpu_balance){times->counted, (int64_t)(times->counted - times->sampled)};
        times->counted = times->sampled = times->run_delay = 0;
        balance_add(&latest, times->latest);
    }
    balance_add(&check->total, latest);
    check->counted += latest.counted;
    report.stolen_share = update_discount(check, terms, latest);

    /* The stretch is first tested alone, so that a sudden loss keeps its place in time. */
    report_shortfalls(&report, true, false);
    map_each (entry, &check->threads) {
        struct checked_thread *times = entry->pointer;
        balance_add(&times->earlier, times->latest);
    }
    report.stolen_share = (double)terms->steal->stolen / ((double)terms->steal->wanted + 1);
    report_shortfalls(&report, false, terms->ends_file && exceeds_chance(&report, check->total));
    check->reported_until = check->reading_time;
    check->has_reading = false;
    if (terms->ends_file)
        start_over(check);
}

void cpu_check_deinit(struct cpu_check *check)
{
    map_each (entry, &check->threads)
        free(entry->pointer);
    map_deinit(&check->threads);
}
