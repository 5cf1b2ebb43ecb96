#include "collect/cpu_reading.h"

#include "os/os.h"

/* The first readings come soon, for a short recording and for the engine's choice of timers. */
#define FIRST_INTERVAL (50 * MILLISECOND)
#define INTERVAL SECOND
#define AGENT_INTERVAL (5 * SECOND)
#define LATEST_READING (100 * MILLISECOND) /* after the end of the samples that it is to check */
#define LEAD_OF_LAST_READING (30 * MILLISECOND) /* before the end of an agent's file */

enum {
    COST_RATIO = 200, /* readings take at most this part of the time */
    AGENT_COST_RATIO = 2000,
};

void cpu_reading_take(struct collection *self)
{
    uint64_t began = os_thread_cpu_time();
    AUTO_ARRAY id_list pids = {0};
    array_each (pid, &self->member_pids)
        array_push(&pids, *pid);
    cpu_check_list_sampled(&self->cpu_check, &pids);
    const struct cpu_usage *usage = cpu_usage_read(&self->cpu_meter, &pids);
    bool was_sampling = usage->elapsed && !self->status.is_paused &&
                        usage->time <= collection_sampled_until(self, usage->time) + LATEST_READING;
    cpu_check_add_reading(&self->cpu_check, usage, was_sampling);
    if (self->states)
        states_note_usage(self->states, usage);
    uint64_t cost = os_thread_cpu_time() - began;
    collection_measure_steal_throttle(self);
    load_meter_read(&self->load_meter, &self->cpu_meter, &self->gate.last, was_sampling);

    bool is_agent = self->options->rotation;
    uint64_t interval = was_sampling ? MIN(2 * usage->elapsed, INTERVAL) : FIRST_INTERVAL;
    if (is_agent && was_sampling)
        interval = AGENT_INTERVAL;
    /* A machine with many other processes must not delay the few first readings. */
    if (interval >= INTERVAL)
        cost = os_thread_cpu_time() - began;
    cost *= is_agent ? AGENT_COST_RATIO : COST_RATIO;
    self->next_cpu_reading = usage->time + MAX(interval, was_sampling ? cost : 0);
}

static void report(struct collection *self, bool ends_file, bool has_stopped)
{
    uint64_t period = MAX(collection_period(self), cpu_clocks_resolution());
    const struct steal_throttle *steal = &self->gate.last;
    /* Thinning is chance too, and may have ended before the last poll. */
    double noise = MAX(self->recent_noise, thinning_noise(self->thinning));
    self->recent_noise /= 2;
    struct cpu_check_terms terms = {
        MAX(period, (uint64_t)((double)MAX(self->governor.period, self->status.period) * noise)),
        steal,
        has_stopped ? 0 : self->source->max_pending_periods * period,
        steal->stolen && cpu_clocks_may_include_stolen(self->cpu_meter.clocks),
        ends_file,
        has_stopped,
    };
    cpu_check_report(&self->cpu_check, &terms, members_sink(self->members));
    load_meter_write(&self->load_meter, &self->output);
}

void cpu_reading_end_file(struct collection *self, uint64_t time)
{
    if (time == UINT64_MAX || (self->cpu_check.has_reading && self->cpu_check.reading_time <= time))
        report(self, true, time == UINT64_MAX);
}

uint64_t cpu_reading_due(const struct collection *self)
{
    if (self->status.is_paused)
        return UINT64_MAX;
    uint64_t next = self->cpu_check.has_reading ? UINT64_MAX : self->next_cpu_reading;
    if (!self->options->rotation)
        return next;
    /* An idle target's file stays open for a while after its end. */
    uint64_t last_of_file = self->rotation.due - LEAD_OF_LAST_READING;
    while (last_of_file <= self->cpu_check.reading_time)
        last_of_file += self->options->rotation->interval;
    return MIN(next, last_of_file);
}

bool cpu_reading_is_comparable(const struct collection *self, uint64_t delivered_until)
{
    const struct cpu_check *check = &self->cpu_check;
    return check->has_reading &&
           delivered_until >= check->reading_time + self->source->delivery_delay;
}

void cpu_reading_compare(struct collection *self)
{
    bool ends_file = self->options->rotation &&
                     self->cpu_check.reading_time + LEAD_OF_LAST_READING >= self->rotation.due;
    report(self, ends_file, false);
}

void cpu_reading_poll(struct collection *self)
{
    if (os_monotonic_time() < cpu_reading_due(self))
        return;
    cpu_reading_take(self);
    if (self->source->adapt_to_usage)
        self->source->adapt_to_usage(self->source, &self->cpu_meter.last);
}
