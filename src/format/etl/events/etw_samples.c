/* The opcodes and payloads are those of the class StackWalk: StackWalk_Event, and the keys of the
 * stack cache. See KernelTraceEventParser.cs, in microsoft/perfview. */
#include "format/etl/events/etw_samples.h"

enum {
    OPCODE_STACK = 32,
    OPCODE_KEY_EVICTED = 35,
    OPCODE_KEY_RUNDOWN = 36,
    OPCODE_KERNEL_KEY = 37,
    OPCODE_USER_KEY = 38,
    MAX_QUEUED_SAMPLES = 1 << 15,
    MAX_QUEUED_EVENTS = 1 << 16,
};

enum previewed_field {
    PREVIEWED_TICKS,
    PREVIEWED_USER_ADDRESS,
    PREVIEWED_KERNEL_ADDRESS,
};

static struct etw_queue make_queue(size_t capacity)
{
    return (struct etw_queue){heap_allocate(capacity, sizeof(struct etw_sample)), capacity,
                              .oldest = 1, .next = 1};
}

void etw_samples_init(struct etw_samples *samples, const struct etw_metadata *metadata)
{
    *samples = (struct etw_samples){.metadata = metadata,
                                    .timed = make_queue(MAX_QUEUED_SAMPLES),
                                    .others = make_queue(MAX_QUEUED_EVENTS)};
}

static void free_queue(struct etw_samples *samples, struct etw_queue *queue)
{
    while (etw_queue_oldest(queue))
        etw_samples_take(samples, queue);
    map_deinit(&queue->incomplete);
    free(queue->ring);
}

void etw_samples_deinit(struct etw_samples *samples)
{
    free_queue(samples, &samples->timed);
    free_queue(samples, &samples->others);
    etw_keys_deinit(&samples->keys);
    map_deinit(&samples->previewed);
}

/* The capacity is a power of two. */
static struct etw_sample *find(const struct etw_queue *queue, uint64_t number)
{
    bool is_waiting = number >= queue->oldest && number < queue->next;
    return is_waiting ? &queue->ring[number & (queue->capacity - 1)] : NULL;
}

/* The idle threads of all CPUs have the id 0. */
static uint64_t thread_key(uint32_t tid, uint16_t cpu)
{
    return tid ? tid : (cpu + 1ULL) << 32;
}

void etw_queue_add(struct etw_queue *queue, struct etw_sample sample)
{
    uint64_t thread = thread_key(sample.tid, sample.cpu);
    if (!sample.is_final) {
        sample.earlier = map_get(&queue->incomplete, thread, 0);
        map_put(&queue->incomplete, thread, 0, queue->next);
    }
    queue->ring[queue->next++ & (queue->capacity - 1)] = sample;
}

void etw_samples_preview(struct etw_samples *samples, const struct etw_sample *sample)
{
    uint64_t thread = thread_key(sample->tid, sample->cpu);
    struct map *fields = &samples->previewed;
    map_put(fields, thread, PREVIEWED_TICKS, sample->ticks);
    map_remove(fields, thread, PREVIEWED_KERNEL_ADDRESS - sample->is_in_kernel);
    map_put(fields, thread, PREVIEWED_USER_ADDRESS + sample->is_in_kernel, sample->address);
}

void etw_samples_rewind(struct etw_samples *samples, bool has_losses)
{
    map_deinit(&samples->previewed);
    etw_keys_rewind(&samples->keys, has_losses);
}

static bool is_present(const struct etw_half *half)
{
    return half->slot || half->frames.count;
}

static struct etw_half copy_half(struct etw_half half)
{
    if (half.frames.count) {
        uint64_t *copy = heap_resize(NULL, half.frames.count, sizeof(uint64_t));
        half.frames.addresses =
            memcpy(copy, half.frames.addresses, half.frames.count * sizeof(uint64_t));
    }
    return half;
}

struct walk {
    uint64_t ticks;
    uint64_t thread;
    uint32_t pid;
    struct etw_half half;
    bool is_last; /* no user half follows */
};

static void join_kernel_half(struct etw_queue *queue, const struct walk *walk)
{
    struct etw_sample *sample = find(queue, map_get(&queue->incomplete, walk->thread, 0));
    if (!sample || sample->ticks != walk->ticks || !sample->is_in_kernel ||
        is_present(&sample->kernel))
        return;
    sample->kernel = copy_half(walk->half);
    sample->pid = walk->pid;
    sample->is_final = walk->is_last;
}

static void join_user_half(struct etw_queue *queue, const struct walk *walk)
{
    struct etw_sample *sample = find(queue, map_get(&queue->incomplete, walk->thread, 0));
    for (bool has_owner = false; sample; sample = find(queue, sample->earlier)) {
        /* Under a coarse clock, samples of user code may share a time, but not a stack. */
        bool is_own = !has_owner && sample->ticks == walk->ticks;
        bool is_shared = sample->ticks >= walk->ticks && is_present(&sample->kernel);
        if (!sample->is_final && (is_own || is_shared)) {
            sample->user = copy_half(walk->half);
            sample->pid = walk->pid;
        }
        sample->is_final = true;
        has_owner |= is_own;
    }
    map_remove(&queue->incomplete, walk->thread, 0);
}

static void check_key(struct etw_samples *samples, const struct walk *walk, bool is_kernel_half)
{
    struct map *fields = &samples->previewed;
    uint64_t address = map_get(fields, walk->thread, PREVIEWED_USER_ADDRESS + is_kernel_half);
    if (!address || map_get(fields, walk->thread, PREVIEWED_TICKS) != walk->ticks)
        return;
    etw_keys_add_leaf(&samples->keys, walk->half.slot, address, walk->ticks);
    map_remove(fields, walk->thread, PREVIEWED_USER_ADDRESS + is_kernel_half);
}

static struct etw_frames read_frames(struct etw_samples *samples, struct cursor payload,
                                     const struct etw_record *record)
{
    size_t count = 0;
    while (payload.left >= record->pointer_size && count < ETW_MAX_HALF_FRAMES)
        samples->scratch[count++] = etw_payload_pointer(&payload, record);
    return (struct etw_frames){samples->scratch, count};
}

static bool is_kernel(const struct etw_samples *samples, uint64_t address, unsigned pointer_size)
{
    return etw_metadata_is_kernel(samples->metadata, address, pointer_size);
}

bool etw_samples_read_stack(struct etw_samples *samples, const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    unsigned size = record->pointer_size;
    if (record->opcode == OPCODE_KEY_EVICTED || record->opcode == OPCODE_KEY_RUNDOWN) {
        uint64_t key = etw_payload_pointer(&payload, record);
        struct etw_frames frames = read_frames(samples, payload, record);
        if (frames.count)
            etw_keys_define(&samples->keys, key, is_kernel(samples, frames.addresses[0], size),
                            frames, record->opcode == OPCODE_KEY_EVICTED);
        return !payload.failed;
    }
    struct walk walk = {.ticks = cursor_u64(&payload)};
    walk.pid = cursor_u32(&payload);
    uint32_t tid = cursor_u32(&payload);
    walk.thread = thread_key(tid, record->cpu);
    bool is_kernel_half = record->opcode == OPCODE_KERNEL_KEY;
    if (record->opcode == OPCODE_KERNEL_KEY || record->opcode == OPCODE_USER_KEY) {
        uint64_t key = etw_payload_pointer(&payload, record);
        if (payload.failed)
            return false;
        walk.half.slot = etw_keys_use(&samples->keys, key, is_kernel_half);
        check_key(samples, &walk, is_kernel_half);
    } else if (record->opcode != OPCODE_STACK) {
        return true;
    } else if (payload.left < size || (!map_get(&samples->timed.incomplete, walk.thread, 0) &&
                                       !map_get(&samples->others.incomplete, walk.thread, 0))) {
        return !payload.failed;
    } else {
        struct etw_frames frames = walk.half.frames = read_frames(samples, payload, record);
        is_kernel_half = is_kernel(samples, frames.addresses[0], size);
        walk.is_last = !is_kernel(samples, frames.addresses[frames.count - 1], size);
    }
    walk.is_last |=
        is_kernel_half && etw_metadata_is_kernel_thread(samples->metadata, walk.pid, tid);
    (is_kernel_half ? join_kernel_half : join_user_half)(&samples->timed, &walk);
    (is_kernel_half ? join_kernel_half : join_user_half)(&samples->others, &walk);
    return true;
}

const struct etw_sample *etw_queue_oldest(const struct etw_queue *queue)
{
    return find(queue, queue->oldest);
}

static struct etw_frames frames_of(const struct etw_samples *samples, const struct etw_half *half)
{
    return half->slot ? etw_keys_frames(&samples->keys, half->slot) : half->frames;
}

static bool is_undefined(const struct etw_samples *samples, const struct etw_half *half)
{
    return half->slot && !frames_of(samples, half).count;
}

bool etw_samples_is_complete(const struct etw_samples *samples, const struct etw_sample *sample)
{
    return sample->is_final && !is_undefined(samples, &sample->kernel) &&
           !is_undefined(samples, &sample->user);
}

static size_t append(struct etw_samples *samples, size_t count, struct etw_frames frames)
{
    if (frames.count)
        memcpy(samples->scratch + count, frames.addresses, frames.count * sizeof(uint64_t));
    return count + frames.count;
}

/* `leaf` is the address at which the half must start, or 0. */
static bool is_lost(const struct etw_samples *samples, const struct etw_half *half, uint64_t leaf,
                    uint64_t ticks)
{
    return half->slot && (!etw_keys_is_current(&samples->keys, half->slot, ticks) ||
                          (leaf && frames_of(samples, half).addresses[0] != leaf));
}

struct etw_stack etw_samples_take(struct etw_samples *samples, struct etw_queue *queue)
{
    struct etw_sample *sample = find(queue, queue->oldest);
    struct etw_frames kernel = {0};
    struct etw_frames user = {0};
    uint64_t user_leaf = sample->is_in_kernel ? 0 : sample->address;
    bool lacks_kernel = is_lost(samples, &sample->kernel, sample->address, sample->ticks);
    bool lacks_user = lacks_kernel || is_lost(samples, &sample->user, user_leaf, sample->ticks);
    if (!lacks_kernel)
        kernel = frames_of(samples, &sample->kernel);
    if (!lacks_user)
        user = frames_of(samples, &sample->user);
    samples->scratch[0] = sample->address;
    size_t count = queue == &samples->timed && !(sample->is_in_kernel ? kernel : user).count;
    count = append(samples, append(samples, count, kernel), user);
    /* A 32-bit system may log both halves as one. */
    size_t split = 0;
    while (split < count && is_kernel(samples, samples->scratch[split], sample->pointer_size))
        split++;

    uint64_t thread = thread_key(sample->tid, sample->cpu);
    if (map_get(&queue->incomplete, thread, 0) == queue->oldest)
        map_remove(&queue->incomplete, thread, 0);
    free((void *)sample->kernel.frames.addresses);
    free((void *)sample->user.frames.addresses);
    queue->oldest++;
    return (struct etw_stack){
        {samples->scratch, split},
        {samples->scratch + split, count - split},
        kernel.count || user.count,
        !etw_metadata_is_kernel_thread(samples->metadata, sample->pid, sample->tid),
        lacks_user};
}
