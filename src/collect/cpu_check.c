#include "collect/cpu_check.h"

#include "model/cpu_time.h"

#define MAX_UNMATCHED SECOND
#define FADING 0.9 /* of the recent sums, at each report */

enum {
    /* Unsampled time is spread over its stretch, in pieces of so many periods. */
    PERIODS_PER_PIECE = 8,
    MAX_PIECES = 256,
};

struct account {
    uint32_t pid;
    uint32_t tid;
    bool is_listed; /* by the last reading */
    /* From the last report to the last reading: */
    uint64_t counted;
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

static struct account *account_of(struct cpu_check *check, uint32_t pid, uint32_t tid)
{
    struct account *account = map_get_pointer(&check->accounts, pid, tid);
    if (!account) {
        account = heap_allocate(1, sizeof(*account));
        *account = (struct account){pid, tid, .earlier_since = check->reported_until};
        map_put_pointer(&check->accounts, pid, tid, account);
    }
    return account;
}

uint64_t cpu_check_add_sample(struct cpu_check *check, const struct event *sample, uint64_t weight)
{
    weight -= (uint64_t)((double)weight * check->discount);
    if (!sample->pid || sample->time < check->first_reading_time)
        return weight;
    struct account *account = account_of(check, sample->pid, sample->tid);
    *(sample->time <= check->reading_time ? &account->sampled : &account->sampled_later) += weight;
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
    map_each (entry, &check->accounts) {
        struct account *account = entry->pointer;
        account->is_listed = false;
        account->sampled += is_wanted ? account->sampled_later : 0;
        account->sampled_later = 0;
        account->earlier_since = is_wanted ? account->earlier_since : usage->time;
    }
    array_each (thread, &usage->threads) {
        struct account *account = account_of(check, thread->pid, thread->tid);
        account->is_listed = true;
        account->counted += is_wanted ? thread->cpu_time : 0;
        if (thread->is_baseline) {
            check->unmatched += account->sampled;
            account->sampled = 0;
        }
    }
}

void cpu_check_list_sampled(const struct cpu_check *check, id_list *pids)
{
    map_each (entry, &check->accounts) {
        const struct account *account = entry->pointer;
        if (account->sampled_later)
            array_push(pids, account->pid);
    }
}

static void balance_add(struct cpu_balance *sum, struct cpu_balance balance)
{
    sum->counted += balance.counted;
    sum->shortfall += balance.shortfall;
}

/* A thread that is gone is in its process's total. Whether a process that is gone is in any is not
 * known, so its samples wait for reaped time to match, and can never exceed that. */
static void bequeath(struct cpu_check *check, const struct account *account)
{
    struct account *heir = map_get_pointer(&check->accounts, account->pid, CPU_USAGE_EXITED);
    if (heir && heir->is_listed) {
        heir->counted += account->counted;
        heir->sampled += account->sampled;
        balance_add(&heir->earlier, account->earlier);
    } else {
        check->unmatched += account->sampled;
    }
}

static void close_unlisted(struct cpu_check *check)
{
    AUTO_ARRAY ARRAY(struct account *) closed = {0};
    map_each (entry, &check->accounts) {
        struct account *account = entry->pointer;
        if (account->is_listed)
            continue;
        bequeath(check, account);
        *account =
            (struct account){account->pid, account->tid, .sampled_later = account->sampled_later,
                             .earlier_since = check->reading_time};
        if (!account->sampled_later)
            array_push(&closed, account);
    }
    array_each (account, &closed) {
        map_remove(&check->accounts, (*account)->pid, (*account)->tid);
        free(*account);
    }
}

static void match_reaped(struct cpu_check *check)
{
    uint64_t matched = MIN(check->unmatched, check->reaped);
    if (matched)
        account_of(check, check->reaper, CPU_USAGE_EXITED)->sampled += matched;
    check->unmatched = MIN(check->unmatched - matched, MAX_UNMATCHED);
    check->reaped = 0;
}

static void emit(const struct report *report, const struct account *account, struct event event)
{
    event.time = report->check->reading_time;
    event.pid = account->pid;
    event.tid = account->tid;
    event.thread_name = account->tid == CPU_USAGE_EXITED ? "[exited]" : NULL;
    report->sink->on_event(report->sink, &event);
}

/* When within the stretch the time went unsampled is not known. */
static void emit_unsampled(const struct report *report, const struct account *account,
                           uint64_t amount, uint64_t since)
{
    uint64_t pieces = MIN(amount / (PERIODS_PER_PIECE * report->terms->period) + 1, MAX_PIECES);
    uint64_t step = (report->check->reading_time - since) / pieces;
    uint64_t time = since + map_mix(since + account->tid) % (step + 1);
    for (; pieces && amount; pieces--, time += step) {
        uint64_t weight = amount / pieces;
        emit(report, account,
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

static struct cpu_balance *balance_of(struct account *account, bool is_latest)
{
    return is_latest ? &account->latest : &account->earlier;
}

/* Without what the engine may still make up. */
static struct cpu_balance sure_part(const struct report *report, const struct cpu_balance *balance)
{
    uint64_t owed = MIN((uint64_t)MAX(balance->shortfall, 0), report->terms->max_owed);
    return (struct cpu_balance){balance->counted, balance->shortfall - (int64_t)owed};
}

static void report_shortfall(const struct report *report, struct account *account, bool is_latest,
                             double part)
{
    struct cpu_balance *balance = balance_of(account, is_latest);
    int64_t amount = (int64_t)((double)MAX(sure_part(report, balance).shortfall, 0) * part);
    emit_unsampled(report, account, (uint64_t)amount,
                   is_latest ? report->check->reported_until : account->earlier_since);
    *balance = (struct cpu_balance){0, balance->shortfall - amount};
    if (!is_latest)
        account->earlier_since = report->check->reading_time;
}

/* Each thread's shortfall may be within chance when their sum is not. The sum is then shared among
 * those that have one. `is_proven` says that it needs no test. */
static void report_shortfalls(const struct report *report, bool is_latest, bool is_proven)
{
    struct cpu_balance sum = {0};
    double positive = 0;
    map_each (entry, &report->check->accounts) {
        struct cpu_balance *balance = balance_of(entry->pointer, is_latest);
        if (exceeds_chance(report, sure_part(report, balance)))
            report_shortfall(report, entry->pointer, is_latest, 1);
        struct cpu_balance rest = sure_part(report, balance);
        balance_add(&sum, rest);
        positive += (double)MAX(rest.shortfall, 0);
    }
    if (is_proven ? sum.shortfall <= 0 : !exceeds_chance(report, sum))
        return;
    map_each (entry, &report->check->accounts)
        report_shortfall(report, entry->pointer, is_latest, (double)sum.shortfall / positive);
}

/* Returns the share of the CPUs' busy time that has lately been stolen. Only so much of an excess
 * of samples is put down to it. */
static double update_discount(struct cpu_check *check, const struct cpu_check_terms *terms,
                              struct cpu_balance latest)
{
    const struct steal_throttle *share = terms->share;
    double sampled = ((double)latest.counted - (double)latest.shortfall) / (1 - check->discount);
    check->recently_counted = check->recently_counted * FADING + (double)latest.counted;
    check->recently_sampled = check->recently_sampled * FADING + sampled;
    check->recently_stolen = check->recently_stolen * FADING +
                             (double)(share->stolen - MIN(share->stolen, check->stolen));
    check->recently_wanted = check->recently_wanted * FADING +
                             (double)(share->wanted - MIN(share->wanted, check->wanted));
    check->stolen = share->stolen;
    check->wanted = share->wanted;
    double stolen_share =
        check->recently_stolen / MAX(check->recently_wanted + 1, check->recently_stolen + 1);
    double excess = check->recently_sampled - check->recently_counted;
    bool is_real = excess > cpu_time_max_error((uint64_t)check->recently_sampled, terms->period);
    check->discount = is_real ? MIN(excess / check->recently_sampled, stolen_share) : 0;
    return stolen_share;
}

/* What one file lacks must not turn up in the next. */
static void start_over(struct cpu_check *check)
{
    check->total = (struct cpu_balance){0};
    map_each (entry, &check->accounts) {
        struct account *account = entry->pointer;
        account->earlier = (struct cpu_balance){0};
        account->earlier_since = check->reading_time;
    }
}

void cpu_check_report(struct cpu_check *check, const struct cpu_check_terms *terms,
                      struct event_sink *sink)
{
    struct report report = {check, terms, sink, 0};
    map_each (entry, &check->accounts) {
        struct account *account = entry->pointer;
        /* An engine may hand over what it has held back only when it stops. */
        account->sampled += terms->has_stopped ? account->sampled_later : 0;
    }
    close_unlisted(check);
    match_reaped(check);
    struct cpu_balance latest = {0};
    map_each (entry, &check->accounts) {
        struct account *account = entry->pointer;
        if (account->counted || account->sampled)
            emit(&report, account,
                 (struct event){EVENT_CPU_CLOCK, .cpu_clock = {.since = check->reported_until,
                                                               .counted = account->counted,
                                                               .explained = account->sampled}});
        account->latest =
            (struct cpu_balance){account->counted, (int64_t)(account->counted - account->sampled)};
        account->counted = account->sampled = 0;
        balance_add(&latest, account->latest);
    }
    balance_add(&check->total, latest);
    check->counted += latest.counted;
    report.stolen_share = update_discount(check, terms, latest);

    /* The stretch is first tested alone, so that a sudden loss keeps its place in time. */
    report_shortfalls(&report, true, false);
    map_each (entry, &check->accounts) {
        struct account *account = entry->pointer;
        balance_add(&account->earlier, account->latest);
    }
    report.stolen_share = (double)terms->share->stolen / ((double)terms->share->wanted + 1);
    report_shortfalls(&report, false, terms->ends_file && exceeds_chance(&report, check->total));
    check->reported_until = check->reading_time;
    check->has_reading = false;
    if (terms->ends_file)
        start_over(check);
}

void cpu_check_deinit(struct cpu_check *check)
{
    map_each (entry, &check->accounts)
        free(entry->pointer);
    map_deinit(&check->accounts);
}
