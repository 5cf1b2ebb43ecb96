#include "collect/rotation.h"

#include <errno.h>
#include <string.h>

#include "collect/cpu_reading.h"
#include "os/os.h"

#define MAX_PENDING_TIME (5 * SECOND)
#define SWEEP_INTERVAL (30 * SECOND)
#define MIN_DELIVERY_DELAY (2 * SECOND) /* how long a file waits for its last samples */

/* The opening or closing of a file, which waits its turn on the disk's thread. */
struct file_work {
    struct work work;
    struct collection *collection;
    struct output_file *output;
    uint64_t wall_time;
    struct output_totals totals;
    uint64_t stated_samples;
};

static void queue_work(struct file_work work)
{
    struct file_work *queued = heap_allocate(1, sizeof(*queued));
    *queued = work;
    queued->work.size = sizeof(*queued);
    work_queue_add(work.collection->output.disk, &queued->work);
}

static void open_file(struct work *work)
{
    struct file_work *self = CONTAINER_OF(work, struct file_work, work);
    struct collect_rotation *rotation = self->collection->options->rotation;
    AUTO_FREE char *path = NULL;
    output_file_fail(self->output, rotation->name_next(rotation, self->wall_time, &path));
    if (path)
        output_file_open(self->output, path, false);
}

/* It names no file, so that the same fault gives the same words at each interval. */
static void warn_of_failure(struct collection *self, struct error *error)
{
    if (!error)
        return;
    log_warning(&self->observer->console,
                "cannot write to %s: %s; samples are lost until that is fixed, and then counted; "
                "free some space, or choose another disk with --dir",
                self->options->path, error->code ? strerror(error->code) : error->lines.items[0]);
    error_free(error);
}

static void close_file(struct work *work)
{
    struct file_work *self = CONTAINER_OF(work, struct file_work, work);
    struct collection *collection = self->collection;
    warn_of_failure(collection, output_file_take_error(self->output));
    struct output_totals saved = output_file_saved(self->output);
    struct collect_loss unsaved = {self->totals.duration + self->totals.lost_time - saved.duration -
                                       saved.lost_time,
                                   self->totals.samples - saved.samples};
    collection->rotation.unstated_time += unsaved.time;
    collection->rotation.unstated_samples += unsaved.samples;
    struct collect_rotation *rotation = collection->options->rotation;
    rotation->loss.time += unsaved.time - self->totals.lost_time;
    rotation->loss.samples += unsaved.samples - self->stated_samples;
    const char *opened = output_file_path(self->output);
    AUTO_FREE char *path = opened ? heap_string(opened) : NULL;
    output_file_destroy(self->output);
    rotation->on_closed(rotation, path);
}

static void queue_close(struct collection *self, struct open_recording file,
                        struct output_totals totals, uint64_t stated_samples)
{
    recording_writer_destroy(file.writer);
    queue_work((struct file_work){
        {.run = close_file}, self, file.output, .totals = totals, stated_samples});
}

static void reset_for_next_file(struct collection *self)
{
    module_table_start_over(&self->modules);
    tracker_begin_file(self->tracker);
    steal_throttle_gate_start_over(&self->gate);
    self->steal_throttle = steal_throttle_gate_pass(&self->gate, self->gate.last, false);
    self->earlier_losses = self->losses;
    self->rate_meter = (struct rate_meter){0};
    self->rotation.lost_time = self->rotation.lost_samples = 0;
    self->rotation.flushed = (struct output_totals){0};
}

static void begin_file(struct collection *self, uint64_t time)
{
    struct run_header header = collection_header(self, time);
    queue_work((struct file_work){
        {.run = open_file}, self, self->output.file.output, .wall_time = header.wall_time});
    recording_output_add_header(&self->output, header);
}

static void rotate(struct collection *self, uint64_t time)
{
    struct recording_output *output = &self->output;
    size_t max_warnings = output->max_warnings;
    recording_output_end_limit(output);
    collection_measure_steal_throttle(self);
    cpu_reading_end_file(self, time);
    sampler_set_file_end(&self->sampler, time);
    sampler_poll(&self->sampler);
    sampler_flush(&self->sampler);
    struct ended_file ended = {.progress = collection_progress(self, time),
                               .stated_samples = self->rotation.lost_samples,
                               .deadline = os_monotonic_time() + MAX_PENDING_TIME};
    collection_warn_of_losses(self);
    ended.file = recording_output_rotate(output, time, max_warnings);
    array_push(&self->rotation.ended, ended);
    reset_for_next_file(self);
    self->rotation.due = time + self->options->rotation->interval;
    begin_file(self, time);
    runtime_reports_begin_file(&self->sampler.reports, time);
    sampler_set_file_end(&self->sampler, self->rotation.due);
}

/* If we were suspended at the end of an interval, the next begins when we are back. */
void rotation_reach(struct collection *self, uint64_t time)
{
    uint64_t due = self->rotation.due;
    if (time < due)
        return;
    bool is_timely =
        time - due < self->options->rotation->interval && !pauses_cover(&self->output.pauses, due);
    rotate(self, is_timely ? due : time);
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct collection *self = CONTAINER_OF(sink, struct collection, rotation.sink);
    if (!event_changes_state(event))
        rotation_reach(self, event->time);
    self->sink->on_event(self->sink, event);
}

struct error *rotation_start(struct collection *collection)
{
    struct collect_rotation *rotation = collection->options->rotation;
    collection->rotation.unstated_time = rotation->loss.time;
    collection->rotation.unstated_samples = rotation->loss.samples;
    begin_file(collection, 0);
    work_queue_wait(collection->output.disk);
    struct error *error = output_file_take_error(collection->output.file.output);
    if (error && error->code != ENOSPC)
        return error_add(error_wrap(error, "cannot write to %s", collection->options->path),
                         "with --dir, choose a folder that you may write to");
    warn_of_failure(collection, error);
    collection->rotation.sink.on_event = on_event;
    collection->rotation.due = collection->output.origin + rotation->interval;
    sampler_set_file_end(&collection->sampler, collection->rotation.due);
    collection->rotation.next_sweep = collection->output.origin + SWEEP_INTERVAL;
    return NULL;
}

static void close_ended(struct collection *self, uint64_t now)
{
    struct rotation *rotation = &self->rotation;
    for (struct ended_file *oldest = rotation->ended.items; rotation->ended.count;) {
        if (!symbolizer_is_done_with(self->symbolizer, oldest->file.writer,
                                     now >= oldest->deadline))
            return;
        /* The meter's notes last only until its next reading. */
        oldest->progress.steal_throttle.stolen_note = self->steal_throttle.stolen_note;
        oldest->progress.steal_throttle.quota_note = self->steal_throttle.quota_note;
        queue_close(self, oldest->file,
                    recording_output_flush(&self->output, &oldest->file, &oldest->progress, true),
                    oldest->stated_samples);
        memmove(oldest, oldest + 1, --rotation->ended.count * sizeof(*oldest));
    }
}

void rotation_poll(struct collection *collection)
{
    struct rotation *rotation = &collection->rotation;
    uint64_t now = os_monotonic_time();
    /* While no sample comes, an interval's last ones may still be on their way. */
    uint64_t delay = MAX(collection->source->delivery_delay, MIN_DELIVERY_DELAY);
    rotation_reach(collection, now - MIN(now, delay));
    if (recording_output_size(&collection->output) >= collection->options->rotation->max_bytes &&
        recording_output_time(&collection->output, now) >= SECOND)
        rotate(collection, MIN(now, rotation->due));
    close_ended(collection, now);
    warn_of_failure(collection, output_file_take_error(collection->output.file.output));
    rotation->lost_time += atomic_exchange(&rotation->unstated_time, 0);
    rotation->lost_samples += atomic_exchange(&rotation->unstated_samples, 0);
    tracker_free_names(collection->tracker, rotation->ended.count);
    if (now < rotation->next_sweep)
        return;
    rotation->next_sweep = now + SWEEP_INTERVAL;
    tracker_sweep(collection->tracker, collection->modules.earlier_files - rotation->ended.count);
    os_trim_memory();
}

void rotation_catch_up(struct collection *collection)
{
    uint64_t end = collection->output.origin + collection->status.elapsed;
    while (end > collection->rotation.due)
        rotate(collection, collection->rotation.due);
}

void rotation_finish(struct collection *collection)
{
    close_ended(collection, UINT64_MAX);
    array_deinit(&collection->rotation.ended);
    queue_close(collection, recording_output_rotate(&collection->output, 0, 0),
                collection->rotation.flushed, collection->rotation.lost_samples);
}
