#include "collect/event_sample.h"

uint64_t event_start(const struct event *event)
{
    switch (event->kind) {
    case EVENT_WAIT:
    case EVENT_DISK_REQUEST:
        return event->wait.since;
    case EVENT_RUNNING:
        return event->running.since;
    case EVENT_CPU_CLOCK:
        return event->cpu_clock.since;
    case EVENT_UNSAMPLED:
        return event->unsampled.since;
    case EVENT_GC_PAUSE:
        return event->gc.since;
    default:
        return event->time;
    }
}

bool event_is_true_sample(const struct event *event)
{
    return event_has_stack(event) && event->kind != EVENT_THREAD_STATE &&
           !event_is_possible_retry(event) &&
           !(event->kind == EVENT_COUNTER && event->stack.cut == STACK_CUT_NO_STACK);
}

bool event_lies_in_pause(const struct pauses *pauses, const struct event *event)
{
    bool is_mark = event->kind == EVENT_CALL && !event->call.count;
    if (!event_has_stack(event) || event->kind == EVENT_WAKEUP || is_mark ||
        !pauses_cover(pauses, event_start(event)))
        return false;
    const struct wait_event *wait = &event->wait;
    return event->kind != EVENT_WAIT ||
           !pauses_scale(pauses, wait->weight, wait->since, wait->details.length ?: wait->weight);
}

/* For what lasts. Time off the CPU is reported as it ends, which is at `seen`. */
static void cut_out_pauses(struct sample *sample, uint64_t since, uint64_t seen,
                           const struct pauses *pauses)
{
    uint64_t length = sample->wait.length ?: sample->weight;
    sample->weight = pauses_scale(pauses, sample->weight, since, length);
    sample->wait.length = pauses_scale(pauses, sample->wait.length, since, length);
    struct off_cpu *off = &sample->off_cpu;
    uint64_t absence = MIN(off->ready + off->blocked, seen);
    off->ready = pauses_scale(pauses, off->ready, seen - absence, absence);
    off->blocked = pauses_scale(pauses, off->blocked, seen - absence, absence);
    if (!sample->weight && (off->ready || off->blocked))
        sample->weight = 1;
}

bool event_sample_place_in_time(struct sample *sample, const struct event *event,
                                const struct recording_output *output)
{
    uint64_t since = event_start(event);
    sample->time = recording_output_time(output, since);
    if (sample->kind == SAMPLE_CPU_CLOCK && sample->off_cpu.ready)
        sample->wait.length = recording_output_time(output, event->time) - sample->time;
    bool is_pause = sample->kind == SAMPLE_GC_PAUSE && sample->weight;
    if (sample->kind != SAMPLE_WAIT && sample->kind != SAMPLE_RUNNING && !is_pause)
        return true;
    if (since < output->origin) {
        sample->weight -= MIN(sample->weight, output->origin - since);
        sample->wait.length -= MIN(sample->wait.length, output->origin - since);
        sample->wait.flags |= WAIT_BEGAN_EARLIER;
    }
    if (output->pauses.spans.count)
        cut_out_pauses(sample, MAX(since, output->origin), event->time, &output->pauses);
    return sample->weight;
}

struct sample event_sample_of(const struct event *event, uint64_t period)
{
    switch (event->kind) {
    case EVENT_WAIT:
    case EVENT_DISK_REQUEST:
        return (struct sample){.kind =
                                   event->kind == EVENT_WAIT ? SAMPLE_WAIT : SAMPLE_DISK_REQUEST,
                               .weight = event->wait.weight,
                               .wait = event->wait.details};
    case EVENT_THREAD_STATE:
        return (struct sample){
            .kind = SAMPLE_THREAD_STATE, .weight = 1, .wait = event->wait.details};
    case EVENT_CALL:
        return (struct sample){
            .kind = SAMPLE_CALL, .weight = event->call.count, .flags = event->call.flags};
    case EVENT_COUNTER:
        return (struct sample){.kind = SAMPLE_EVENT,
                               .weight = event->counter.count,
                               .flags = event->counter.flags,
                               .event = event->counter.name};
    case EVENT_RUNNING:
        return (struct sample){.kind = SAMPLE_RUNNING,
                               .weight = event->running.weight,
                               .off_cpu = event->running.off_cpu};
    case EVENT_CPU_CLOCK:
        return (struct sample){.kind = SAMPLE_CPU_CLOCK,
                               .weight = event->cpu_clock.counted,
                               .off_cpu.ready = event->cpu_clock.run_delay,
                               .explained = event->cpu_clock.explained};
    case EVENT_UNSAMPLED:
        return (struct sample){.kind = SAMPLE_CPU,
                               .weight = event->unsampled.weight ?: period,
                               .flags = CPU_IS_UNSAMPLED};
    case EVENT_GC_PAUSE:
        return (struct sample){
            .kind = SAMPLE_GC_PAUSE,
            .weight = event->gc.weight,
            .wait.length = MAX(event->time - MIN(event->time, event->gc.since), event->gc.weight),
            .flags = event->gc.flags,
            .label = event->gc.label,
            .pause_count = event->gc.count ?: 1};
    case EVENT_EXCEPTIONS:
        return (struct sample){.kind = SAMPLE_EXCEPTIONS,
                               .weight = event->exceptions.count,
                               .label = event->exceptions.type};
    default:
        return (struct sample){.kind = SAMPLE_CPU,
                               .weight = event->cpu.weight ?: period,
                               .flags = event->cpu.follows_preemption ? CPU_FOLLOWS_PREEMPTION : 0};
    }
}

uint64_t event_wakeup_id(const struct event *event)
{
    return event->kind == EVENT_WAIT || event->kind == EVENT_DISK_REQUEST ? event->wait.wakeup : 0;
}
