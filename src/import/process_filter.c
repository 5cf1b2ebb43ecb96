#include "import/process_filter.h"

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct process_filter *self = CONTAINER_OF(sink, struct process_filter, sink);
    if (event->kind == EVENT_PROCESS) {
        if (map_get(&self->chosen, event->pid, (uintptr_t)event->process.name))
            map_put(&self->followed, event->pid, 0, true);
        else
            map_remove(&self->followed, event->pid, 0);
    }
    if (event_changes_state(event) || event->kind == EVENT_WAKEUP ||
        process_filter_passes(self, event->pid))
        self->next->on_event(self->next, event);
}

void process_filter_init(struct process_filter *filter, struct event_sink *next)
{
    *filter = (struct process_filter){{on_event}, .next = next};
}

struct error *process_filter_choose(struct process_filter *filter, struct process_chooser *chooser,
                                    struct etw_decoder *decoder, uint64_t *samples)
{
    AUTO_ARRAY etw_processes processes = etw_decoder_processes(decoder);
    if (!processes.count)
        return error_add(error_new("it does not say which processes ran"),
                         "import it without --process");
    struct etw_outline outline = etw_decoder_outline(decoder);
    TRY(chooser->choose(chooser, &processes, outline.samples && !outline.switches));
    *samples = 0;
    array_each (process, &processes) {
        map_put(&filter->chosen, process->pid, (uintptr_t)process->name, true);
        *samples += process->samples;
    }
    etw_decoder_follow(decoder, &filter->followed);
    return NULL;
}

void process_filter_deinit(struct process_filter *filter)
{
    map_deinit(&filter->chosen);
    map_deinit(&filter->followed);
}
