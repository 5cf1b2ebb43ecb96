/* The opcodes and payloads are those of the class PerfInfo: SampledProfile and its interval. See
 * PERFINFO_LOG_TYPE_SAMPLED_PROFILE* in phnt's ntwmi.h. */
#include "format/etl/events/etw_decoder.h"

#include "format/etl/events/etw_emitter.h"
#include "format/etl/events/etw_history.h"
#include "format/etl/events/etw_io.h"
#include "format/etl/events/etw_metadata_reader.h"
#include "format/etl/events/etw_processes.h"
#include "os/os.h"

#define DEFAULT_PERIOD MILLISECOND

enum {
    OPCODE_SAMPLE = 46,
    OPCODE_SET_INTERVAL = 72,
    OPCODE_SAMPLING_END = 74,
    SAMPLE_IN_DPC_OR_ISR = 3,
    SOURCE_TIMER = 0,
    INTERVAL_UNIT = 100, /* nanoseconds */
    SILENT_PERIODS = 4,  /* without a sample, after which a busy CPU counts as silent */
};

struct etw_decoder {
    struct etw_clock clock;
    struct event_sink *sink;
    struct etw_metadata metadata;
    size_t entries_delivered;
    struct etw_samples samples;
    struct etw_deferred_queue deferred_queue;
    struct etw_files files;
    struct etw_schedule schedule;
    struct etw_io io;
    struct etw_emitter emitter;
    struct map processes; /* pid -> the name of the one that has been announced */
    struct map threads;   /* tid -> pid + 1 */
    struct map previewed; /* tid -> its samples */
    struct etw_totals totals;
    struct etw_outline outline;
    uint64_t first_request; /* the ticks of the previewed disk requests */
    uint64_t last_request;
    bool has_previewed;
};

static void set_period(struct etw_decoder *self, uint64_t period)
{
    self->totals.period = period;
    __uint128_t ticks = (__uint128_t)(period ?: DEFAULT_PERIOD) * SILENT_PERIODS *
                        self->clock.ticks_per_second / SECOND;
    self->schedule.gaps.longest_silence = (uint64_t)MIN(ticks, UINT64_MAX);
}

struct etw_decoder *etw_decoder_create(struct etw_clock clock, struct event_sink *sink)
{
    struct etw_decoder *self = heap_allocate(1, sizeof(*self));
    self->clock = clock;
    self->sink = sink;
    etw_samples_init(&self->samples, &self->metadata);
    etw_deferred_init(&self->deferred_queue, &self->samples);
    etw_schedule_init(&self->schedule, &self->deferred_queue, &self->files, clock.ticks_per_second);
    self->io.schedule = &self->schedule;
    self->emitter = (struct etw_emitter){&self->clock,         sink,
                                         &self->metadata,      &self->files,
                                         &self->schedule.gaps, .processes = &self->processes};
    set_period(self, 0);
    return self;
}

void etw_decoder_follow(struct etw_decoder *decoder, const struct map *pids)
{
    decoder->emitter.followed = pids;
}

void etw_decoder_add_volume(struct etw_decoder *decoder, const char *device, const char *drive)
{
    struct etw_metadata *metadata = &decoder->metadata;
    array_push(&metadata->volumes, (struct etw_volume){etw_metadata_intern(metadata, device),
                                                       etw_metadata_intern(metadata, drive)});
}

void etw_decoder_set_observer(struct etw_decoder *decoder, uint32_t pid)
{
    decoder->schedule.observer = pid;
}

void etw_decoder_add_loss(struct etw_decoder *decoder, uint64_t earliest, uint64_t latest)
{
    etw_gaps_add_loss(&decoder->schedule.gaps, (struct etw_time_range){earliest, latest});
}

void etw_decoder_destroy(struct etw_decoder *decoder)
{
    if (!decoder)
        return;
    etw_emitter_deinit(&decoder->emitter);
    etw_io_deinit(&decoder->io);
    etw_schedule_deinit(&decoder->schedule);
    etw_files_deinit(&decoder->files);
    etw_deferred_deinit(&decoder->deferred_queue);
    etw_samples_deinit(&decoder->samples);
    etw_metadata_deinit(&decoder->metadata);
    map_deinit(&decoder->processes);
    map_deinit(&decoder->threads);
    map_deinit(&decoder->previewed);
    free(decoder);
}

static void send_process(struct etw_decoder *self, const struct etw_metadata_entry *entry,
                         struct event *event)
{
    if (entry->phase == ETW_FOUND &&
        map_get_pointer(&self->processes, entry->pid, 0) == entry->name)
        return;
    if (entry->phase == ETW_ENDED) {
        map_remove(&self->processes, entry->pid, 0);
        event->kind = EVENT_PROCESS_EXIT;
    } else {
        map_put_pointer(&self->processes, entry->pid, 0, (void *)entry->name);
        event->kind = EVENT_PROCESS;
        event->process = (struct process_event){entry->parent_pid, entry->name, entry->word_size};
    }
    self->sink->on_event(self->sink, event);
}

static void send_thread(struct etw_decoder *self, const struct etw_metadata_entry *entry,
                        struct event *event)
{
    uint64_t owner = entry->pid + 1ULL;
    if (entry->phase == ETW_ENDED) {
        map_remove(&self->threads, entry->tid, 0);
        event->kind = EVENT_EXIT;
        self->sink->on_event(self->sink, event);
        return;
    }
    if (entry->phase == ETW_BEGUN || map_get(&self->threads, entry->tid, 0) != owner) {
        map_put(&self->threads, entry->tid, 0, owner);
        event->kind = EVENT_START;
        event->start = (struct start_event){.parent_pid = entry->pid};
        self->sink->on_event(self->sink, event);
    }
    if (*entry->name) {
        event->kind = EVENT_RENAME;
        event->name = entry->name;
        self->sink->on_event(self->sink, event);
    }
}

static void send_code(struct etw_decoder *self, const struct etw_metadata_entry *entry,
                      struct event *event)
{
    struct module module = *entry->module;
    event->code = (struct code_event){entry->start, entry->end, &module, NULL};
    if (entry->phase == ETW_ENDED) {
        event->kind = EVENT_UNLOAD;
        event->code.module = NULL;
    } else if (entry->subject == ETW_SUBJECT_METHOD) {
        event->kind = EVENT_METHOD;
        event->code.method = entry->name;
    } else {
        event->kind = EVENT_IMAGE;
        module.path = etw_metadata_drive_path(&self->metadata, module.path);
    }
    self->sink->on_event(self->sink, event);
}

static void send_report(struct etw_decoder *self, const struct etw_metadata_entry *entry,
                        struct event *event)
{
    /* A trace of the CLR's provider alone announces no process. */
    if (!map_get_pointer(&self->processes, entry->pid, 0)) {
        event->kind = EVENT_START;
        event->start = (struct start_event){.parent_pid = entry->pid};
        self->sink->on_event(self->sink, event);
    }
    struct clr_report report = {entry->report, etw_clock_time(self->clock, entry->start),
                                entry->name};
    *event = clr_report_event(report, event->time);
    event->pid = entry->pid;
    event->tid = report.kind == CLR_REPORT_EXCEPTION ? entry->tid : 0;
    self->sink->on_event(self->sink, event);
}

static void send_metadata(struct etw_decoder *self, uint64_t ticks)
{
    for (; self->entries_delivered < self->metadata.list.count; self->entries_delivered++) {
        const struct etw_metadata_entry *entry =
            &self->metadata.list.items[self->entries_delivered];
        if (entry->ticks > ticks)
            return;
        etw_emitter_release(&self->emitter, entry);
        struct event event = {.time = etw_clock_time(self->clock, entry->ticks),
                              .pid = entry->pid,
                              .tid = entry->tid};
        if (entry->subject == ETW_SUBJECT_PROCESS)
            send_process(self, entry, &event);
        else if (entry->subject == ETW_SUBJECT_REPORT)
            send_report(self, entry, &event);
        else if (entry->module)
            send_code(self, entry, &event);
        else
            send_thread(self, entry, &event);
    }
}

static struct etw_origin origin_of(const struct etw_decoder *self, const struct etw_sample *sample)
{
    struct etw_origin origin = {sample->ticks, sample->pid, sample->tid, sample->pointer_size};
    if (origin.pid == UINT32_MAX)
        origin.pid = origin.tid ? (uint32_t)(map_get(&self->threads, origin.tid, 0) - 1) : 0;
    return origin;
}

static void send_oldest_sample(struct etw_decoder *self)
{
    struct etw_sample sample = *etw_queue_oldest(&self->samples.timed);
    struct etw_origin origin = origin_of(self, &sample);
    struct etw_stack stack = etw_samples_take(&self->samples, &self->samples.timed);
    struct event event = etw_emitter_event(self->clock, origin, stack);
    event.cpu.weight = sample.weight;
    self->totals.walked_samples += stack.is_walked;
    self->totals.lost_stacks += stack.has_lost_half;
    self->sink->on_event(self->sink, &event);
}

static void send_oldest_deferred(struct etw_decoder *self)
{
    struct etw_queue *queue = &self->samples.others;
    struct etw_origin origin = origin_of(self, etw_queue_oldest(queue));
    struct etw_deferred deferred = *etw_deferred_find(&self->deferred_queue, queue->oldest);
    struct etw_stack stack = etw_samples_take(&self->samples, queue);
    self->totals.walked_waits += stack.is_walked && deferred.kind == EVENT_WAIT;
    self->totals.lost_stacks += stack.has_lost_half;
    etw_emitter_send(&self->emitter, origin, &deferred, stack);
}

/* The queue whose turn it is, or NULL if both are empty. */
static struct etw_queue *first_queue(struct etw_decoder *self)
{
    const struct etw_sample *timed = etw_queue_oldest(&self->samples.timed);
    const struct etw_sample *other = etw_queue_oldest(&self->samples.others);
    if (other && (!timed || other->ticks < timed->ticks))
        return &self->samples.others;
    return timed ? &self->samples.timed : NULL;
}

static void send_first(struct etw_decoder *self, const struct etw_queue *queue)
{
    send_metadata(self, etw_queue_oldest(queue)->ticks);
    (queue == &self->samples.timed ? send_oldest_sample : send_oldest_deferred)(self);
}

static bool is_nearly_full(const struct etw_decoder *self)
{
    return etw_queue_room(&self->samples.others) < ETW_SCHEDULE_MAX_EVENTS;
}

static bool is_due(const struct etw_decoder *self, const struct etw_queue *queue, uint64_t now)
{
    const struct etw_sample *sample = etw_queue_oldest(queue);
    if ((now > sample->ticks && now - sample->ticks > self->clock.ticks_per_second) ||
        !etw_queue_room(&self->samples.timed))
        return true;
    bool is_complete = etw_samples_is_complete(&self->samples, sample);
    if (queue == &self->samples.timed)
        return is_complete;
    const struct etw_deferred *deferred = etw_deferred_find(&self->deferred_queue, queue->oldest);
    bool awaits_gaps =
        (deferred->kind == EVENT_WAIT || deferred->kind == EVENT_WAKEUP) && !self->has_previewed;
    return is_nearly_full(self) || (is_complete && !deferred->is_pending && !awaits_gaps);
}

static void send_ready(struct etw_decoder *self, uint64_t now)
{
    const struct etw_queue *queue;
    while ((queue = first_queue(self))) {
        if (is_due(self, queue, now))
            send_first(self, queue);
        else if (is_nearly_full(self))
            send_oldest_deferred(self);
        else
            break;
    }
    if (self->has_previewed)
        return;
    send_metadata(self, queue ? etw_queue_oldest(queue)->ticks : UINT64_MAX);
    size_t left = self->metadata.list.count - self->entries_delivered;
    if (self->entries_delivered > left) {
        memcpy(self->metadata.list.items, self->metadata.list.items + self->entries_delivered,
               left * sizeof(struct etw_metadata_entry));
        self->metadata.list.count = left;
        self->entries_delivered = 0;
    }
}

/* The timer's period, or 0 if the record does not give it. */
static uint64_t read_period(const struct etw_record *record)
{
    if (record->opcode < OPCODE_SET_INTERVAL || record->opcode > OPCODE_SAMPLING_END)
        return 0;
    struct cursor payload = etw_payload(record);
    return cursor_u32(&payload) == SOURCE_TIMER ? (uint64_t)cursor_u32(&payload) * INTERVAL_UNIT
                                                : 0;
}

enum parsed {
    PARSED_MALFORMED,
    PARSED_IDLE,
    PARSED_BUSY,
};

static enum parsed read_sample(const struct etw_decoder *self, const struct etw_record *record,
                               struct etw_sample *sample)
{
    struct cursor payload = etw_payload(record);
    *sample = (struct etw_sample){.ticks = record->timestamp,
                                  .address = etw_payload_pointer(&payload, record),
                                  .pid = UINT32_MAX,
                                  .cpu = record->cpu,
                                  .pointer_size = record->pointer_size};
    sample->is_in_kernel =
        etw_metadata_is_kernel(&self->metadata, sample->address, record->pointer_size);
    sample->tid = cursor_u32(&payload);
    uint64_t count = cursor_u16(&payload);
    uint8_t flags = cursor_u8(&payload);
    uint64_t period = self->totals.period;
    sample->weight = count > 1 ? count * (period ? period : DEFAULT_PERIOD) : period;
    if (payload.failed)
        return PARSED_MALFORMED;
    return sample->tid || flags & SAMPLE_IN_DPC_OR_ISR ? PARSED_BUSY : PARSED_IDLE;
}

static bool feed_perf_info(struct etw_decoder *self, const struct etw_record *record)
{
    if (record->opcode != OPCODE_SAMPLE) {
        set_period(self, read_period(record) ?: self->totals.period);
        return true;
    }
    struct etw_sample sample;
    enum parsed parsed = read_sample(self, record, &sample);
    self->totals.idle_samples += parsed == PARSED_IDLE;
    self->totals.samples += parsed == PARSED_BUSY;
    if (parsed != PARSED_MALFORMED)
        etw_gaps_add_sample(&self->schedule.gaps, sample.cpu, sample.tid, sample.ticks);
    if (parsed == PARSED_BUSY) {
        etw_queue_add(&self->samples.timed, sample);
        etw_schedule_see_running(&self->schedule, sample.tid, sample.cpu);
    }
    return parsed != PARSED_MALFORMED;
}

void etw_decoder_feed(struct etw_decoder *decoder, const struct etw_record *record)
{
    enum etw_provider provider = etw_provider_of(record);
    bool is_valid = true;
    if (provider == ETW_PERF_INFO)
        is_valid = feed_perf_info(decoder, record);
    else if (provider == ETW_STACK_WALK)
        is_valid = etw_samples_read_stack(&decoder->samples, record);
    else if (provider == ETW_DISK_IO)
        is_valid = etw_io_read_disk(&decoder->io, record);
    else if (provider == ETW_FILE_IO)
        is_valid = etw_io_read_file(&decoder->io, record);
    else if (!decoder->has_previewed)
        is_valid = etw_metadata_read(&decoder->metadata, provider, record);
    if (provider == ETW_THREAD)
        is_valid &= etw_schedule_read(&decoder->schedule, record);
    decoder->totals.malformed_records += !is_valid;
    send_ready(decoder, record->timestamp);
}

void etw_decoder_finish(struct etw_decoder *decoder)
{
    etw_gaps_finish(&decoder->schedule.gaps, decoder->outline.last_ticks);
    do {
        while (etw_queue_oldest(&decoder->samples.timed) ||
               etw_queue_oldest(&decoder->samples.others))
            send_first(decoder, first_queue(decoder));
    } while (etw_schedule_close_next(&decoder->schedule));
    etw_emitter_release(&decoder->emitter, NULL);
    send_metadata(decoder, UINT64_MAX);
}

struct etw_totals etw_decoder_totals(const struct etw_decoder *decoder)
{
    struct etw_totals totals = decoder->totals;
    totals.has_switches = decoder->schedule.gaps.has_switches;
    totals.gaps = (struct switch_gaps){etw_gaps_count(&decoder->schedule.gaps),
                                       decoder->emitter.unknown_time};
    return totals;
}

static void widen(uint64_t *first, uint64_t *last, uint64_t ticks)
{
    *first = MIN(*first ?: UINT64_MAX, ticks);
    *last = MAX(*last, ticks);
}

static void preview_sample(struct etw_decoder *self, const struct etw_record *record)
{
    struct etw_sample sample;
    enum parsed parsed = read_sample(self, record, &sample);
    widen(&self->outline.first_ticks, &self->outline.last_ticks, record->timestamp);
    if (parsed == PARSED_MALFORMED)
        return;
    if (parsed == PARSED_BUSY) {
        self->outline.samples++;
        map_put(&self->previewed, sample.tid, 0, map_get(&self->previewed, sample.tid, 0) + 1);
    }
    etw_samples_preview(&self->samples, &sample);
    etw_gaps_add_sample(&self->schedule.gaps, sample.cpu, sample.tid, sample.ticks);
}

void etw_decoder_preview(struct etw_decoder *decoder, const struct etw_record *record)
{
    struct etw_outline *outline = &decoder->outline;
    enum etw_provider provider = etw_provider_of(record);
    if (provider == ETW_STACK_WALK) {
        etw_samples_read_stack(&decoder->samples, record);
    } else if (provider == ETW_THREAD && etw_schedule_preview(&decoder->schedule, record)) {
        outline->switches++;
        widen(&outline->first_ticks, &outline->last_ticks, record->timestamp);
    } else if (provider == ETW_DISK_IO && etw_io_preview_disk(&decoder->io, record)) {
        outline->disk_requests++;
        widen(&decoder->first_request, &decoder->last_request, record->timestamp);
    } else if (provider == ETW_FILE_IO) {
        etw_io_preview_file(&decoder->io, record);
    } else if (provider != ETW_PERF_INFO) {
        decoder->totals.malformed_records +=
            !etw_metadata_read(&decoder->metadata, provider, record);
    } else if (record->opcode != OPCODE_SAMPLE) {
        if (!outline->period || !outline->samples)
            outline->period = read_period(record) ?: outline->period;
        set_period(decoder, read_period(record) ?: decoder->totals.period);
    } else {
        preview_sample(decoder, record);
    }
}

struct etw_outline etw_decoder_outline(const struct etw_decoder *decoder)
{
    struct etw_outline outline = decoder->outline;
    outline.period = outline.period ?: DEFAULT_PERIOD;
    outline.first_ticks = outline.first_ticks ?: decoder->first_request;
    outline.last_ticks = outline.last_ticks ?: decoder->last_request;
    outline.reports = decoder->metadata.report_count;
    if (!outline.last_ticks && outline.reports) {
        outline.first_ticks = decoder->metadata.first_clr_ticks;
        outline.last_ticks = decoder->metadata.last_clr_ticks;
    }
    outline.host = decoder->metadata.host;
    outline.product = decoder->metadata.product;
    return outline;
}

etw_processes etw_decoder_processes(const struct etw_decoder *decoder)
{
    return etw_processes_list(&decoder->metadata, &decoder->previewed);
}

void etw_decoder_set_clock(struct etw_decoder *decoder, struct etw_clock clock)
{
    decoder->clock = clock;
}

void etw_decoder_rewind(struct etw_decoder *decoder, bool has_losses)
{
    decoder->has_previewed = true;
    decoder->emitter.knows_files = true;
    struct etw_gaps *gaps = &decoder->schedule.gaps;
    etw_gaps_finish(gaps, decoder->outline.last_ticks);
    etw_gaps_rewind(gaps);
    gaps->has_losses |= has_losses;
    set_period(decoder, decoder->outline.period);
    etw_samples_rewind(&decoder->samples, gaps->has_losses);
    etw_files_rewind(&decoder->files);
    etw_history_rewrite(&decoder->metadata);
}
