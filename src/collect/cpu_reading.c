/* Decides when a collection reads the system's CPU clocks, and passes the readings on. */
#include "collect/collection.h"
#include "os/os.h"

/* The first readings come soon, for a short recording and for the engine's choice of timers. */
#define FIRST_INTERVAL (50 * MILLISECOND)
#define INTERVAL SECOND
#define AGENT_INTERVAL (5 * SECOND)

enum {
    COST_RATIO = 200, /* readings take at most this part of the time */
    AGENT_COST_RATIO = 2000,
};

void collection_read_cpu_time(struct collection *self)
{
    uint64_t began = os_thread_cpu_time();
    AUTO_ARRAY id_list pids = {0};
    array_each (pid, &self->members)
        array_push(&pids, *pid);
    cpu_check_list_sampled(&self->cpu_check, &pids);
    /* A child that leaves a cgroup is no longer the target's. */
    self->cpu_meter.counts_children =
        self->target->request->with_children && !target_is_group(self->target);
    const struct cpu_usage *usage = cpu_usage_read(&self->cpu_meter, &pids);
    bool was_sampling = usage->elapsed && !self->status.is_paused;
    cpu_check_add_reading(&self->cpu_check, usage, was_sampling);

    bool is_agent = self->options->rotation;
    uint64_t interval = was_sampling ? LESSER(2 * usage->elapsed, INTERVAL) : FIRST_INTERVAL;
    uint64_t cost = (os_thread_cpu_time() - began) * (is_agent ? AGENT_COST_RATIO : COST_RATIO);
    if (is_agent && was_sampling)
        interval = LESSER(AGENT_INTERVAL, self->options->rotation->interval / 4);
    self->next_cpu_reading = usage->time + GREATER(interval, was_sampling ? cost : 0);
}

void collection_report_cpu_time(struct collection *self, bool is_last)
{
    uint64_t period = GREATER(collection_period(self), cpu_clocks_resolution());
    /* An agent's last file must not get what all the earlier ones lacked. */
    bool is_settled = is_last && !self->options->rotation;
    const struct machine_share *share = &self->gate.last;
    struct cpu_check_terms terms = {
        period, share, is_settled ? 0 : self->source->max_periods_owed * period,
        share->stolen && cpu_clocks_may_include_stolen(self->cpu_meter.clocks), is_last};
    cpu_check_report(&self->cpu_check, &terms,
                     self->options->rotation ? &self->rotation.sink : &self->sampler.sink);
}

void collection_poll_cpu_time(struct collection *self, uint64_t delivered_until)
{
    struct cpu_check *check = &self->cpu_check;
    if (check->has_reading && delivered_until >= check->reading_time + self->source->delivery_delay)
        collection_report_cpu_time(self, false);
    if (check->has_reading || self->status.is_paused ||
        os_monotonic_time() < self->next_cpu_reading)
        return;
    collection_read_cpu_time(self);
    if (self->source->adapt_to_usage)
        self->source->adapt_to_usage(self->source, &self->cpu_meter.last);
}
