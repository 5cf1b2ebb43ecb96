#include "recording/decoder.h"

#include "os/os.h"
#include "runtime/runtime_type.h"

/* A fault in a field fails the cursor and gives zero, so each record is checked once, at its end.
 */
struct input {
    struct cursor bytes;
    struct section_state state;
};

struct attribute {
    uint64_t key;
    uint64_t number;
    const uint8_t *bytes; /* `number` of them, for an odd key */
};

static inline uint64_t read_number(struct input *input)
{
    return cursor_uleb128(&input->bytes);
}

static inline uint64_t check_range(struct input *input, uint64_t value, uint64_t min, uint64_t max)
{
    if (value >= min && value <= max)
        return value;
    cursor_fail(&input->bytes);
    return 0;
}

static inline uint64_t read_delta(struct input *input)
{
    input->state.previous += (uint64_t)cursor_sleb128(&input->bytes);
    return input->state.previous;
}

/* An index into a table of `count` entries. */
static inline uint32_t read_reference(struct input *input, uint32_t min, size_t count)
{
    uint64_t code = read_number(input);
    uint64_t number = code & 1 ? input->state.highest + code / 2 + 1 : code / 2;
    number = check_range(input, number, min, count - 1);
    input->state.highest = MAX(input->state.highest, number);
    return (uint32_t)number;
}

static const char *read_string_reference(struct decoder *decoder, struct input *input)
{
    return decoder->strings.items[read_reference(input, 0, decoder->strings.count)];
}

static inline bool read_attribute(struct input *input, struct attribute *attribute)
{
    attribute->key = read_number(input);
    if (attribute->key == ATTRIBUTES_END)
        return false;
    attribute->number = read_number(input);
    attribute->bytes = attribute->key & 1 ? cursor_bytes(&input->bytes, attribute->number) : NULL;
    return !input->bytes.failed;
}

static void skip_attributes(struct input *input)
{
    for (struct attribute attribute; read_attribute(input, &attribute);)
        continue;
}

/* Whether the record that was just read is valid, and the tables have room for it. */
static bool accept_record(struct decoder *decoder, struct input *input, uint64_t cost)
{
    decoder->table_cost += cost;
    if (!input->bytes.failed && decoder->table_cost > RECORDING_MAX_TABLE_COST) {
        decoder->excess = "takes the tables past the limit of 384 MiB";
        decoder->recording->is_too_large = true;
        cursor_fail(&input->bytes);
    }
    return !input->bytes.failed;
}

static const char *read_text(struct decoder *decoder, struct input *input)
{
    const char *text = cursor_string(&input->bytes);
    size_t length = check_range(input, strlen(text), 0, RECORDING_MAX_STRING_SIZE);
    return arena_copy(&decoder->recording->storage, text, length);
}

static void read_string(struct decoder *decoder, struct input *input)
{
    const char *text = read_text(decoder, input);
    if (accept_record(decoder, input, COST_STRING + strlen(text)))
        array_push(&decoder->strings, text);
}

static void read_module(struct decoder *decoder, struct input *input)
{
    uint64_t kind = read_number(input);
    struct module module = {.kind = kind < MODULE_KIND_COUNT ? kind : MODULE_NATIVE};
    module.path = read_string_reference(decoder, input);
    struct attribute debug_path = {0};
    for (struct attribute attribute; read_attribute(input, &attribute);) {
        if (attribute.key == ATTRIBUTE_MODULE_BUILD_ID && attribute.number <= BUILD_ID_MAX_SIZE) {
            module.build_id = (struct build_id){.size = (uint8_t)attribute.number};
            memcpy(module.build_id.bytes, attribute.bytes, attribute.number);
        }
        if (attribute.key == ATTRIBUTE_MODULE_TIME)
            module.stamp.time = (uint32_t)check_range(input, attribute.number, 0, UINT32_MAX);
        if (attribute.key == ATTRIBUTE_MODULE_SIZE)
            module.stamp.size = (uint32_t)check_range(input, attribute.number, 0, UINT32_MAX);
        if (attribute.key == ATTRIBUTE_MODULE_DEBUG_CRC)
            module.debug_crc = (uint32_t)check_range(input, attribute.number, 0, UINT32_MAX);
        if (attribute.key == ATTRIBUTE_MODULE_DEBUG_PATH)
            debug_path = attribute;
        if (attribute.key == ATTRIBUTE_MODULE_RUNTIME && runtime_type_by_number(attribute.number))
            module.runtime = (uint32_t)attribute.number;
        if (attribute.key == ATTRIBUTE_MODULE_HOST_OF && runtime_type_by_number(attribute.number))
            module.host_of = (uint32_t)attribute.number;
    }
    size_t length = check_range(input, debug_path.number, 0, RECORDING_MAX_STRING_SIZE);
    if (!accept_record(decoder, input, COST_MODULE + length))
        return;
    if (length)
        module.debug_path = arena_copy(&decoder->recording->storage, debug_path.bytes, length);
    array_push(&decoder->recording->modules, module);
}

static void read_thread(struct decoder *decoder, struct input *input)
{
    struct thread thread;
    thread.pid = (uint32_t)check_range(input, read_number(input), 0, UINT32_MAX);
    thread.tid = (uint32_t)check_range(input, read_delta(input), 0, UINT32_MAX);
    thread.name = read_string_reference(decoder, input);
    thread.process_name = read_string_reference(decoder, input);
    skip_attributes(input);
    if (accept_record(decoder, input, COST_THREAD))
        array_push(&decoder->recording->threads, thread);
}

static void read_frame(struct decoder *decoder, struct input *input)
{
    struct recording *recording = decoder->recording;
    struct frame frame = {0};
    frame.module =
        (uint32_t)check_range(input, read_number(input), 1, recording->modules.count - 1);
    if (frame.module != input->state.module)
        input->state = (struct section_state){.module = frame.module};
    frame.offset = read_delta(input);
    for (struct attribute attribute; read_attribute(input, &attribute);) {
        if (attribute.key == ATTRIBUTE_FRAME_GUESSED)
            frame.guessed = attribute.number != 0;
    }
    if (accept_record(decoder, input, COST_FRAME))
        array_push(&recording->frames, (struct recorded_frame){frame, {.start = frame.offset}});
}

static bool read_location_modules(struct decoder *decoder, struct cursor numbers,
                                  struct location *locations, uint32_t count)
{
    for (uint32_t index = 0; index < count && numbers.left; index++) {
        uint64_t string = cursor_uleb128(&numbers);
        if (string >= decoder->strings.count)
            return false;
        locations[index].module = string ? decoder->strings.items[string] : NULL;
    }
    return !numbers.failed;
}

static const char *string_at(const struct decoder *decoder, struct input *input, uint64_t number)
{
    return decoder->strings.items[check_range(input, number, 0, decoder->strings.count - 1)];
}

static struct frame_name read_sharer(struct decoder *decoder, struct input *input)
{
    const char *callee = string_at(decoder, input, read_number(input));
    uint32_t count = (uint32_t)check_range(input, read_number(input), 1, FRAME_MAX_LOCATIONS);
    struct location *locations =
        arena_allocate(&decoder->recording->storage, count * sizeof(*locations));
    for (uint32_t index = 0; index < count; index++) {
        locations[index].function = string_at(decoder, input, read_number(input));
        locations[index].file = string_at(decoder, input, read_number(input));
        locations[index].line = (uint32_t)check_range(input, read_number(input), 0, UINT32_MAX);
    }
    return (struct frame_name){locations, count, .callee = *callee ? callee : NULL};
}

/* Call it once the rest of the name is read. False if the attribute is malformed. */
static bool read_shared_code(struct decoder *decoder, struct attribute attribute,
                             struct frame_name *name)
{
    struct arena *storage = &decoder->recording->storage;
    struct input input = {.bytes = cursor_over(attribute.bytes, attribute.number)};
    struct shared_code shared;
    shared.total = (uint32_t)check_range(&input, read_number(&input), 1, UINT32_MAX);
    shared.count = (uint32_t)check_range(&input, read_number(&input), 1, FRAME_MAX_SHARERS);
    struct frame_name *functions = arena_allocate(storage, shared.count * sizeof(*functions));
    for (uint32_t index = 0; index < shared.count; index++) {
        functions[index] = read_sharer(decoder, &input);
        functions[index].start = name->start;
        decoder->table_cost += COST_FRAME + (uint64_t)functions[index].count * COST_LOCATION;
    }
    shared.functions = functions;
    name->shared = arena_copy(storage, &shared, sizeof(shared));
    return !input.bytes.failed && name->count;
}

static void read_name(struct decoder *decoder, struct input *input)
{
    struct recording *recording = decoder->recording;
    size_t number = check_range(input, read_delta(input), 1, recording->frames.count - 1);
    struct recorded_frame *frame = &recording->frames.items[number];
    struct frame_name name = {.start = frame->frame.offset - read_number(input)};
    name.count = (uint32_t)check_range(input, read_number(input), 0, FRAME_MAX_LOCATIONS);
    struct location *locations =
        arena_allocate(&recording->storage, name.count * sizeof(*locations));
    for (uint32_t index = 0; index < name.count; index++) {
        locations[index] = (struct location){.function = read_string_reference(decoder, input)};
        locations[index].file = read_string_reference(decoder, input);
        locations[index].line = (uint32_t)check_range(input, read_number(input), 0, UINT32_MAX);
    }
    name.locations = locations;
    struct attribute shared = {0};
    for (struct attribute attribute; read_attribute(input, &attribute);) {
        if (attribute.key == ATTRIBUTE_NAME_START)
            name.start = attribute.number;
        if (attribute.key == ATTRIBUTE_NAME_CAUSE)
            name.cause =
                attribute.number < UNNAMED_CAUSE_COUNT ? attribute.number : UNNAMED_NO_SYMBOL;
        if (attribute.key == ATTRIBUTE_NAME_KIND && attribute.number < CODE_KIND_COUNT)
            name.kind = attribute.number;
        if (attribute.key == ATTRIBUTE_NAME_HAS_DEBUG_FILE)
            name.has_debug_file = attribute.number != 0;
        if (attribute.key == ATTRIBUTE_NAME_CALLEE && attribute.number)
            name.callee = string_at(decoder, input, attribute.number);
        if (attribute.key == ATTRIBUTE_NAME_SHARED)
            shared = attribute;
        if (attribute.key == ATTRIBUTE_NAME_MODULES &&
            !read_location_modules(decoder, cursor_over(attribute.bytes, attribute.number),
                                   locations, name.count))
            cursor_fail(&input->bytes);
    }
    if (shared.key && !read_shared_code(decoder, shared, &name))
        cursor_fail(&input->bytes);
    if (accept_record(decoder, input, (uint64_t)name.count * COST_LOCATION))
        frame->name = name;
}

static size_t node_count(const struct decoder *decoder)
{
    return decoder->dropped_nodes + decoder->recording->stacks.count;
}

static void read_node(struct decoder *decoder, struct input *input)
{
    struct recording *recording = decoder->recording;
    size_t number = node_count(decoder);
    uint64_t distance = check_range(input, read_number(input), 0, number - 1);
    struct stack_node node = {.parent = distance ? (uint32_t)(number - distance) : 0};
    node.frame = read_reference(input, 1, recording->frames.count);
    if (decoder->dropped_nodes) {
        check_range(input, number, 1, UINT32_MAX);
        if (!input->bytes.failed)
            array_push(&recording->stacks, node);
        return;
    }
    uint32_t depth = decoder->depths.items[node.parent] + 1;
    if (depth > RECORDING_MAX_DEPTH) {
        decoder->excess = "holds a stack past the limit of 2,097,152 frames";
        cursor_fail(&input->bytes);
    }
    if (accept_record(decoder, input, COST_NODE)) {
        array_push(&recording->stacks, node);
        array_push(&decoder->depths, depth);
    }
}

static enum stack_end known_end(uint64_t number)
{
    return number < STACK_END_COUNT ? number : STACK_CUT_OTHER;
}

static void read_wait_attribute(const struct decoder *decoder, struct input *input,
                                struct attribute attribute, struct sample *sample)
{
    const struct recording *recording = decoder->recording;
    uint64_t number = attribute.number;
    switch (attribute.key) {
    case ATTRIBUTE_WAIT_KIND:
        sample->wait.kind = number < WAIT_KIND_COUNT ? number : WAIT_OTHER;
        break;
    case ATTRIBUTE_WAIT_FLAGS:
        sample->wait.flags = (unsigned)number;
        break;
    case ATTRIBUTE_WAIT_LENGTH:
        sample->wait.length = number;
        break;
    case ATTRIBUTE_WAIT_ADDRESS:
        sample->wait.address = number;
        break;
    case ATTRIBUTE_WAIT_BYTES:
        sample->wait.bytes = number;
        break;
    case ATTRIBUTE_WAIT_OBJECT:
        sample->wait.object = string_at(decoder, input, number);
        break;
    case ATTRIBUTE_WAIT_DEVICE:
        sample->wait.device = string_at(decoder, input, number);
        break;
    case ATTRIBUTE_WAIT_VARIABLE:
        sample->variable = (uint32_t)check_range(input, number, 0, node_count(decoder) - 1);
        break;
    case ATTRIBUTE_WAKER_THREAD:
        sample->waker.thread =
            (uint32_t)check_range(input, number, 0, recording->threads.count - 1);
        break;
    case ATTRIBUTE_WAKER_STACK:
        sample->waker.stack = (uint32_t)check_range(input, number, 0, node_count(decoder) - 1);
        break;
    case ATTRIBUTE_RUNNING_READY:
        sample->off_cpu.ready = number;
        break;
    case ATTRIBUTE_RUNNING_BLOCKED:
        sample->off_cpu.blocked = number;
        break;
    case ATTRIBUTE_RUNNING_MISSED:
        sample->off_cpu.missed_events = number;
        break;
    case ATTRIBUTE_WAKER_END:
        sample->waker.end = known_end(number);
        break;
    default:
        break;
    }
}

static void read_sample(struct decoder *decoder, struct input *input)
{
    const struct recording *recording = decoder->recording;
    struct sample sample = decoder->blank_sample;
    sample.weight = recording->header.period;
    sample.wait.length = UINT64_MAX;
    sample.time = check_range(input, read_delta(input), 0, UINT64_MAX / MICROSECOND) * MICROSECOND;
    sample.thread =
        (uint32_t)check_range(input, read_number(input), 1, recording->threads.count - 1);
    sample.stack = read_reference(input, 0, node_count(decoder));
    uint64_t kind = SAMPLE_CPU;
    for (struct attribute attribute; read_attribute(input, &attribute);) {
        if (attribute.key == ATTRIBUTE_SAMPLE_KIND)
            kind = attribute.number;
        if (attribute.key == ATTRIBUTE_SAMPLE_END)
            sample.end = known_end(attribute.number);
        if (attribute.key == ATTRIBUTE_SAMPLE_WEIGHT)
            sample.weight = attribute.number;
        if (attribute.key == ATTRIBUTE_SAMPLE_FLAGS)
            sample.flags = (unsigned)attribute.number;
        if (attribute.key == ATTRIBUTE_SAMPLE_EVENT)
            sample.event = string_at(decoder, input, attribute.number);
        if (attribute.key == ATTRIBUTE_CLOCK_EXPLAINED)
            sample.explained = attribute.number;
        if (attribute.key == ATTRIBUTE_SAMPLE_LABEL)
            sample.label = string_at(decoder, input, attribute.number);
        if (attribute.key == ATTRIBUTE_PAUSE_COUNT)
            sample.pause_count = (uint32_t)check_range(input, attribute.number, 1, UINT32_MAX);
        read_wait_attribute(decoder, input, attribute, &sample);
    }
    kind = kind == STORED_KIND_EXTRAPOLATED_CALLS ? SAMPLE_CALL : kind;
    if (input->bytes.failed || kind >= SAMPLE_KIND_COUNT)
        return;
    sample.kind = kind;
    if (kind == SAMPLE_GC_PAUSE)
        sample.pause_count = sample.pause_count ?: 1;
    if (sample.wait.length == UINT64_MAX)
        sample.wait.length = sample.weight;
    decoder->latest_time = MAX(decoder->latest_time, sample.time);
    if (decoder->sink)
        decoder->sink->on_sample(decoder->sink, &sample);
}

static void read_log_entry(struct decoder *decoder, struct input *input)
{
    struct log_entry entry = {.time = read_number(input)};
    uint64_t level = read_number(input);
    entry.level = level <= LOG_LEVEL_ERROR ? level : LOG_LEVEL_INFO;
    entry.message = read_string_reference(decoder, input);
    struct run_pause pause = {.time = entry.time};
    for (struct attribute attribute; read_attribute(input, &attribute);) {
        if (attribute.key == ATTRIBUTE_LOG_PAUSE)
            pause.length = attribute.number;
    }
    if (!accept_record(decoder, input, COST_LOG_ENTRY + (pause.length ? COST_PAUSE : 0)))
        return;
    struct recording *recording = decoder->recording;
    array_push(&recording->log, entry);
    if (pause.length)
        array_push(&recording->pauses, pause);
    recording->paused = saturating_add(recording->paused, pause.length);
}

static void read_steal_throttle_attribute(const struct decoder *decoder, struct input *input,
                                          struct attribute attribute, struct steal_throttle *totals)
{
    totals->knows_stolen |= attribute.key == ATTRIBUTE_STOLEN;
    totals->has_quota |= attribute.key == ATTRIBUTE_THROTTLED;
    if (attribute.key == ATTRIBUTE_HYPERVISOR)
        totals->hypervisor = string_at(decoder, input, attribute.number);
    if (attribute.key == ATTRIBUTE_STOLEN)
        totals->stolen = attribute.number;
    if (attribute.key == ATTRIBUTE_STEAL_WANTED)
        totals->wanted = attribute.number;
    if (attribute.key == ATTRIBUTE_STOLEN_NOTE)
        totals->stolen_note = string_at(decoder, input, attribute.number);
    if (attribute.key == ATTRIBUTE_THROTTLED)
        totals->throttled = attribute.number;
    if (attribute.key == ATTRIBUTE_QUOTA_PERIODS)
        totals->periods = attribute.number;
    if (attribute.key == ATTRIBUTE_THROTTLED_PERIODS)
        totals->throttled_periods = attribute.number;
    if (attribute.key == ATTRIBUTE_QUOTA_NOTE)
        totals->quota_note = string_at(decoder, input, attribute.number);
}

static void read_progress(struct decoder *decoder, struct input *input)
{
    struct run_progress progress = {.duration = read_number(input)};
    for (struct attribute attribute; read_attribute(input, &attribute);) {
        if (attribute.key == ATTRIBUTE_PROGRESS_LOST)
            progress.lost_samples = attribute.number;
        else if (attribute.key == ATTRIBUTE_PROGRESS_LOST_TIME)
            progress.lost_time = attribute.number;
        else if (attribute.key == ATTRIBUTE_PROGRESS_LOST_HISTORY)
            progress.lost_history = attribute.number;
        else if (attribute.key == ATTRIBUTE_PROGRESS_MEAN_PERIOD)
            progress.rate.mean_period = attribute.number;
        else if (attribute.key == ATTRIBUTE_PROGRESS_MAX_PERIOD)
            progress.rate.max_period = attribute.number;
        else if (attribute.key == ATTRIBUTE_PROGRESS_MAX_FRAMES)
            progress.limits.max_frames = attribute.number;
        else if (attribute.key == ATTRIBUTE_PROGRESS_MAX_STACK)
            progress.limits.max_stack = attribute.number;
        else if (attribute.key == ATTRIBUTE_PROGRESS_CUT_COPY)
            progress.limits.cut_copy = attribute.number;
        else if (attribute.key == ATTRIBUTE_PROGRESS_GAPS)
            progress.gaps.count = attribute.number;
        else if (attribute.key == ATTRIBUTE_PROGRESS_GAP_TIME)
            progress.gaps.thread_time = attribute.number;
        read_steal_throttle_attribute(decoder, input, attribute, &progress.steal_throttle);
    }
    if (!input->bytes.failed)
        decoder->recording->progress = progress;
}

/* False if the attribute is malformed. */
static bool read_neighbours(const struct decoder *decoder, struct attribute attribute,
                            struct cpu_load *load)
{
    struct input input = {.bytes = cursor_over(attribute.bytes, attribute.number)};
    while (input.bytes.left) {
        struct neighbour neighbour;
        neighbour.pid = (uint32_t)check_range(&input, read_number(&input), 0, UINT32_MAX);
        neighbour.name = string_at(decoder, &input, read_number(&input));
        neighbour.time = read_number(&input);
        cpu_load_offer(load, neighbour);
    }
    return !input.bytes.failed;
}

static void read_load(struct decoder *decoder, struct input *input)
{
    struct cpu_load load = {.time = read_number(input)};
    load.length = read_number(input);
    for (struct attribute attribute; read_attribute(input, &attribute);) {
        uint64_t amount = (attribute.key - ATTRIBUTE_LOAD_FIRST_AMOUNT) / 2;
        if (!(attribute.key & 1) && amount < LOAD_AMOUNT_COUNT)
            load.amounts[amount] = attribute.number;
        if (attribute.key == ATTRIBUTE_LOAD_NEIGHBOURS &&
            !read_neighbours(decoder, attribute, &load))
            cursor_fail(&input->bytes);
    }
    if (!input->bytes.failed && decoder->sink && decoder->sink->on_load)
        decoder->sink->on_load(decoder->sink, &load);
}

static void read_end(struct decoder *decoder, struct input *input)
{
    skip_attributes(input);
    decoder->ended = !input->bytes.failed;
}

static void (*const record_readers[SECTION_KIND_COUNT])(struct decoder *, struct input *) = {
    [SECTION_STRINGS] = read_string,    [SECTION_MODULES] = read_module,
    [SECTION_THREADS] = read_thread,    [SECTION_FRAMES] = read_frame,
    [SECTION_NAMES] = read_name,        [SECTION_NODES] = read_node,
    [SECTION_SAMPLES] = read_sample,    [SECTION_LOG] = read_log_entry,
    [SECTION_PROGRESS] = read_progress, [SECTION_END] = read_end,
    [SECTION_LOAD] = read_load,
};

static uint64_t take_section(struct cursor *payload, struct cursor *records)
{
    uint64_t kind = cursor_uleb128(payload);
    *records = cursor_slice(payload, cursor_uleb128(payload));
    return kind;
}

static bool read_section(struct decoder *decoder, uint64_t kind, struct cursor records)
{
    struct input input = {.bytes = records};
    bool is_wanted = kind < SECTION_KIND_COUNT && record_readers[kind] &&
                     (!decoder->only_section || kind == decoder->only_section);
    while (is_wanted && input.bytes.left)
        record_readers[kind](decoder, &input);
    return !input.bytes.failed;
}

/* A chunk's log is stored after its samples. It is read first, so that a sink knows of each pause
 * before it gets the samples that follow the pause. */
static bool read_log_early(struct decoder *decoder, struct cursor *payload)
{
    struct cursor rest = *payload, records;
    if (!rest.left || take_section(&rest, &records) != SECTION_LOG)
        return true;
    *payload = rest;
    return read_section(decoder, SECTION_LOG, records);
}

bool decoder_read_data(struct decoder *decoder, struct cursor payload)
{
    while (payload.left) {
        struct cursor records;
        uint64_t kind = take_section(&payload, &records);
        bool is_log_intact = kind != SECTION_SAMPLES || read_log_early(decoder, &payload);
        if (!read_section(decoder, kind, records) || !is_log_intact)
            return false;
    }
    return true;
}

bool decoder_read_header(struct decoder *decoder, struct cursor payload)
{
    struct input input = {.bytes = payload};
    struct run_header *header = &decoder->recording->header;
    header->wall_time = read_number(&input);
    header->period = check_range(&input, read_number(&input), 1, UINT64_MAX);
    header->host = read_text(decoder, &input);
    header->system = read_text(decoder, &input);
    header->producer = read_text(decoder, &input);
    header->target = read_text(decoder, &input);
    header->engine = read_text(decoder, &input);
    header->analysis = read_text(decoder, &input);
    for (struct attribute attribute; read_attribute(&input, &attribute);) {
        if (attribute.key == ATTRIBUTE_HEADER_INTERVAL)
            header->interval = attribute.number;
    }
    return !input.bytes.failed;
}

void decoder_init(struct decoder *decoder, struct recording *recording, struct sample_sink *sink)
{
    *decoder = (struct decoder){.recording = recording, .sink = sink};
    array_push(&decoder->strings, "");
    array_push(&decoder->depths, 0);
}

void decoder_deinit(struct decoder *decoder)
{
    array_deinit(&decoder->strings);
    array_deinit(&decoder->depths);
}
