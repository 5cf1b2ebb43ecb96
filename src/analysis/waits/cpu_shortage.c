#include "analysis/waits/cpu_shortage.h"

#include <string.h>

#include "analysis/waits/wait_rules.h"
#include "os/os.h"

/* No shortage has less waiting than this, and than this share of the recording's length. */
#define MIN_READY (100.0 * MILLISECOND)
#define MIN_READY_SHARE 0.1
/* Any machine runs other work now and then, so a service with all its CPUs must lose more. */
#define MIN_UNCONFINED_SHARE 0.25
#define MIN_THROTTLED_SHARE 0.05 /* of the recording's length */
#define FULL_QUOTA_SHARE 0.9 /* used, which shows throttling where the system does not count it */
#define MIN_STOLEN_SHARE 0.2 /* of the CPUs' busy time */
#define MAX_STOLEN_SHARE 0.99

/* These are ratios of the time that the service waited to the time that it ran. */
#define MIN_LOSS_TO_NEIGHBOURS 0.4
#define MIN_LOSS_BESIDE_IDLE_CPUS 0.75
#define MIN_LOSS_TO_OWN_THREADS 1.5

/* Mean waits. Threads that hand work to each other, as a client and a server do, wait for less than
 * a time slice, and a queue on CPUs that are mostly idle is soon gone. */
#define LONG_WAIT (1.0 * MILLISECOND)
#define LONG_WAIT_ON_IDLE_CPUS (20.0 * MILLISECOND)

/* Where each wait is timed, they are long too if this share of their time is in whole time slices.
 */
#define TIME_SLICE (2 * MILLISECOND)
#define MIN_SLICED_SHARE 0.4

#define MIN_IDLE_CPUS 0.5       /* outside the affinity, for that to be worth widening */
#define MIN_SATURATED_SHARE 0.5 /* of the time */
#define MIN_NAMED_SHARE 0.15    /* of the neighbours' time, or for them all of the CPUs' */

/* Nanoseconds. */
struct facts {
    double length;
    /* Of the service: */
    double used;
    double ready;
    double mean_wait; /* infinite if not known */
    bool has_long_waits;
    double working_share; /* of `ready`, that is not of a runtime's own threads */
    double throttled;
    double stolen_waits; /* the part of `ready` that is known to be stolen time */
    double stolen_share; /* of the machine's busy time; 0 if not known */
    double target_share; /* of the recording's CPU time */
    /* Of its CPUs, and zeroed in a recording without records of load: */
    double all[LOAD_AMOUNT_COUNT];
    double saturated[LOAD_AMOUNT_COUNT];
};

struct service {
    const struct profile *profile;
    const struct filter *filter;
    const struct waits *waits;
    struct map pids;
};

static bool has_thread(const struct service *service, uint32_t thread)
{
    return map_get(&service->pids, service->profile->recording->threads.items[thread].pid, 0);
}

static double sum_of(const struct service *service, enum metric_id id)
{
    double sum = 0;
    array_each (group, &service->profile->table->metrics[id].groups)
        sum += has_thread(service, group->thread) ? (double)group->cost.weight : 0;
    return sum;
}

static double time_of_target(const struct profile *profile)
{
    double sum = 0;
    array_each (group, &profile->table->metrics[METRIC_CPU].groups)
        sum += (double)group->cost.weight;
    return sum;
}

/* Some engines take the delay after a wakeup for a part of the wait before it. So the scheduler's
 * count replaces the waits' time where it is clearly more. */
static double best_ready(double of_waits, double run_delay)
{
    return run_delay > 1.1 * of_waits ? run_delay : of_waits;
}

static bool waits_for_cpu(const struct service *service, const struct wait_item *item)
{
    return !item->is_request && wait_is_for_cpu(item->kind) &&
           has_thread(service, item->key->thread);
}

static double time_in_slices(const struct service *service)
{
    const struct waits *waits = service->waits;
    double time = 0;
    for (size_t index = 0; waits && index < waits->timeline.count; index++) {
        const struct sample_row *span = &waits->timeline.spans[index];
        if (!span->is_polled && span->duration >= TIME_SLICE &&
            waits_for_cpu(service, &waits->items[span->group]))
            time += (double)MIN(span->value,
                                filter_overlap(service->filter, span->time, span->duration));
    }
    return time;
}

static void add_waits(struct facts *facts, const struct service *service)
{
    double ready = 0, counted = 0, count = 0, throttled = 0;
    for (size_t index = 0; service->waits && index < service->waits->item_count; index++) {
        const struct wait_item *item = &service->waits->items[index];
        if (!waits_for_cpu(service, item))
            continue;
        double time = (double)item->sum.weight;
        ready += time;
        counted += item->sum.count > 0 ? time : 0;
        count += item->sum.count;
        throttled += item->kind == WAIT_THROTTLED ? time : 0;
        facts->stolen_waits += item->kind == WAIT_STOLEN ? time : 0;
    }
    facts->ready = best_ready(ready, sum_of(service, METRIC_RUN_DELAY));
    facts->throttled = MAX(facts->throttled, throttled);
    if (facts->all[LOAD_RUN_DELAY] > 0 && facts->all[LOAD_TIMESLICES] > 0 &&
        facts->target_share > 0.5)
        facts->mean_wait = facts->all[LOAD_RUN_DELAY] / facts->all[LOAD_TIMESLICES];
    else
        facts->mean_wait = count > 0 ? counted / count : __builtin_inf();
    facts->has_long_waits =
        facts->mean_wait >= LONG_WAIT || time_in_slices(service) >= MIN_SLICED_SHARE * facts->ready;
}

/* A JIT's compilers queue for a CPU while they warm up, and no request waits for them. */
static double working_share_of(const struct service *service)
{
    const struct recording *recording = service->profile->recording;
    AUTO_FREE uint64_t *ready =
        metric_by_thread(&service->profile->table->metrics[METRIC_RUN_DELAY], recording);
    for (size_t index = 0; service->waits && index < service->waits->item_count; index++) {
        const struct wait_item *item = &service->waits->items[index];
        ready[item->key->thread] += waits_for_cpu(service, item) ? item->sum.weight : 0;
    }
    double all = 0, internal = 0;
    for (uint32_t thread = 1; thread < recording->threads.count; thread++) {
        if (!ready[thread] || !has_thread(service, thread))
            continue;
        all += (double)ready[thread];
        if (wait_rule_is_internal_thread(recording->threads.items[thread].name))
            internal += (double)ready[thread];
    }
    return 1 - internal / MAX(all, 1);
}

/* A recording without records of load has only totals, which cannot be divided by time. */
static void add_totals(struct facts *facts, const struct service *service)
{
    const struct steal_throttle *taken = &service->profile->recording->progress.steal_throttle;
    if (taken->has_quota && taken->quota_note && strstr(taken->quota_note, " CPU"))
        facts->all[LOAD_QUOTA] = strtod(taken->quota_note, NULL) * facts->length;
    if (!service->filter->times.count)
        facts->all[LOAD_THROTTLED] = (double)taken->throttled;
}

/* The totals are exact, and are what the summary gives. */
static double stolen_share_of(const struct service *service)
{
    const struct steal_throttle *taken = &service->profile->recording->progress.steal_throttle;
    const uint64_t *load = service->profile->table->load.amounts;
    uint64_t stolen = service->filter->times.count ? load[LOAD_STOLEN] : taken->stolen;
    uint64_t wanted = service->filter->times.count ? load[LOAD_BUSY] : taken->wanted;
    return taken->knows_stolen && wanted ? MIN((double)stolen / (double)wanted, MAX_STOLEN_SHARE)
                                         : 0;
}

static struct facts facts_of(const struct service *service)
{
    const struct profile *profile = service->profile;
    const struct load_totals *load = &profile->table->load;
    uint64_t duration = filter_overlap(service->filter, 0, profile->recording->progress.duration);
    struct facts facts = {.length = (double)MAX(MAX(duration, load->length), 1)};
    for (size_t index = 0; index < LOAD_AMOUNT_COUNT; index++) {
        facts.all[index] = (double)load->amounts[index];
        facts.saturated[index] = (double)load->saturated[index];
    }
    if (!load->length)
        add_totals(&facts, service);
    double sampled = sum_of(service, METRIC_CPU), target = time_of_target(profile);
    facts.used = sampled > 0 ? sampled : sum_of(service, METRIC_RUNNING);
    facts.target_share = target > 0 ? sampled / target : 1;
    facts.throttled = facts.all[LOAD_THROTTLED];
    facts.stolen_share = stolen_share_of(service);
    facts.working_share = working_share_of(service);
    add_waits(&facts, service);
    /* A cgroup's count includes its other processes, so it stands in only for a service that used
     * much of the quota, and whose waits were not measured. */
    if (facts.ready == 0 && facts.used >= facts.all[LOAD_QUOTA] / 2)
        facts.ready = facts.throttled;
    if (facts.throttled == 0 && facts.all[LOAD_QUOTA] > 0 &&
        recording_is_from_windows(profile->recording) &&
        facts.used >= FULL_QUOTA_SHARE * facts.all[LOAD_QUOTA])
        facts.throttled = facts.ready;
    facts.throttled = MIN(facts.throttled, facts.ready);
    return facts;
}

/* The scheduler does not count stolen time as a delay. */
static double lost_to_steal(const struct facts *facts)
{
    if (facts->stolen_waits >= MIN_STOLEN_SHARE * (facts->used + facts->stolen_waits))
        return facts->stolen_waits;
    if (facts->stolen_share < MIN_STOLEN_SHARE)
        return 0;
    return facts->used * facts->stolen_share / (1 - facts->stolen_share);
}

static double time_of_neighbours(const struct facts *facts)
{
    const double *load = facts->saturated;
    return MAX(load[LOAD_BUSY] - load[LOAD_TARGET] * facts->target_share - load[LOAD_PROFILER] -
                   load[LOAD_STOLEN],
               0);
}

static bool is_confined(const struct facts *facts)
{
    return facts->all[LOAD_CAPACITY] < 0.9 * facts->all[LOAD_MACHINE_CAPACITY];
}

/* How much longer the service would have run without them. They cost it nothing while one of its
 * CPUs was idle. */
static double lost_to_neighbours(const struct facts *facts)
{
    double others = time_of_neighbours(facts);
    if (others == 0 || !(facts->has_long_waits || is_confined(facts)))
        return 0;
    double waiting = (facts->ready - facts->throttled) * facts->working_share * others /
                     (others + facts->saturated[LOAD_PROFILER] + facts->saturated[LOAD_STOLEN]);
    double lost = MIN(waiting, others);
    if (facts->throttled > 0 && facts->all[LOAD_QUOTA] > 0)
        lost = MIN(lost, facts->all[LOAD_QUOTA] - facts->used);
    if (!is_confined(facts) && lost < MIN_UNCONFINED_SHARE * facts->length)
        return 0;
    return lost >= MIN_LOSS_TO_NEIGHBOURS * facts->used ? lost : 0;
}

static bool is_significant(const struct facts *facts, double ready)
{
    return ready >= MIN_READY && ready >= MIN_READY_SHARE * facts->length;
}

static enum shortage_cause outer_cause(const struct facts *facts)
{
    bool is_throttled = facts->throttled >= MIN_THROTTLED_SHARE * facts->length &&
                        is_significant(facts, facts->ready);
    double quota = is_throttled ? facts->throttled : 0;
    double steal = is_significant(facts, lost_to_steal(facts)) ? lost_to_steal(facts) : 0;
    double neighbours =
        is_significant(facts, lost_to_neighbours(facts)) ? lost_to_neighbours(facts) : 0;
    double most = MAX(quota, MAX(steal, neighbours));
    return most <= 0       ? SHORTAGE_NONE
           : most == quota ? SHORTAGE_QUOTA
           : most == steal ? SHORTAGE_STEAL
                           : SHORTAGE_NEIGHBOURS;
}

static enum shortage_cause other_cause(const struct facts *facts)
{
    const double *all = facts->all;
    double loss = facts->ready * facts->working_share / MAX(facts->used, 1);
    if (!is_significant(facts, facts->ready) || loss < MIN_LOSS_BESIDE_IDLE_CPUS ||
        !facts->has_long_waits)
        return SHORTAGE_NONE;
    /* Every machine has one CPU, so a service that got less than that was held back. */
    bool is_held_back = loss >= MIN_LOSS_TO_OWN_THREADS || facts->used < 0.75 * facts->length;
    if (all[LOAD_CAPACITY] == 0)
        return is_held_back ? SHORTAGE_UNKNOWN : SHORTAGE_NONE;
    if (facts->saturated[LOAD_CAPACITY] < MIN_SATURATED_SHARE * all[LOAD_CAPACITY])
        return is_held_back && facts->mean_wait >= LONG_WAIT_ON_IDLE_CPUS ? SHORTAGE_UNKNOWN
                                                                          : SHORTAGE_NONE;
    /* What waits behind other processes is not the service's own queue. */
    double own = facts->saturated[LOAD_TARGET] * facts->target_share;
    double others = MAX(facts->saturated[LOAD_BUSY] - own, 0);
    if (own < others)
        return SHORTAGE_NONE;
    loss = (facts->used + facts->ready) * facts->working_share / MAX(facts->used + others, 1) - 1;
    double idle_elsewhere =
        all[LOAD_MACHINE_CAPACITY] - all[LOAD_MACHINE_BUSY] - (all[LOAD_CAPACITY] - all[LOAD_BUSY]);
    if (is_confined(facts) &&
        loss >= (idle_elsewhere >= MIN_IDLE_CPUS * facts->length ? MIN_LOSS_BESIDE_IDLE_CPUS
                                                                 : MIN_LOSS_TO_OWN_THREADS))
        return SHORTAGE_AFFINITY;
    return loss >= MIN_LOSS_TO_OWN_THREADS ? SHORTAGE_OWN_THREADS : SHORTAGE_NONE;
}

/* Under a filter, the recording's other processes are neighbours too. */
static void offer_recorded(const struct service *service, struct cpu_load *busiest)
{
    const struct recording *recording = service->profile->recording;
    CLEANUP(map_deinit) struct map times = {0};
    CLEANUP(map_deinit) struct map threads = {0};
    array_each (group, &service->profile->table->metrics[METRIC_CPU].groups) {
        uint32_t pid = recording->threads.items[group->thread].pid;
        if (!group->cost.weight || has_thread(service, group->thread))
            continue;
        map_put(&times, pid, 0, map_get(&times, pid, 0) + group->cost.weight);
        map_put(&threads, pid, 0, MAX(map_get(&threads, pid, 0), group->thread));
    }
    for (uint32_t number = 1; number < recording->threads.count; number++) {
        const struct thread *thread = &recording->threads.items[number];
        if (map_get(&threads, thread->pid, 0) == number)
            cpu_load_offer(busiest, (struct neighbour){thread->process_name, thread->pid,
                                                       map_get(&times, thread->pid, 0)});
    }
}

static void name_neighbours(struct cpu_shortage *shortage, const struct service *service,
                            const struct facts *facts)
{
    struct cpu_load busiest = {0};
    array_each (neighbour, &service->profile->table->load.neighbours)
        cpu_load_offer(&busiest, *neighbour);
    /* Their samples do not say on which CPUs they ran. */
    if (!is_confined(facts))
        offer_recorded(service, &busiest);
    for (size_t index = 0; index < COUNT_OF(shortage->neighbours); index++) {
        if ((double)busiest.neighbours[index].time >= MIN_NAMED_SHARE * time_of_neighbours(facts))
            shortage->neighbours[index] = busiest.neighbours[index];
    }
}

static double ready_within_filter(const struct service *service)
{
    const struct selection *selection = &service->profile->selection;
    double of_waits = 0, run_delay = 0;
    for (enum wait_kind kind = 0; service->waits && kind < WAIT_KIND_COUNT; kind++)
        of_waits += wait_is_for_cpu(kind) ? (double)service->waits->by_kind[kind] : 0;
    array_each (group, &service->profile->table->metrics[METRIC_RUN_DELAY].groups)
        run_delay += selection_keeps(selection, group->thread, 0) ? (double)group->cost.weight : 0;
    return best_ready(of_waits, run_delay);
}

static double cost_of(const struct service *service, const struct facts *facts,
                      enum shortage_cause cause)
{
    double ready = ready_within_filter(service);
    double share = (double)service->profile->total.weight / MAX(facts->used, 1);
    if (cause == SHORTAGE_STEAL)
        return ready + MAX(lost_to_steal(facts) - facts->stolen_waits, 0) * share;
    bool is_whole = service->profile->selection.stacks[0] && share >= 1;
    return ready == 0 && is_whole ? facts->ready : ready;
}

struct cpu_shortage cpu_shortage_of(const struct profile *profile, const struct filter *filter,
                                    const struct waits *waits)
{
    struct service service = {profile, filter, .waits = waits};
    for (size_t thread = 1; thread < profile->recording->threads.count; thread++) {
        if (profile->selection.threads[thread])
            map_put(&service.pids, profile->recording->threads.items[thread].pid, 0, true);
    }
    struct facts facts = facts_of(&service);
    enum shortage_cause cause = outer_cause(&facts) ?: other_cause(&facts);
    double cost = cost_of(&service, &facts, cause);
    double measured = (double)profile->table->load.length ?: facts.length;
    struct cpu_shortage shortage = {
        .cause = is_significant(&facts, cost) ? cause : SHORTAGE_NONE,
        .ready = (uint64_t)MIN(cost, 0x1p62),
        .is_estimate = (!waits && recording_is_from_windows(profile->recording)) ||
                       (cause == SHORTAGE_STEAL && lost_to_steal(&facts) > facts.stolen_waits),
        .runnable = (facts.used + facts.ready) / facts.length,
        .cpus = facts.all[LOAD_CAPACITY] / measured,
        .machine_cpus = facts.all[LOAD_MACHINE_CAPACITY] / measured,
        .quota = facts.all[LOAD_QUOTA] / measured,
    };
    if (cause == SHORTAGE_STEAL && facts.stolen_share >= MIN_STOLEN_SHARE)
        shortage.taken_share = facts.stolen_share;
    double others = time_of_neighbours(&facts) / MAX(facts.all[LOAD_CAPACITY], 1);
    if (cause == SHORTAGE_NEIGHBOURS || (cause == SHORTAGE_AFFINITY && others >= MIN_NAMED_SHARE)) {
        shortage.taken_share = MIN(others, 1);
        name_neighbours(&shortage, &service, &facts);
    }
    map_deinit(&service.pids);
    return shortage;
}
