#include "capture/etw/etw_source.h"

#include <inttypes.h>

#include "base/map.h"
#include "capture/etw/last_waits.h"
#include "capture/etw/probe.h"
#include "capture/etw/stack_rundown.h"
#include "capture/etw/wait_events.h"
#include "format/etl/events/etw_losses.h"
#include "os/os.h"
#include "process/etw/reorder.h"

#define COUNTING_INTERVAL (500 * MILLISECOND)
#define BUFFER_AGE_SECONDS 2 /* the most for a lost buffer; they are flushed each second */
/* The decoder holds a sample back for up to another second. */
#define DELIVERY_DELAY (ETW_REORDER_WINDOW + 1500 * MILLISECOND)
#define DRAIN_POLL_TIMEOUT (50 * MILLISECOND)
#define DRAIN_WAIT (10 * SECOND) /* the last buffers may follow the stop by "several seconds" */

struct etw_source {
    struct event_source source;
    struct event_sink counter; /* between the decoder and `sink` */
    struct event_sink *sink;   /* of the poll in progress */
    struct log *log;
    struct etw_calls calls;
    struct etw_kernel_session session;
    struct etw_consumer *consumer;
    struct etw_decoder *decoder;
    struct buffer batch; /* records that are yet to be decoded */
    struct etw_reorder reorder;
    struct map followed;
    struct map removed; /* when each pid is to leave `followed`, once its last records are in */
    struct etw_losses losses;
    struct etw_stack_rundown stack_rundown;
    struct etw_last_waits last_waits;
    bool sees_waits;
    bool follows_all;
    bool is_drained;
    uint64_t next_count;
    uint64_t counted_ticks;  /* when the losses were last counted */
    uint64_t drain_deadline; /* 0 until the stop */
    bool has_drained;
};

static struct etw_source *self_of(struct event_source *source)
{
    return CONTAINER_OF(source, struct etw_source, source);
}

/* The session sees every process, and the tracker picks the target's samples. */
static struct error *add_process(struct event_source *source, uint32_t pid)
{
    map_put(&self_of(source)->followed, pid, 0, true);
    map_remove(&self_of(source)->removed, pid, 0);
    return NULL;
}

static void remove_process(struct event_source *source, uint32_t pid)
{
    map_put(&self_of(source)->removed, pid, 0, os_monotonic_time() + DELIVERY_DELAY);
}

static void forget_removed(struct etw_source *self)
{
    AUTO_ARRAY id_list due = {0};
    uint64_t now = os_monotonic_time();
    map_each (entry, &self->removed) {
        if (entry->value <= now)
            array_push(&due, (uint32_t)entry->first);
    }
    array_each (pid, &due) {
        map_remove(&self->followed, *pid, 0);
        map_remove(&self->removed, *pid, 0);
    }
}

static struct error *start(struct event_source *source)
{
    /* The session has run since the probe. */
    (void)source;
    return NULL;
}

static void adapt(struct event_source *source, const id_list *pids, size_t stack_size)
{
    /* Windows walks the stacks, and copies none. */
    (void)pids;
    (void)stack_size;
    forget_removed(self_of(source));
}

static void on_event(struct event_sink *counter, const struct event *event)
{
    struct etw_source *self = CONTAINER_OF(counter, struct etw_source, counter);
    self->losses.samples += event_has_stack(event) && event->kind != EVENT_WAKEUP &&
                            (self->follows_all || map_get(&self->followed, event->pid, 0));
    if (event->kind == EVENT_WAIT && event->wait.details.flags & WAIT_UNFINISHED) {
        struct event last = *event;
        etw_last_waits_describe(&self->last_waits, &last);
        self->sink->on_event(self->sink, &last);
    } else {
        self->sink->on_event(self->sink, event);
    }
}

/* Zeros, as of a session that is gone, change nothing. */
static void count_losses(struct etw_source *self, const struct etw_properties *properties)
{
    struct etw_losses *losses = &self->losses;
    uint64_t now = etw_live_ticks();
    uint64_t age = BUFFER_AGE_SECONDS * etw_live_clock().ticks_per_second;
    if (self->decoder && (properties->base.EventsLost > losses->lost_events ||
                          properties->base.RealTimeBuffersLost > losses->lost_buffers))
        etw_decoder_add_loss(self->decoder, self->counted_ticks - MIN(age, self->counted_ticks),
                             now);
    self->counted_ticks = now;
    losses->lost_events = MAX(losses->lost_events, properties->base.EventsLost);
    losses->lost_buffers = MAX(losses->lost_buffers, properties->base.RealTimeBuffersLost);
}

/* The decoder must know of a loss before it follows the context switches after it. */
static void poll_losses(struct etw_source *self)
{
    uint64_t now = os_monotonic_time();
    if (self->drain_deadline || (now < self->next_count && !(self->sees_waits && self->batch.size)))
        return;
    self->next_count = now + COUNTING_INTERVAL;
    struct etw_properties properties;
    if (!etw_claim_query(&self->calls, &self->session.claim, &properties))
        count_losses(self, &properties);
}

static void decode(struct etw_source *self, bool is_last)
{
    etw_reorder_pass(&self->reorder, &self->batch, is_last);
    if (self->reorder.late_ticks)
        etw_decoder_add_loss(self->decoder, self->reorder.late_ticks, etw_live_ticks());
    self->source.order = self->reorder.order;
    self->losses.late_events = self->reorder.order.late;
    self->losses.records += etw_batch_decode(&self->batch, self->decoder);
    self->losses.bytes += self->batch.size;
    self->batch.size = 0;
}

/* False if no more will come. */
static bool deliver(struct etw_source *self, uint64_t timeout, ULONG *status)
{
    bool is_open = etw_consumer_take(self->consumer, timeout, &self->batch, status);
    poll_losses(self);
    decode(self, false);
    return is_open;
}

static void begin_stack_rundown(struct etw_source *self)
{
    /* It wakes every thread, which costs too much on a whole machine. */
    if (!self->sees_waits || !self->decoder || self->follows_all)
        return;
    etw_stack_rundown_begin(&self->stack_rundown, &self->followed, self->source.deadline,
                            self->log);
    etw_decoder_set_observer(self->decoder, self->stack_rundown.pid);
}

static void poll_running(struct etw_source *self, uint64_t timeout)
{
    if (etw_stack_rundown_is_due(self->source.deadline))
        begin_stack_rundown(self);
    ULONG status;
    if (!deliver(self, timeout, &status) && !self->source.failure) {
        struct error *error = status ? api_error(status, "reading the trace session")
                                     : error_new("another program stopped the trace session");
        self->source.failure =
            error_add(error, "close other tracing tools, or record with --engine suspend");
    }
}

static void drain(struct etw_source *self)
{
    if (self->has_drained)
        return;
    self->has_drained = true;
    ULONG status;
    bool is_open = true;
    do
        is_open = deliver(self, DRAIN_POLL_TIMEOUT, &status);
    while (is_open && os_monotonic_time() < self->drain_deadline);
    if (is_open || (status && !self->source.failure))
        log_warning(self->log, "the trace session did not end in order, so the samples of its last "
                               "seconds may be missing");
    decode(self, true);
    etw_decoder_finish(self->decoder);
    self->is_drained = true;
    struct etw_totals totals = etw_decoder_totals(self->decoder);
    if (self->sees_waits && !totals.has_switches)
        log_warning(self->log, "the trace session gave no context switch, so waits are missing; "
                               "record with --engine suspend");
    if (totals.malformed_records)
        log_warning(self->log, "%" PRIu64 " events were malformed, and are left out",
                    totals.malformed_records);
    etw_losses_report(&self->losses, totals.gaps, self->log);
}

static void poll_session(struct event_source *source, uint64_t timeout, struct event_sink *sink)
{
    struct etw_source *self = self_of(source);
    self->sink = sink;
    if (!self->drain_deadline)
        poll_running(self, timeout);
    else if (!self->is_drained)
        drain(self);
    source->lost_samples = etw_losses_samples(&self->losses);
    source->gaps = etw_decoder_totals(self->decoder).gaps;
}

/* The wait for the last buffers is left to the next poll, so that it does not count as recorded. */
static void stop(struct event_source *source)
{
    struct etw_source *self = self_of(source);
    if (self->drain_deadline)
        return;
    if (self->consumer)
        etw_consumer_prepare_stop(self->consumer);
    begin_stack_rundown(self);
    etw_stack_rundown_finish(&self->stack_rundown, source->deadline, self->log);
    if (self->sees_waits && self->decoder && !self->follows_all)
        etw_last_waits_read(&self->last_waits, &self->followed);
    struct etw_properties last;
    struct error *error = etw_kernel_session_stop(&self->session, &last);
    count_losses(self, &last);
    self->drain_deadline = os_monotonic_time() + (error ? 0 : DRAIN_WAIT);
    if (!error)
        return;
    log_failure(self->log, error);
}

static void destroy(struct event_source *source)
{
    struct etw_source *self = self_of(source);
    stop(source);
    etw_consumer_destroy(self->consumer);
    etw_decoder_destroy(self->decoder);
    buffer_deinit(&self->batch);
    etw_reorder_deinit(&self->reorder);
    etw_last_waits_deinit(&self->last_waits);
    map_deinit(&self->followed);
    map_deinit(&self->removed);
    free(self);
}

static struct error *prepare(struct etw_source *self, uint64_t wanted)
{
    struct etw_kernel_request request = {.period = wanted};
    if (self->sees_waits)
        etw_wait_events_request(&request);
    TRY(etw_kernel_session_start(&self->session, &self->calls, &request, self->log));
    TRY(etw_consumer_create(&self->calls, self->session.claim.name, &self->consumer));
    uint64_t period =
        (uint64_t)(etw_interval_get(&self->calls) ?: ETW_USUAL_INTERVAL) * ETW_INTERVAL_UNIT;
    TRY(etw_probe(&self->session, self->consumer, &self->batch, &period));
    self->source.period = period;
    if (!etw_interval_is_near(period, wanted))
        log_warning(self->log, "sampling at %.0f Hz, not %.0f Hz: %s",
                    (double)SECOND / (double)period, (double)SECOND / (double)wanted,
                    self->session.rate_limit);
    log_info(self->log, "the trace session is \"%ls\"", self->session.claim.name);
    self->decoder = etw_decoder_create(etw_live_clock(), &self->counter);
    etw_decoder_follow(self->decoder, &self->followed);
    if (self->sees_waits)
        etw_wait_events_name_drives(self->decoder);
    return NULL;
}

struct error *etw_source_open(const struct source_options *options, struct event_source **source)
{
    struct etw_source *self = heap_allocate(1, sizeof(*self));
    *self = (struct etw_source){
        .source.add_process = add_process,
        .source.remove_process = remove_process,
        .source.start = start,
        .source.poll = poll_session,
        .source.adapt = adapt,
        .source.stop = stop,
        .source.destroy = destroy,
        .source.sees_all_history = true,
        .source.system_walks_stacks = true,
        .source.delivery_delay = DELIVERY_DELAY,
        .counter = {on_event},
        .log = options->log,
        .sees_waits = options->analysis == ANALYSIS_WAITS,
        .follows_all = target_is_system(options->target),
        .calls = etw_calls(),
        .losses.buffer_size = ETW_BUFFER_KILOBYTES * 1024ULL,
    };
    struct error *error = prepare(self, options->period);
    if (error)
        destroy(&self->source);
    else
        *source = &self->source;
    return error;
}
