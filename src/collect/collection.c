#include "collect/collection.h"

#include <inttypes.h>
#include <string.h>

#include "os/os.h"

struct run_header collection_header(const struct collection *self, uint64_t time)
{
    struct collect_rotation *rotation = self->options->rotation;
    return (struct run_header){
        .wall_time = os_wall_time() - (time ? os_monotonic_time() - time : 0),
        .period = self->status.period,
        .interval = rotation ? rotation->interval : 0,
        .host = self->host_name,
        .system = self->system,
        .producer = "stackout " STACKOUT_VERSION,
        .target = self->target->description,
        .engine = self->status.engine,
        .analysis = analysis_names[self->options->analysis],
    };
}

void collection_measure_steal_throttle(struct collection *self)
{
    struct steal_throttle now = steal_throttle_meter_read(self->meter, &self->member_pids);
    self->steal_throttle = steal_throttle_gate_pass(&self->gate, now, self->status.is_paused);
}

uint64_t collection_period(const struct collection *self)
{
    uint64_t period =
        MAX(MAX(self->governor.period, self->status.period), self->source->slowed_period);
    return (uint64_t)((double)period * MAX(self->thinning_factor, 1.0));
}

uint64_t collection_sampled_until(const struct collection *self, uint64_t now)
{
    const struct event_source *source = self->source;
    return source->keeps_deadline && source->deadline ? MIN(now, source->deadline) : now;
}

static struct engine_losses losses_of_file(const struct collection *self)
{
    const struct engine_losses *all = &self->losses, *earlier = &self->earlier_losses;
    return (struct engine_losses){
        all->samples - earlier->samples,
        all->history - earlier->history,
        {all->gaps.count - earlier->gaps.count, all->gaps.thread_time - earlier->gaps.thread_time},
    };
}

struct run_progress collection_progress(const struct collection *self, uint64_t time)
{
    struct engine_losses losses = losses_of_file(self);
    return (struct run_progress){recording_output_time(&self->output, time),
                                 losses.samples + self->rotation.lost_samples,
                                 self->steal_throttle,
                                 self->rotation.lost_time,
                                 rate_meter_read(&self->rate_meter, self->status.period),
                                 losses.gaps,
                                 losses.history,
                                 {self->options->limits.max_frames, self->options->limits.max_stack,
                                  self->sampler.cut_copy}};
}

static const char *remedy_for_losses(const struct collection *self)
{
    /* ETW copies no stacks, and buffers the events of every process. */
    bool is_etw = strcmp(self->status.engine, "etw") == 0;
    if (self->options->analysis != ANALYSIS_WAITS)
        return self->options->rotation || is_etw ? "; lower -F" : "; lower -F or --max-stack";
    return is_etw
               ? ", so some threads' times fall short; record without -a waits, or with --engine "
                 "suspend"
               : ", so some threads' times fall short; lower --max-stack, or record fewer "
                 "processes";
}

void collection_warn_of_losses(struct collection *self)
{
    uint64_t lost = losses_of_file(self).samples;
    if (lost)
        log_warning(&self->output.log, "%" PRIu64 " samples were lost to a full buffer%s", lost,
                    remedy_for_losses(self));
}
