/* A node's parent always comes before it in the file. So one pass over the chunks, from the last to
 * the first, takes all the stacks of a time range from their leaves to their roots. */
#include "recording/excerpt.h"

#include <errno.h>

#include "base/intern.h"
#include "os/os.h"
#include "recording/chunk.h"
#include "recording/decoder.h"
#include "recording/shared_frames.h"

struct indexed_chunk {
    uint64_t offset;
    size_t first_node;
    size_t end_node;
    uint64_t first_time; /* of its CPU samples; above the last if it has none */
    uint64_t last_time;
};

struct excerpt_reader {
    struct sample_sink sink;
    FILE *file;
    struct recording recording;
    struct decoder decoder;
    struct chunk chunk;
    ARRAY(struct indexed_chunk) index;
    struct indexed_chunk current; /* while the index is made */
    uint32_t *first_threads;      /* for each thread, the first one with its process's name */
    struct map chosen;            /* for shared_frames_choose */
    /* Of the time range that is being read: */
    uint64_t from;
    uint64_t to;
    struct excerpt_limits limits;
    excerpt_stacks stacks;
    struct map positions;   /* (thread and end, leaf) -> position in `stacks`, from 1 */
    uint64_t overflow_time; /* of the first sample past the limit on stacks, or UINT64_MAX */
};

static void note_time(struct sample_sink *sink, const struct sample *sample)
{
    struct indexed_chunk *chunk = &CONTAINER_OF(sink, struct excerpt_reader, sink)->current;
    if (sample->kind != SAMPLE_CPU)
        return;
    chunk->first_time = MIN(chunk->first_time, sample->time);
    chunk->last_time = MAX(chunk->last_time, sample->time);
}

static enum chunk_status decode_next(struct excerpt_reader *self, size_t first_node)
{
    struct cursor payload;
    enum chunk_status status = chunk_read(&self->chunk, self->file);
    self->decoder.dropped_nodes = first_node;
    self->recording.stacks.count = 0;
    if (status != CHUNK_INTACT || self->chunk.kind != CHUNK_DATA)
        return status;
    status = chunk_unpack(&self->chunk, &payload);
    return status != CHUNK_INTACT || decoder_read_data(&self->decoder, payload) ? status
                                                                                : CHUNK_CORRUPT;
}

/* As every reader does, it takes the chunks before the first damaged one. */
static struct error *make_index(struct excerpt_reader *self)
{
    struct recording *recording = &self->recording;
    self->sink.on_sample = note_time;
    if (fseeko64(self->file, (int64_t)recording->size, SEEK_SET) != 0)
        return error_system(errno, "reading it");
    uint64_t end_time = 0;
    for (size_t node_count = 1;;) {
        self->current =
            (struct indexed_chunk){recording->size, node_count, .first_time = UINT64_MAX};
        enum chunk_status status = decode_next(self, node_count);
        if (status == CHUNK_UNREADABLE)
            return error_system(errno, "reading it");
        if (status != CHUNK_INTACT)
            break;
        recording->size += self->chunk.file_size;
        self->current.end_node = node_count += recording->stacks.count;
        end_time = MAX(end_time, self->current.last_time + 1);
        array_push(&self->index, self->current);
    }
    recording->damage = self->decoder.ended ? NULL : "the recording ends early";
    recording->progress.duration = MAX(recording->progress.duration, end_time);
    return NULL;
}

static void group_threads(struct excerpt_reader *self)
{
    CLEANUP(intern_deinit) struct intern_table names = {0};
    size_t count = self->recording.threads.count;
    AUTO_FREE uint32_t *by_name = heap_allocate(count, sizeof(*by_name));
    self->first_threads = heap_allocate(count, sizeof(*self->first_threads));
    for (uint32_t thread = 1; thread < count; thread++) {
        uint32_t name = intern_string(&names, self->recording.threads.items[thread].process_name);
        self->first_threads[thread] = by_name[name] = by_name[name] ?: thread;
    }
}

static struct error *load(struct excerpt_reader *self, const char *path)
{
    TRY(recording_read_prefix(path, 0, NULL, &self->recording));
    decoder_init(&self->decoder, &self->recording, &self->sink);
    struct error *error = os_file_open(path, &self->file) ?: make_index(self);
    if (error)
        return error_wrap(error, "cannot read %s", path);
    group_threads(self);
    return NULL;
}

struct error *excerpt_reader_open(const char *path, struct excerpt_reader **reader)
{
    struct excerpt_reader *self = heap_allocate(1, sizeof(*self));
    struct error *error = load(self, path);
    if (error)
        excerpt_reader_close(self);
    else
        *reader = self;
    return error;
}

static void clear_stacks(struct excerpt_reader *self)
{
    array_each (stack, &self->stacks)
        array_deinit(&stack->frames);
    array_deinit(&self->stacks);
    map_deinit(&self->positions);
}

void excerpt_reader_close(struct excerpt_reader *reader)
{
    if (!reader)
        return;
    clear_stacks(reader);
    free(reader->first_threads);
    map_deinit(&reader->chosen);
    array_deinit(&reader->index);
    chunk_deinit(&reader->chunk);
    decoder_deinit(&reader->decoder);
    recording_deinit(&reader->recording);
    os_file_close_pointer(&reader->file);
    free(reader);
}

const struct recording *excerpt_reader_recording(const struct excerpt_reader *reader)
{
    return &reader->recording;
}

/* Decodes one section of a chunk again, with `first_node` nodes before it. */
static struct error *decode_again(struct excerpt_reader *self, const struct indexed_chunk *chunk,
                                  enum section_kind section, size_t first_node)
{
    self->decoder.only_section = section;
    if (fseeko64(self->file, (int64_t)chunk->offset, SEEK_SET) != 0 ||
        decode_next(self, first_node) != CHUNK_INTACT ||
        first_node + self->recording.stacks.count != chunk->end_node)
        return error_new("it changed while it was read, or its disk failed");
    return NULL;
}

static void count_sample(struct sample_sink *sink, const struct sample *sample)
{
    struct excerpt_reader *self = CONTAINER_OF(sink, struct excerpt_reader, sink);
    if (sample->kind != SAMPLE_CPU || sample->time < self->from || sample->time >= self->to)
        return;
    uint32_t thread = self->first_threads[sample->thread];
    uint64_t key = (uint64_t)thread << 1 | (sample->end != STACK_WHOLE);
    size_t position = map_get(&self->positions, key, sample->stack);
    if (!position && self->stacks.count == self->limits.stacks) {
        self->overflow_time = MIN(self->overflow_time, sample->time);
        return;
    }
    if (!position) {
        array_push(&self->stacks, (struct excerpt_stack){
                                      .thread = thread, .end = sample->end, .node = sample->stack});
        position = self->stacks.count;
        map_put(&self->positions, key, sample->stack, position);
    }
    struct excerpt_stack *stack = &self->stacks.items[position - 1];
    stack->samples += !sample_is_unsampled(sample);
    stack->weight += MIN(sample->weight, INT64_MAX - stack->weight);
}

static struct error *read_samples(struct excerpt_reader *self)
{
    self->sink.on_sample = count_sample;
    self->overflow_time = UINT64_MAX;
    array_each (chunk, &self->index) {
        if (self->overflow_time == UINT64_MAX && chunk->first_time < self->to &&
            chunk->last_time >= self->from)
            TRY(decode_again(self, chunk, SECTION_SAMPLES, chunk->end_node));
    }
    return NULL;
}

static bool needs_chunk(const struct excerpt_reader *self, const struct indexed_chunk *chunk)
{
    array_each (stack, &self->stacks) {
        if (stack->node >= chunk->first_node)
            return true;
    }
    return false;
}

static void choose_shared_frames(struct excerpt_reader *self, frame_numbers *frames)
{
    uint32_t caller = 0;
    for (size_t index = frames->count; index-- > 0;)
        caller = frames->items[index] =
            shared_frames_choose(&self->recording, &self->chosen, caller, frames->items[index]);
}

static struct error *read_frames(struct excerpt_reader *self, bool *fits)
{
    size_t count = 0;
    *fits = false;
    for (size_t position = self->index.count; position-- > 0;) {
        const struct indexed_chunk *chunk = &self->index.items[position];
        if (chunk->first_node == chunk->end_node || !needs_chunk(self, chunk))
            continue;
        TRY(decode_again(self, chunk, SECTION_NODES, chunk->first_node));
        array_each (stack, &self->stacks) {
            while (stack->node >= chunk->first_node) {
                if (++count > self->limits.frames)
                    return NULL;
                struct stack_node node =
                    self->recording.stacks.items[stack->node - chunk->first_node];
                array_push(&stack->frames, node.frame);
                stack->node = node.parent;
            }
        }
    }
    array_each (stack, &self->stacks)
        choose_shared_frames(self, &stack->frames);
    *fits = true;
    return NULL;
}

struct error *excerpt_read(struct excerpt_reader *reader, uint64_t from, uint64_t *to,
                           struct excerpt_limits limits, const excerpt_stacks **stacks)
{
    reader->from = from;
    reader->limits = limits;
    *stacks = &reader->stacks;
    for (;;) {
        reader->to = *to;
        clear_stacks(reader);
        TRY(read_samples(reader));
        bool fits = false;
        bool has_overflowed = reader->overflow_time != UINT64_MAX;
        TRY(has_overflowed ? NULL : read_frames(reader, &fits));
        if (fits)
            return NULL;
        uint64_t length = MIN(*to, reader->recording.progress.duration) - from;
        if (length <= 1)
            return error_new("the samples of a single moment have too many stacks or frames");
        *to = has_overflowed && reader->overflow_time > from ? reader->overflow_time
                                                             : from + length / 2;
    }
}
