#include "recording/writer.h"

#include <errno.h>

#include "model/call.h"
#include "os/os.h"
#include "recording/name_record.h"

struct recording_writer {
    struct encoder encoder;
    struct stack_tree stacks;
    bool has_dropped_inlining;
    uint64_t size;
    uint64_t sample_count;
    uint64_t max_bytes;
    uint64_t period;
    uint32_t module_count;
    uint32_t thread_count;
};

struct recording_writer *recording_writer_create(void)
{
    struct recording_writer *writer = heap_allocate(1, sizeof(*writer));
    writer->stacks.encoder = &writer->encoder;
    return writer;
}

void recording_writer_destroy(struct recording_writer *writer)
{
    if (!writer)
        return;
    encoder_deinit(&writer->encoder);
    stack_tree_deinit(&writer->stacks);
    free(writer);
}

uint32_t recording_writer_add_module(struct recording_writer *writer, const struct module *module)
{
    struct section *section = &writer->encoder.sections[SECTION_MODULES];
    section_put(section, module->kind);
    encoder_put_string(&writer->encoder, section, module->path);
    section_put_bytes_attribute(section, ATTRIBUTE_MODULE_BUILD_ID, module->build_id.bytes,
                                module->build_id.size);
    section_put_attribute(section, ATTRIBUTE_MODULE_TIME, module->stamp.time, 0);
    section_put_attribute(section, ATTRIBUTE_MODULE_SIZE, module->stamp.size, 0);
    section_put_attribute(section, ATTRIBUTE_MODULE_DEBUG_CRC, module->debug_crc, 0);
    section_put_attribute(section, ATTRIBUTE_MODULE_RUNTIME, module->runtime, 0);
    section_put_attribute(section, ATTRIBUTE_MODULE_HOST_OF, module->host_of, 0);
    size_t length =
        section_put_text_attribute(section, ATTRIBUTE_MODULE_DEBUG_PATH, module->debug_path);
    encoder_end_attributes(&writer->encoder, section, COST_MODULE + length);
    return ++writer->module_count;
}

uint32_t recording_writer_add_thread(struct recording_writer *writer, const struct thread *thread)
{
    struct section *section = &writer->encoder.sections[SECTION_THREADS];
    section_put(section, thread->pid);
    section_put_delta(section, thread->tid);
    encoder_put_string(&writer->encoder, section, thread->name);
    encoder_put_string(&writer->encoder, section, thread->process_name);
    encoder_end_attributes(&writer->encoder, section, COST_THREAD);
    return ++writer->thread_count;
}

struct interned_stack recording_writer_add_stack(struct recording_writer *writer,
                                                 const struct frame *frames, size_t count,
                                                 struct frame_listener *listener)
{
    return stack_tree_add(&writer->stacks, frames, count, listener);
}

struct interned_stack recording_writer_extend_stack(struct recording_writer *writer,
                                                    uint32_t parent, size_t depth,
                                                    const struct frame *frames, size_t count,
                                                    uint32_t *nodes,
                                                    struct frame_listener *listener)
{
    return stack_tree_extend(&writer->stacks, parent, depth, frames, count, nodes, listener);
}

static uint32_t fit_locations(struct recording_writer *writer, uint32_t frame, uint32_t count)
{
    uint32_t fitting = stack_budget_name_frame(stack_tree_budget(&writer->stacks), frame, count);
    if (fitting < count && !writer->has_dropped_inlining) {
        writer->has_dropped_inlining = true;
        recording_writer_add_log(writer, 0, LOG_LEVEL_WARNING,
                                 "the stacks are too many to show every inlined call, so some "
                                 "count as the function that they are inlined in; record for "
                                 "less time, or with a lower -F");
    }
    return MIN(count, fitting);
}

void recording_writer_name_frame(struct recording_writer *writer, uint32_t number,
                                 const struct frame_name *name)
{
    uint32_t room = fit_locations(writer, number, name_record_locations(name));
    name_record_put(&writer->encoder, number, stack_tree_frame_offset(&writer->stacks, number),
                    name, room);
}

static void put_string_attribute(struct encoder *encoder, struct section *section,
                                 enum attribute_key key, const char *text)
{
    if (!text)
        return;
    section_put(section, key);
    section_put(section, encoder_add_string(encoder, text));
}

static void put_wait(struct encoder *encoder, struct section *section, const struct sample *sample)
{
    const struct wait *wait = &sample->wait;
    section_put_attribute(section, ATTRIBUTE_WAIT_KIND, wait->kind, WAIT_OTHER);
    section_put_attribute(section, ATTRIBUTE_WAIT_FLAGS, wait->flags, 0);
    section_put_attribute(section, ATTRIBUTE_WAIT_LENGTH, wait->length, sample->weight);
    section_put_attribute(section, ATTRIBUTE_WAIT_ADDRESS, wait->address, 0);
    section_put_attribute(section, ATTRIBUTE_WAIT_BYTES, wait->bytes, 0);
    put_string_attribute(encoder, section, ATTRIBUTE_WAIT_OBJECT, wait->object);
    put_string_attribute(encoder, section, ATTRIBUTE_WAIT_DEVICE, wait->device);
    section_put_attribute(section, ATTRIBUTE_WAIT_VARIABLE, sample->variable, 0);
    section_put_attribute(section, ATTRIBUTE_WAKER_THREAD, sample->waker.thread, 0);
    section_put_attribute(section, ATTRIBUTE_WAKER_STACK, sample->waker.stack, 0);
    section_put_attribute(section, ATTRIBUTE_WAKER_END, sample->waker.end, STACK_WHOLE);
}

void recording_writer_add_sample(struct recording_writer *writer, const struct sample *sample)
{
    struct section *section = &writer->encoder.sections[SECTION_SAMPLES];
    section_put_delta(section, sample->time / MICROSECOND);
    section_put(section, sample->thread);
    section_put_reference(section, sample->stack);
    bool is_extrapolated = sample->kind == SAMPLE_CALL && (sample->flags & CALL_IS_EXTRAPOLATED);
    section_put_attribute(section, ATTRIBUTE_SAMPLE_KIND,
                          is_extrapolated ? STORED_KIND_EXTRAPOLATED_CALLS : sample->kind,
                          SAMPLE_CPU);
    section_put_attribute(section, ATTRIBUTE_SAMPLE_END, sample->end, STACK_WHOLE);
    section_put_attribute(section, ATTRIBUTE_SAMPLE_WEIGHT, sample->weight, writer->period);
    section_put_attribute(section, ATTRIBUTE_RUNNING_READY, sample->off_cpu.ready, 0);
    section_put_attribute(section, ATTRIBUTE_RUNNING_BLOCKED, sample->off_cpu.blocked, 0);
    section_put_attribute(section, ATTRIBUTE_RUNNING_MISSED, sample->off_cpu.missed_events, 0);
    section_put_attribute(section, ATTRIBUTE_SAMPLE_FLAGS, sample->flags, 0);
    put_string_attribute(&writer->encoder, section, ATTRIBUTE_SAMPLE_EVENT, sample->event);
    section_put_attribute(section, ATTRIBUTE_CLOCK_EXPLAINED, sample->explained, 0);
    put_string_attribute(&writer->encoder, section, ATTRIBUTE_SAMPLE_LABEL, sample->label);
    if (sample->kind == SAMPLE_GC_PAUSE) {
        section_put_attribute(section, ATTRIBUTE_WAIT_LENGTH, sample->wait.length, sample->weight);
        section_put_attribute(section, ATTRIBUTE_PAUSE_COUNT, sample->pause_count, 1);
    }
    if (sample_kind_has_wait(sample->kind))
        put_wait(&writer->encoder, section, sample);
    if (sample->kind == SAMPLE_CPU_CLOCK && sample->off_cpu.ready)
        section_put_attribute(section, ATTRIBUTE_WAIT_LENGTH, sample->wait.length, sample->weight);
    stack_budget_add_sample(&writer->stacks.budget, sample);
    writer->sample_count += sample->kind != SAMPLE_CPU_CLOCK && !sample_is_runtime_report(sample) &&
                            !sample_is_unsampled(sample);
    encoder_end_attributes(&writer->encoder, section, 0);
}

void recording_writer_add_load(struct recording_writer *writer, const struct cpu_load *load)
{
    struct section *section = &writer->encoder.sections[SECTION_LOAD];
    section_put(section, load->time);
    section_put(section, load->length);
    for (unsigned amount = 0; amount < LOAD_AMOUNT_COUNT; amount++)
        section_put_attribute(section, ATTRIBUTE_LOAD_FIRST_AMOUNT + 2 * amount,
                              load->amounts[amount], 0);
    CLEANUP(buffer_deinit) struct buffer neighbours = {0};
    for (size_t index = 0; index < MAX_NEIGHBOURS && load->neighbours[index].time; index++) {
        const struct neighbour *neighbour = &load->neighbours[index];
        buffer_append_uleb128(&neighbours, neighbour->pid);
        buffer_append_uleb128(&neighbours, encoder_add_string(&writer->encoder, neighbour->name));
        buffer_append_uleb128(&neighbours, neighbour->time);
    }
    section_put_bytes_attribute(section, ATTRIBUTE_LOAD_NEIGHBOURS, neighbours.bytes,
                                neighbours.size);
    encoder_end_attributes(&writer->encoder, section, 0);
}

static void add_log_entry(struct recording_writer *writer, uint64_t time, enum log_level level,
                          const char *message, uint64_t pause)
{
    struct section *section = &writer->encoder.sections[SECTION_LOG];
    section_put(section, time);
    section_put(section, level);
    encoder_put_string(&writer->encoder, section, message);
    section_put_attribute(section, ATTRIBUTE_LOG_PAUSE, pause, 0);
    encoder_end_attributes(&writer->encoder, section, COST_LOG_ENTRY + (pause ? COST_PAUSE : 0));
}

void recording_writer_add_log(struct recording_writer *writer, uint64_t time, enum log_level level,
                              const char *message)
{
    add_log_entry(writer, time, level, message, 0);
}

void recording_writer_add_pause(struct recording_writer *writer, struct run_pause pause,
                                const char *message)
{
    add_log_entry(writer, pause.time, LOG_LEVEL_INFO, message, pause.length);
}

struct recording_size recording_writer_size(const struct recording_writer *writer)
{
    uint64_t unflushed = writer->encoder.sealed.size + encoder_unsealed_size(&writer->encoder);
    return (struct recording_size){writer->size, unflushed, writer->sample_count};
}

void recording_writer_compress(struct recording_writer *writer)
{
    encoder_seal(&writer->encoder);
}

void recording_writer_compress_on(struct recording_writer *writer, struct work_queue *queue)
{
    writer->encoder.packing_queue = queue;
}

void recording_writer_limit(struct recording_writer *writer, uint64_t size)
{
    writer->max_bytes = size;
}

void recording_writer_set_budget(struct recording_writer *writer, uint64_t bytes)
{
    writer->stacks.budget.limit = bytes;
}

/* Empties `bytes` into the output. */
static struct error *write_out(struct recording_writer *writer, struct buffer *bytes,
                               struct buffer *output)
{
    size_t size = bytes->size;
    bytes->size = 0;
    if (writer->max_bytes && writer->size + size > writer->max_bytes) {
        struct error *error = error_new("the latest samples do not fit within its limit");
        error->code = ERANGE;
        return error;
    }
    writer->size += size;
    buffer_append(output, bytes->bytes, size);
    return writer->encoder.failure ? error_new("%s", writer->encoder.failure) : NULL;
}

struct error *recording_writer_begin(struct recording_writer *writer,
                                     const struct run_header *header, struct buffer *output)
{
    CLEANUP(buffer_deinit) struct buffer payload = {0};
    buffer_append_uleb128(&payload, header->wall_time);
    writer->period = header->period;
    stack_budget_set_analysis(&writer->stacks.budget, header->analysis);
    buffer_append_uleb128(&payload, writer->period);
    const char *texts[] = {header->host,   header->system, header->producer,
                           header->target, header->engine, header->analysis};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        encoder_append_text(&payload, texts[index]);
    if (header->interval) {
        buffer_append_uleb128(&payload, ATTRIBUTE_HEADER_INTERVAL);
        buffer_append_uleb128(&payload, header->interval);
    }
    buffer_append_uleb128(&payload, ATTRIBUTES_END);

    CLEANUP(buffer_deinit) struct buffer start = {0};
    buffer_append(&start, RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
    buffer_append_u32(&start, RECORDING_VERSION);
    encoder_pack(&writer->encoder, CHUNK_HEADER, &payload, 1, &start);
    return write_out(writer, &start, output);
}

void recording_writer_resume(struct recording_writer *writer, uint32_t string_count,
                             struct stack_budget budget)
{
    writer->encoder.strings_evicted = string_count;
    writer->encoder.table_cost = budget.table_cost;
    stack_budget_deinit(&writer->stacks.budget);
    writer->stacks.budget = budget;
}

struct error *recording_writer_drain(struct recording_writer *writer, struct buffer *output)
{
    encoder_seal(&writer->encoder);
    return write_out(writer, &writer->encoder.sealed, output);
}

/* A time that was measured is written even if it is 0. */
static void put_steal_throttle(struct encoder *encoder, struct section *section,
                               const struct steal_throttle *taken)
{
    put_string_attribute(encoder, section, ATTRIBUTE_HYPERVISOR, taken->hypervisor);
    if (taken->knows_stolen)
        section_put_attribute(section, ATTRIBUTE_STOLEN, taken->stolen, UINT64_MAX);
    section_put_attribute(section, ATTRIBUTE_STEAL_WANTED, taken->wanted, 0);
    put_string_attribute(encoder, section, ATTRIBUTE_STOLEN_NOTE, taken->stolen_note);
    if (taken->has_quota)
        section_put_attribute(section, ATTRIBUTE_THROTTLED, taken->throttled, UINT64_MAX);
    section_put_attribute(section, ATTRIBUTE_QUOTA_PERIODS, taken->periods, 0);
    section_put_attribute(section, ATTRIBUTE_THROTTLED_PERIODS, taken->throttled_periods, 0);
    put_string_attribute(encoder, section, ATTRIBUTE_QUOTA_NOTE, taken->quota_note);
}

struct error *recording_writer_flush(struct recording_writer *writer,
                                     const struct run_progress *progress, bool last,
                                     struct buffer *output)
{
    struct section *section = &writer->encoder.sections[SECTION_PROGRESS];
    section_put(section, progress->duration);
    section_put_attribute(section, ATTRIBUTE_PROGRESS_LOST, progress->lost_samples, 0);
    section_put_attribute(section, ATTRIBUTE_PROGRESS_LOST_TIME, progress->lost_time, 0);
    section_put_attribute(section, ATTRIBUTE_PROGRESS_LOST_HISTORY, progress->lost_history, 0);
    section_put_attribute(section, ATTRIBUTE_PROGRESS_MEAN_PERIOD, progress->rate.mean_period, 0);
    section_put_attribute(section, ATTRIBUTE_PROGRESS_MAX_PERIOD, progress->rate.max_period, 0);
    section_put_attribute(section, ATTRIBUTE_PROGRESS_MAX_FRAMES, progress->limits.max_frames, 0);
    section_put_attribute(section, ATTRIBUTE_PROGRESS_MAX_STACK, progress->limits.max_stack, 0);
    section_put_attribute(section, ATTRIBUTE_PROGRESS_CUT_COPY, progress->limits.cut_copy, 0);
    section_put_attribute(section, ATTRIBUTE_PROGRESS_GAPS, progress->gaps.count, 0);
    section_put_attribute(section, ATTRIBUTE_PROGRESS_GAP_TIME, progress->gaps.thread_time, 0);
    put_steal_throttle(&writer->encoder, section, &progress->steal_throttle);
    section_put(section, ATTRIBUTES_END);
    if (last)
        section_put(&writer->encoder.sections[SECTION_END], ATTRIBUTES_END);
    return recording_writer_drain(writer, output);
}
