#include "collect/runtime_reports.h"

#include "collect/event_sample.h"
#include "model/gc.h"

enum {
    /* Reports wait only as long as the engine delays its samples, which is a few seconds. */
    MAX_WAITING = 1 << 16,
};

static const char **label_of(struct event *event)
{
    return event->kind == EVENT_GC_PAUSE ? &event->gc.label : &event->exceptions.type;
}

static bool is_mark(const struct event *event)
{
    return event->kind == EVENT_GC_PAUSE && (event->gc.flags & GC_IS_MARK);
}

static struct held_report hold(struct event event, struct thread_identity *thread)
{
    const char **label = label_of(&event);
    char *copy = *label ? heap_string(*label) : NULL;
    *label = copy;
    event.thread_name = NULL;
    return (struct held_report){event, thread ? thread_identity_retain(thread) : NULL, copy};
}

static void release(struct held_report *report)
{
    if (report->thread)
        thread_identity_release(report->thread);
    free(report->label);
}

/* An exact pause is cut to what was recorded of it. A sum cannot be. */
static bool lies_outside(const struct recording_output *output, const struct event *event)
{
    if (is_mark(event))
        return false;
    if (event->kind == EVENT_GC_PAUSE && !(event->gc.flags & GC_IS_SUM))
        return event->time <= output->origin;
    return event_start(event) < output->origin || pauses_cover(&output->pauses, event_start(event));
}

static void write_report(struct runtime_reports *self, const struct event *event,
                         struct thread_identity *thread)
{
    struct recording_output *output = self->modules->output;
    if (!output->origin || lies_outside(output, event) || !recording_output_takes_samples(output))
        return;
    struct sample sample = event_sample_of(event, 0);
    if (event->kind == EVENT_GC_PAUSE && (event->gc.flags & GC_IS_UNFINISHED))
        sample.weight = sample.wait.length = MIN(sample.weight, self->file_end - event->gc.since);
    if (!event_sample_place_in_time(&sample, event, output))
        return;
    sample.thread = module_table_number_thread(self->modules, thread);
    recording_writer_add_sample(recording_output_lock(output), &sample);
    recording_output_unlock(output);
}

static void forget_mark(struct runtime_reports *self, uint32_t pid)
{
    size_t kept = 0;
    array_each (mark, &self->marks) {
        if (mark->event.pid == pid)
            release(mark);
        else
            self->marks.items[kept++] = *mark;
    }
    self->marks.count = kept;
}

void runtime_reports_add(struct runtime_reports *reports, struct tracker *tracker,
                         const struct event *event)
{
    struct thread_identity *thread = tracker_find_thread(tracker, event);
    if (!thread && reports->early.count < MAX_WAITING)
        array_push(&reports->early, hold(*event, NULL));
    if (!thread)
        return;
    if (is_mark(event)) {
        forget_mark(reports, event->pid);
        array_push(&reports->marks, hold(*event, thread));
    }
    if (event_start(event) < reports->file_end)
        write_report(reports, event, thread);
    else if (reports->waiting.count < MAX_WAITING && !is_mark(event))
        array_push(&reports->waiting, hold(*event, thread));
}

/* Adds or drops the early reports of the event's process. */
static void settle_early(struct runtime_reports *self, struct tracker *tracker,
                         const struct event *event)
{
    AUTO_ARRAY held_reports early = self->early;
    self->early = (held_reports){0};
    array_each (report, &early) {
        if (report->event.pid != event->pid) {
            array_push(&self->early, *report);
            continue;
        }
        if (event->kind == EVENT_PROCESS)
            runtime_reports_add(self, tracker, &report->event);
        release(report);
    }
}

void runtime_reports_apply(struct runtime_reports *reports, struct tracker *tracker,
                           const struct event *event)
{
    if (event->kind == EVENT_PROCESS || event->kind == EVENT_DETACH)
        settle_early(reports, tracker, event);
    if (event->kind == EVENT_DETACH || event->kind == EVENT_EXEC)
        forget_mark(reports, event->pid);
}

void runtime_reports_set_file_end(struct runtime_reports *reports, uint64_t time)
{
    reports->file_end = time;
    size_t kept = 0;
    array_each (report, &reports->waiting) {
        if (event_start(&report->event) >= time) {
            reports->waiting.items[kept++] = *report;
            continue;
        }
        write_report(reports, &report->event, report->thread);
        release(report);
    }
    reports->waiting.count = kept;
}

void runtime_reports_begin_file(struct runtime_reports *reports, uint64_t time)
{
    array_each (mark, &reports->marks) {
        mark->event.time = mark->event.gc.since = time;
        write_report(reports, &mark->event, mark->thread);
    }
}

void runtime_reports_init(struct runtime_reports *reports, struct module_table *modules)
{
    *reports = (struct runtime_reports){modules, .file_end = UINT64_MAX};
}

void runtime_reports_deinit(struct runtime_reports *reports)
{
    array_each (report, &reports->waiting)
        release(report);
    array_each (mark, &reports->marks)
        release(mark);
    array_each (report, &reports->early)
        release(report);
    array_deinit(&reports->early);
    array_deinit(&reports->waiting);
    array_deinit(&reports->marks);
}
