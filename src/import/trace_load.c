#include "import/trace_load.h"

#include "os/os.h"

static void write_stretch(struct trace_load *self, uint64_t length)
{
    struct cpu_load *load = &self->load;
    uint64_t *amounts = load->amounts;
    load->length = length;
    amounts[LOAD_CAPACITY] = amounts[LOAD_MACHINE_CAPACITY] = length * self->cpu_count;
    amounts[LOAD_MACHINE_BUSY] = amounts[LOAD_BUSY];
    map_each (other, &self->others) {
        const char *name = map_get_pointer(&self->names, other->first, 0);
        if (name && other->first && cpu_load_is_notable(load, other->value) &&
            cpu_load_is_notable(load, amounts[LOAD_RUN_DELAY]))
            cpu_load_offer(load, (struct neighbour){name, (uint32_t)other->first, other->value});
    }
    /* Without a sample, the CPUs may have been idle, or the trace may lack that time. */
    if (amounts[LOAD_BUSY] && length) {
        recording_writer_add_load(recording_output_lock(self->output), load);
        recording_output_unlock(self->output);
    }
    map_deinit(&self->others);
}

static void add_sample(struct trace_load *self, const struct event *event)
{
    uint64_t time = recording_output_time(self->output, event->time);
    if (time >= self->load.time + SECOND) {
        write_stretch(self, SECOND);
        self->load = (struct cpu_load){.time = time - time % SECOND};
    }
    uint64_t weight = event->cpu.weight ?: self->period;
    self->load.amounts[LOAD_BUSY] += weight;
    if (process_filter_passes(self->filter, event->pid))
        self->load.amounts[LOAD_TARGET] += weight;
    else if (weight)
        map_put(&self->others, event->pid, 0,
                saturating_add(map_get(&self->others, event->pid, 0), weight));
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct trace_load *self = CONTAINER_OF(sink, struct trace_load, sink);
    if (event->kind == EVENT_PROCESS && event->process.name)
        map_put(&self->names, event->pid, 0, (uintptr_t)event->process.name);
    if (event->kind == EVENT_CPU_SAMPLE && self->output)
        add_sample(self, event);
    if (event->kind == EVENT_WAIT && wait_is_for_cpu(event->wait.details.kind) &&
        process_filter_passes(self->filter, event->pid))
        self->load.amounts[LOAD_RUN_DELAY] =
            saturating_add(self->load.amounts[LOAD_RUN_DELAY], event->wait.weight);
    self->filter->sink.on_event(&self->filter->sink, event);
}

void trace_load_init(struct trace_load *load, struct process_filter *filter)
{
    *load = (struct trace_load){{on_event}, .filter = filter};
}

void trace_load_finish(struct trace_load *load, uint64_t end)
{
    write_stretch(load, MIN(end - MIN(end, load->load.time), SECOND));
}

void trace_load_deinit(struct trace_load *load)
{
    map_deinit(&load->others);
    map_deinit(&load->names);
}
