#include "recording/writer.h"

#include <errno.h>

#include "model/call.h"
#include "os/os.h"
#include "recording/encoder.h"
#include "recording/node_cache.h"

/* A cache that reaches its limit is cleared, and its entries are written again under new numbers
 * when they recur. A map's limit is the most that it holds before it would double. In the
 * budget's final stages no frame or node is evicted, and the budget bounds them. */
enum {
    MAX_CACHED_FRAMES = 96 << 10,
    MAX_CACHED_NODES = 640 << 10,
    MAX_CACHED_CHAINS = 96 << 10,
    MAX_CACHED_STACKS = 24 << 10,
};

/* Up to this many new nodes, their inlined calls are counted only once they are written. */
enum {
    MAX_UNWEIGHED_NODES = 256,
};

struct path_step {
    struct frame frame;
    uint32_t node;
};

struct recording_writer {
    struct encoder encoder;
    struct stack_budget budget;
    bool has_dropped_inlining;
    uint64_t size;
    uint64_t sample_count;
    uint64_t max_bytes;
    uint64_t period;
    uint32_t module_count;
    uint32_t thread_count;
    uint32_t frame_count;
    struct map frames;
    ARRAY(uint64_t) offsets; /* of the frames in the map, which are the newest */
    struct node_cache nodes;
    struct map stacks;            /* by a digest of all their frames */
    ARRAY(struct path_step) path; /* the last stack, root first */
    ARRAY(uint32_t) inner_nodes;
};

struct recording_writer *recording_writer_create(void)
{
    struct recording_writer *writer = heap_allocate(1, sizeof(*writer));
    return writer;
}

void recording_writer_destroy(struct recording_writer *writer)
{
    if (!writer)
        return;
    encoder_deinit(&writer->encoder);
    map_deinit(&writer->frames);
    array_deinit(&writer->offsets);
    node_cache_deinit(&writer->nodes);
    map_deinit(&writer->stacks);
    array_deinit(&writer->path);
    array_deinit(&writer->inner_nodes);
    stack_budget_deinit(&writer->budget);
    free(writer);
}

static void end_record(struct recording_writer *writer, struct section *section, uint64_t cost)
{
    section_put(section, ATTRIBUTES_END);
    encoder_end_record(&writer->encoder, cost);
}

uint32_t recording_writer_add_module(struct recording_writer *writer, const struct module *module)
{
    struct section *section = &writer->encoder.sections[SECTION_MODULES];
    section_put(section, module->kind);
    encoder_put_string(&writer->encoder, section, module->path);
    section_put_attribute(section, ATTRIBUTE_MODULE_BUILD_ID, module->build_id.size, 0);
    buffer_append(&section->bytes, module->build_id.bytes, module->build_id.size);
    section_put_attribute(section, ATTRIBUTE_MODULE_TIME, module->stamp.time, 0);
    section_put_attribute(section, ATTRIBUTE_MODULE_SIZE, module->stamp.size, 0);
    section_put_attribute(section, ATTRIBUTE_MODULE_DEBUG_CRC, module->debug_crc, 0);
    section_put_attribute(section, ATTRIBUTE_MODULE_RUNTIME, module->runtime, 0);
    size_t length =
        section_put_text_attribute(section, ATTRIBUTE_MODULE_DEBUG_PATH, module->debug_path);
    end_record(writer, section, COST_MODULE + length);
    return ++writer->module_count;
}

uint32_t recording_writer_add_thread(struct recording_writer *writer, const struct thread *thread)
{
    struct section *section = &writer->encoder.sections[SECTION_THREADS];
    section_put(section, thread->pid);
    section_put_delta(section, thread->tid);
    encoder_put_string(&writer->encoder, section, thread->name);
    encoder_put_string(&writer->encoder, section, thread->process_name);
    end_record(writer, section, COST_THREAD);
    return ++writer->thread_count;
}

/* With the offset, this tells frames apart. It fits in 32 bits, as modules are limited. */
static uint64_t frame_key(const struct frame *frame)
{
    return (uint64_t)frame->module << 1 | frame->guessed;
}

static void put_frame(struct recording_writer *writer, const struct frame *frame)
{
    struct section *section = &writer->encoder.sections[SECTION_FRAMES];
    if (frame->module != section->state.module)
        section->state = (struct section_state){.module = frame->module};
    section_put(section, frame->module);
    section_put_delta(section, frame->offset);
    section_put_attribute(section, ATTRIBUTE_FRAME_GUESSED, frame->guessed, false);
    end_record(writer, section, COST_FRAME);
}

static struct stack_budget *current_budget(struct recording_writer *writer)
{
    writer->budget.table_cost = writer->encoder.table_cost;
    return &writer->budget;
}

static bool must_evict(struct recording_writer *writer, size_t count, size_t limit)
{
    return count >= limit && !stack_budget_allowance(current_budget(writer), 0).is_final;
}

static uint32_t find_frame(const struct recording_writer *writer, const struct frame *frame)
{
    return (uint32_t)map_get(&writer->frames, frame_key(frame), frame->offset);
}

static uint32_t intern_frame(struct recording_writer *writer, const struct frame *frame,
                             struct frame_listener *listener)
{
    uint32_t number = find_frame(writer, frame);
    if (number)
        return number;
    if (must_evict(writer, writer->frames.count, MAX_CACHED_FRAMES)) {
        map_deinit(&writer->frames);
        writer->offsets.count = 0;
    }
    number = ++writer->frame_count;
    map_put(&writer->frames, frame_key(frame), frame->offset, number);
    array_push(&writer->offsets, frame->offset);
    stack_budget_add_frame(&writer->budget);
    put_frame(writer, frame);
    if (listener)
        listener->on_new_frame(listener, number, frame);
    return number;
}

static uint32_t add_node(struct recording_writer *writer, uint32_t parent,
                         const struct frame *frame, struct frame_listener *listener)
{
    if (must_evict(writer, writer->nodes.chained.count, MAX_CACHED_NODES) ||
        must_evict(writer, writer->nodes.heads.count, MAX_CACHED_CHAINS))
        node_cache_clear(&writer->nodes);
    uint32_t frame_number = intern_frame(writer, frame, listener);
    uint32_t number = node_cache_add(&writer->nodes, parent, frame_number);
    stack_budget_add_node(&writer->budget, frame_number);

    struct section *section = &writer->encoder.sections[SECTION_NODES];
    section_put(section, parent ? number - parent : 0);
    section_put_reference(section, frame_number);
    encoder_end_record(&writer->encoder, COST_NODE);
    return number;
}

/* A stack on its way into the tree: the first `left` frames still have to go below `node`. */
struct descent {
    uint32_t node;
    const struct frame *frames;
    size_t left;
    uint32_t *nodes; /* or NULL */
};

static void step_to(struct descent *descent, uint32_t node)
{
    descent->node = node;
    descent->left--;
    if (descent->nodes)
        descent->nodes[descent->left] = node;
}

static void follow_known_nodes(const struct recording_writer *writer, struct descent *descent)
{
    while (descent->left) {
        uint32_t frame = find_frame(writer, &descent->frames[descent->left - 1]);
        uint32_t node = frame ? node_cache_find(&writer->nodes, descent->node, frame) : 0;
        if (!node)
            return;
        step_to(descent, node);
    }
}

static uint32_t add_nodes(struct recording_writer *writer, struct descent *descent,
                          struct frame_listener *listener)
{
    while (descent->left)
        step_to(descent,
                add_node(writer, descent->node, &descent->frames[descent->left - 1], listener));
    return descent->node;
}

static uint64_t calls_to_add(const struct recording_writer *writer, const struct descent *descent)
{
    if (descent->left <= MAX_UNWEIGHED_NODES)
        return descent->left;
    uint64_t calls = 0;
    for (size_t index = 0; index < descent->left; index++)
        calls +=
            stack_budget_locations(&writer->budget, find_frame(writer, &descent->frames[index]));
    return calls;
}

static uint64_t digest_of(const struct descent *descent)
{
    uint64_t digest = descent->node;
    for (const struct frame *frame = descent->frames; frame < descent->frames + descent->left;
         frame++)
        digest = map_mix(map_mix(digest ^ frame->offset) + frame_key(frame));
    return digest;
}

static uint32_t add_innermost(struct recording_writer *writer, const struct frame *frames,
                              size_t count, struct stack_allowance allowance,
                              struct frame_listener *listener)
{
    struct descent descent = {.frames = frames, .left = MIN(count, allowance.kept_frames)};
    follow_known_nodes(writer, &descent);
    return descent.left && !allowance.adds_cut ? 0 : add_nodes(writer, &descent, listener);
}

static bool is_spent(struct recording_writer *writer)
{
    return stack_budget_allowance(current_budget(writer), 0).cuts_known;
}

struct interned_stack recording_writer_extend_stack(struct recording_writer *writer,
                                                    uint32_t parent, size_t depth,
                                                    const struct frame *frames, size_t count,
                                                    uint32_t *nodes,
                                                    struct frame_listener *listener)
{
    if (depth + count > RECORDING_MAX_DEPTH)
        writer->encoder.failure = "a stack is deeper than a recording can hold";
    if (writer->encoder.failure || depth + count == 0)
        return (struct interned_stack){0};
    struct descent descent = {parent, frames, count, nodes};
    if (!is_spent(writer))
        follow_known_nodes(writer, &descent);
    if (!descent.left)
        return (struct interned_stack){descent.node, false};

    struct stack_budget *budget = current_budget(writer);
    uint64_t calls = calls_to_add(writer, &descent);
    struct stack_allowance allowance = stack_budget_allowance(budget, calls);
    if (descent.left <= allowance.new_nodes ||
        stack_budget_admits_repeat(budget, digest_of(&descent), calls))
        return (struct interned_stack){add_nodes(writer, &descent, listener), false};
    uint32_t node = add_innermost(writer, frames, count, allowance, listener);
    bool is_cut = !node || depth + count > allowance.kept_frames;
    if (!is_cut && nodes)
        nodes[0] = node; /* a stack of one frame */
    return (struct interned_stack){node, is_cut};
}

static bool frames_equal(const struct frame *one, const struct frame *other)
{
    return one->offset == other->offset && one->module == other->module &&
           one->guessed == other->guessed;
}

static struct interned_stack intern_path(struct recording_writer *writer,
                                         const struct frame *frames, size_t count,
                                         struct frame_listener *listener)
{
    array_reserve(&writer->path, count);
    struct path_step *path = writer->path.items;
    size_t comparable = MIN(count, writer->path.count);
    size_t depth = 0;
    while (depth < comparable && frames_equal(&path[depth].frame, &frames[count - 1 - depth]))
        depth++;
    array_reserve(&writer->inner_nodes, count - depth);
    uint32_t *nodes = writer->inner_nodes.items;
    struct interned_stack stack = recording_writer_extend_stack(
        writer, depth ? path[depth - 1].node : 0, depth, frames, count - depth, nodes, listener);
    /* A stack that is a prefix of the last leaves its deeper steps valid, as recursion needs. */
    if (stack.is_cut || !stack.node || depth == count)
        return stack;
    writer->path.count = count;
    for (; depth < count; depth++)
        path[depth] = (struct path_step){frames[count - 1 - depth], nodes[count - 1 - depth]};
    return stack;
}

struct interned_stack recording_writer_add_stack(struct recording_writer *writer,
                                                 const struct frame *frames, size_t count,
                                                 struct frame_listener *listener)
{
    if (!count)
        return (struct interned_stack){0};
    /* A digest of the whole stack finds it in one look-up, where walking its nodes would miss the
     * CPU's cache at each. The seeds are randomised addresses. */
    uint64_t digest[] = {(uintptr_t)writer, (uintptr_t)intern_path};
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        digest[0] = map_mix(map_mix(digest[0] ^ frame->offset) + frame_key(frame));
        digest[1] = map_mix(map_mix(digest[1] ^ frame_key(frame)) + frame->offset);
    }
    uint32_t node = (uint32_t)map_get(&writer->stacks, digest[0], digest[1]);
    if (node && !is_spent(writer))
        return (struct interned_stack){node, false};
    struct interned_stack stack = intern_path(writer, frames, count, listener);
    if (stack.is_cut || !stack.node)
        return stack;
    if (writer->stacks.count >= MAX_CACHED_STACKS)
        map_deinit(&writer->stacks);
    map_put(&writer->stacks, digest[0], digest[1], stack.node);
    return stack;
}

static void put_location_modules(struct recording_writer *writer, const struct location *locations,
                                 uint32_t count)
{
    while (count && !locations[count - 1].module)
        count--;
    CLEANUP(buffer_deinit) struct buffer numbers = {0};
    for (uint32_t index = 0; index < count; index++)
        buffer_append_uleb128(&numbers,
                              encoder_add_string(&writer->encoder, locations[index].module));
    struct section *section = &writer->encoder.sections[SECTION_NAMES];
    section_put_attribute(section, ATTRIBUTE_NAME_MODULES, numbers.size, 0);
    buffer_append(&section->bytes, numbers.bytes, numbers.size);
}

static uint32_t fit_locations(struct recording_writer *writer, uint32_t frame, uint32_t count)
{
    uint32_t fitting = stack_budget_name_frame(current_budget(writer), frame, count);
    if (fitting < count && !writer->has_dropped_inlining) {
        writer->has_dropped_inlining = true;
        recording_writer_add_log(writer, 0, LOG_LEVEL_WARNING,
                                 "the stacks are too many to show every inlined call, so some "
                                 "count as the function that they are inlined in; record for "
                                 "less time, or with a lower -F");
    }
    return MIN(count, fitting);
}

/* The most locations that the frame can have in a report. */
static uint32_t count_locations(const struct frame_name *name)
{
    uint32_t count = name->count;
    for (uint32_t index = 0; name->shared && index < name->shared->count; index++)
        count = MAX(count, name->shared->functions[index].count);
    return MIN(count, FRAME_MAX_LOCATIONS);
}

/* Each function keeps its outermost `room` locations. Returns the cost in a reader's tables. */
static uint64_t put_shared_code(struct encoder *encoder, const struct shared_code *shared,
                                uint32_t room)
{
    CLEANUP(buffer_deinit) struct buffer numbers = {0};
    uint64_t cost = 0;
    buffer_append_uleb128(&numbers, shared->total);
    buffer_append_uleb128(&numbers, shared->count);
    for (uint32_t index = 0; index < shared->count; index++) {
        const struct frame_name *name = &shared->functions[index];
        uint32_t count = MIN(name->count, room);
        buffer_append_uleb128(&numbers, encoder_add_string(encoder, name->callee));
        buffer_append_uleb128(&numbers, count);
        for (uint32_t at = name->count - count; at < name->count; at++) {
            const struct location *location = &name->locations[at];
            buffer_append_uleb128(&numbers, encoder_add_string(encoder, location->function));
            buffer_append_uleb128(&numbers, encoder_add_string(encoder, location->file));
            buffer_append_uleb128(&numbers, location->line);
        }
        cost += COST_FRAME + (uint64_t)count * COST_LOCATION;
    }
    struct section *section = &encoder->sections[SECTION_NAMES];
    section_put_attribute(section, ATTRIBUTE_NAME_SHARED, numbers.size, 0);
    buffer_append(&section->bytes, numbers.bytes, numbers.size);
    return cost;
}

void recording_writer_name_frame(struct recording_writer *writer, uint32_t number,
                                 const struct frame_name *name)
{
    size_t age = writer->frame_count - number;
    bool is_cached = age < writer->offsets.count;
    uint64_t offset = is_cached ? writer->offsets.items[writer->offsets.count - 1 - age] : 0;
    uint32_t room = fit_locations(writer, number, count_locations(name));
    uint32_t count = MIN(name->count, room);

    struct section *section = &writer->encoder.sections[SECTION_NAMES];
    section_put_delta(section, number);
    section_put(section, is_cached ? offset - name->start : 0);
    section_put(section, count);
    for (uint32_t index = name->count - count; index < name->count; index++) {
        const struct location *location = &name->locations[index];
        encoder_put_string(&writer->encoder, section, location->function);
        encoder_put_string(&writer->encoder, section, location->file);
        section_put(section, location->line);
    }
    section_put_attribute(section, ATTRIBUTE_NAME_CAUSE, name->cause, UNNAMED_PENDING);
    section_put_attribute(section, ATTRIBUTE_NAME_KIND, name->kind, CODE_PLAIN);
    section_put_attribute(section, ATTRIBUTE_NAME_HAS_DEBUG_FILE, name->has_debug_file, false);
    if (count)
        put_location_modules(writer, &name->locations[name->count - count], count);
    if (!is_cached) {
        section_put(section, ATTRIBUTE_NAME_START);
        section_put(section, name->start);
    }
    section_put_attribute(section, ATTRIBUTE_NAME_CALLEE,
                          encoder_add_string(&writer->encoder, name->callee), 0);
    uint64_t cost = name->shared ? put_shared_code(&writer->encoder, name->shared, room) : 0;
    end_record(writer, section, cost + (uint64_t)count * COST_LOCATION);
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
    if (sample->kind == SAMPLE_WAIT || sample->kind == SAMPLE_DISK_REQUEST)
        put_wait(&writer->encoder, section, sample);
    stack_budget_add_sample(&writer->budget, sample);
    writer->sample_count += sample->kind != SAMPLE_CPU_CLOCK && !sample_is_unsampled(sample);
    end_record(writer, section, 0);
}

static void add_log_entry(struct recording_writer *writer, uint64_t time, enum log_level level,
                          const char *message, uint64_t pause)
{
    struct section *section = &writer->encoder.sections[SECTION_LOG];
    section_put(section, time);
    section_put(section, level);
    encoder_put_string(&writer->encoder, section, message);
    section_put_attribute(section, ATTRIBUTE_LOG_PAUSE, pause, 0);
    end_record(writer, section, COST_LOG_ENTRY + (pause ? COST_PAUSE : 0));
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
    writer->budget.limit = bytes;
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
    stack_budget_set_analysis(&writer->budget, header->analysis);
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
    stack_budget_deinit(&writer->budget);
    writer->budget = budget;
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
