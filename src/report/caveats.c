#include "report/caveats.h"

#include <string.h>

#include "analysis/quality.h"
#include "model/counter.h"
#include "model/cpu_time.h"
#include "os/os.h"
#include "report/number.h"

enum {
    /* More than this part of the time, stolen, throttled or unexplained, distorts a profile. */
    DISTORTING_FRACTION = 20,
    /* Cut or guessed stacks matter from this part of the time on. */
    NOTABLE_FRACTION = 100,
    MAX_LOGGED = 10,
};

/* /proc/stat counts stolen time in USER_HZ ticks, which are hundredths of a second, so less than
 * this proves nothing. */
#define MIN_STOLEN (SECOND / 10)

struct check {
    const struct query *query;
    const struct recording *recording;
    struct quality quality;
    struct caveat current; /* without a text */
    caveat_list found;
};

PRINTF_LIKE(2, 3) static void add(struct check *check, const char *format, ...)
{
    struct caveat caveat = check->current;
    va_list arguments;
    va_start(arguments, format);
    caveat.text = heap_format_list(format, arguments);
    va_end(arguments);
    array_push(&check->found, caveat);
}

static void check_stolen(struct check *check)
{
    const struct steal_throttle *taken = &check->recording->progress.steal_throttle;
    if (taken->knows_stolen && taken->stolen >= MIN_STOLEN &&
        taken->stolen > taken->wanted / DISTORTING_FRACTION)
        add(check,
            "%s of the CPU time was stolen by the hypervisor, which distorts this profile: the "
            "host is overloaded, or limits this machine",
            number_share(taken->stolen, taken->wanted).text);
}

static void check_throttled(struct check *check)
{
    const struct run_progress *progress = &check->recording->progress;
    if (progress->steal_throttle.has_quota &&
        progress->steal_throttle.throttled > progress->duration / DISTORTING_FRACTION)
        add(check,
            "a CPU quota throttled the target for %s, which distorts this profile: its threads "
            "stood still wherever the quota ran out",
            number_seconds(progress->steal_throttle.throttled).text);
}

static const char *cause_of_unsampled(const struct recording *recording)
{
    if (recording->progress.lost_samples)
        return ", since samples were lost";
    if (strcmp(recording->header.engine, "perf") == 0)
        return "; the perf engine misses short-lived threads and what a wakeup costs, and the bpf "
               "engine does not";
    return "";
}

static void check_unsampled(struct check *check)
{
    const struct profile *profile = &check->query->profile;
    uint64_t unsampled = quality_modes(profile).unsampled;
    if (unsampled > profile->total.weight / DISTORTING_FRACTION)
        add(check,
            "%s of the CPU time is [unsampled]: the system counted it and no sample saw it%s",
            number_share(unsampled, profile->total.weight).text,
            cause_of_unsampled(check->recording));
}

/* No row can hold a negative time. */
static void check_excess(struct check *check)
{
    struct cpu_clock clock = cpu_clock_total(&check->query->profile.clocks);
    uint64_t excess = clock.explained - MIN(clock.explained, clock.counted);
    uint64_t step = MAX(recording_max_period(check->recording),
                        recording_is_from_windows(check->recording) ? WINDOWS_CLOCK_TICK : 0);
    if (excess > clock.counted / DISTORTING_FRACTION &&
        (double)excess > cpu_time_max_error(clock.explained, step))
        add(check, "the samples show %s more CPU time than the system counted, so each is too high",
            number_seconds(excess).text);
}

static void check_damage(struct check *check)
{
    if (check->recording->damage)
        add(check, "the recording is incomplete: %s", check->recording->damage);
}

static void check_lost_time(struct check *check)
{
    if (check->recording->progress.lost_time)
        add(check, "the agent could not write %s of it to its folder",
            number_seconds(check->recording->progress.lost_time).text);
}

static void check_lost_samples(struct check *check)
{
    uint64_t lost = check->recording->progress.lost_samples;
    if (lost)
        add(check, "%s of the samples (%s) were lost, and not evenly from all functions",
            number_share(lost, lost + sample_table_kept_samples(&check->query->table)).text,
            number_count(lost).text);
}

static void check_lost_history(struct check *check)
{
    if (check->recording->progress.lost_history)
        add(check,
            "%s records of mappings and forks were lost, and with them the user frames of "
            "that time",
            number_count(check->recording->progress.lost_history).text);
}

static void check_switch_gaps(struct check *check)
{
    struct switch_gaps gaps = check->recording->progress.gaps;
    if (gaps.count)
        add(check, "context switches were lost, so %s of the threads' time is unknown",
            number_seconds(gaps.thread_time).text);
}

static void check_missed_events(struct check *check)
{
    const struct metric *metrics = check->query->table.metrics;
    uint64_t missed = metrics[METRIC_MISSED_EVENTS].total.weight;
    if (missed)
        add(check, "%s switches or wakeups were missed, so %s of waits are reconstructed",
            number_count(missed).text,
            number_seconds(metrics[METRIC_RECONSTRUCTED].total.weight).text);
}

static void check_rate(struct check *check)
{
    uint64_t nominal = number_rate(check->recording->header.period);
    uint64_t mean = number_rate(recording_mean_period(check->recording));
    if (mean < nominal)
        add(check, "the rate fell from %s Hz to %s Hz on average, and %s Hz at its lowest",
            number_count(nominal).text, number_count(mean).text,
            number_count(number_rate(recording_max_period(check->recording))).text);
}

static void add_if_notable(struct check *check, uint64_t weight, const char *stacks)
{
    uint64_t all = check->quality.stacks.weight;
    if (weight && weight >= all / NOTABLE_FRACTION)
        add(check, "%s of the profile is in stacks that %s", number_share(weight, all).text,
            stacks);
}

static void check_cut_stacks(struct check *check)
{
    const struct quality *quality = &check->quality;
    add_if_notable(check, quality->stacks.weight - quality->stacks_by_end[STACK_WHOLE].weight,
                   "were cut, so their outer callers lack it");
}

static void check_guessed_frames(struct check *check)
{
    add_if_notable(check, check->quality.guessed_stacks.weight,
                   "hold guessed frames, so a caller may be missing");
}

static void check_scaled_event(struct check *check)
{
    const struct metric *event = check->query->profile.metric;
    if (metric_is_event(event) && event->flags & COUNTER_SCALED)
        add(check, "%s shared its counter with other events, so its counts are scaled estimates",
            event->name);
}

/* The engines log what only they know, such as lost events. Errors come first. */
static void check_log(struct check *check)
{
    CLEANUP(intern_deinit) struct intern_table seen = {0};
    for (enum log_level level = LOG_LEVEL_ERROR; level > LOG_LEVEL_INFO; level--) {
        array_each (entry, &check->recording->log) {
            size_t known = seen.entries.count;
            if (entry->level == level && intern_string(&seen, entry->message) > known &&
                known < MAX_LOGGED)
                add(check, "%s", entry->message);
        }
    }
    if (seen.entries.count > MAX_LOGGED)
        add(check, "its log has %s more warnings, which report --view log shows",
            number_count(seen.entries.count - MAX_LOGGED).text);
}

static const struct {
    const char *kind;
    void (*check)(struct check *check);
    bool has_own_line;
} checks[] = {
    {"stolen", check_stolen, false},
    {"throttled", check_throttled, false},
    {"unsampled", check_unsampled, false},
    {"excess", check_excess, false},
    {"damage", check_damage, true},
    {"lost_time", check_lost_time, true},
    {"lost_samples", check_lost_samples, true},
    {"lost_mapping_records", check_lost_history, true},
    {"switch_gaps", check_switch_gaps, true},
    {"missed_events", check_missed_events, true},
    {"lowered_rate", check_rate, true},
    {"cut_stacks", check_cut_stacks, true},
    {"guessed_frames", check_guessed_frames, true},
    {"scaled_event", check_scaled_event, true},
    {"log", check_log, true},
};

caveat_list caveats_of(const struct query *query)
{
    struct check check = {.query = query, .recording = &query->table.recording};
    quality_init(&check.quality, &query->profile, &query->profile.selection.groups);
    for (size_t index = 0; index < COUNT_OF(checks); index++) {
        check.current = (struct caveat){checks[index].kind, checks[index].has_own_line, NULL};
        checks[index].check(&check);
    }
    quality_deinit(&check.quality);
    return check.found;
}

void caveats_deinit(caveat_list *caveats)
{
    array_each (caveat, caveats)
        free(caveat->text);
    array_deinit(caveats);
}
