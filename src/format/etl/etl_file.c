/* Each CPU fills buffers of its own, which reach the file in any order. A buffer is loaded when the
 * time of its first record has come, and the loaded ones are merged through a heap, together with
 * a lane for each CPU's compact switches. */
#include "format/etl/etl_file.h"

#include "format/etl/etl_switches.h"
#include "format/seekable_input.h"

enum {
    /* Far more than one buffer for each CPU of each merged session. Past it, order gives way. */
    MAX_LOADED_BYTES = 512 << 20,
};

struct lane {
    struct etw_record record; /* its next */
    struct etl_buffer buffer;
    const struct etl_place *place; /* of the buffer; with `switches`, of the CPU's first */
    struct etl_switches *switches; /* NULL unless it gives those in place of a buffer's records */
    size_t footprint;
    struct buffer stored;
    struct buffer expanded;
};

struct etl_file {
    struct etl_index index;
    size_t next_place;
    ARRAY(struct lane *) lanes; /* a heap of `loaded` lanes, and then spare ones */
    size_t loaded;
    size_t loaded_bytes;
    size_t max_loaded_bytes;
    uint64_t damaged_buffers; /* in the pass at hand */
    bool expands_switches;
};

struct error *etl_file_open(FILE *stream, struct etl_file **file)
{
    struct etl_file *self = heap_allocate(1, sizeof(*self));
    self->max_loaded_bytes = MAX_LOADED_BYTES;
    struct error *error = etl_index_init(&self->index, stream);
    if (error)
        etl_file_close(self);
    *file = error ? NULL : self;
    return error;
}

void etl_file_close(struct etl_file *file)
{
    if (!file)
        return;
    array_each (lane, &file->lanes) {
        etl_switches_destroy((*lane)->switches);
        buffer_deinit(&(*lane)->stored);
        buffer_deinit(&(*lane)->expanded);
        free(*lane);
    }
    array_deinit(&file->lanes);
    etl_index_deinit(&file->index);
    free(file);
}

const struct etl_header *etl_file_header(const struct etl_file *file)
{
    return &file->index.header;
}

struct etl_damage etl_file_damage(const struct etl_file *file)
{
    return file->index.damage;
}

static bool is_before(const struct lane *lane, const struct lane *other)
{
    if (lane->record.timestamp != other->record.timestamp)
        return lane->record.timestamp < other->record.timestamp;
    /* A switch precedes its stack. */
    return !lane->switches != !other->switches ? lane->switches != NULL
                                               : lane->place < other->place;
}

/* Swaps two lanes if the first of them is due before the other, and says whether it did. */
static bool promote(struct lane **lanes, size_t child, size_t parent)
{
    struct lane *lane = lanes[child];
    struct lane *other = lanes[parent];
    if (!is_before(lane, other))
        return false;
    lanes[child] = other;
    lanes[parent] = lane;
    return true;
}

static size_t footprint(const struct etl_place *place)
{
    return sizeof(struct lane) + place->stored_size + place->used_size;
}

static bool step(struct etl_file *self, struct lane *lane)
{
    if (lane->switches ? etl_switches_next(lane->switches, &lane->record)
                       : etl_buffer_next(&lane->buffer, &lane->record))
        return true;
    self->damaged_buffers += !lane->switches && lane->buffer.is_damaged;
    self->loaded_bytes -= lane->footprint;
    etl_switches_destroy(lane->switches);
    lane->switches = NULL;
    return false;
}

static struct lane *take_spare(struct etl_file *self, const struct etl_place *place, size_t bytes)
{
    if (self->loaded == self->lanes.count)
        array_push(&self->lanes, heap_allocate(1, sizeof(struct lane)));
    struct lane *lane = self->lanes.items[self->loaded];
    etl_switches_destroy(lane->switches);
    lane->switches = NULL;
    lane->place = place;
    lane->footprint = bytes;
    self->loaded_bytes += bytes;
    return lane;
}

static void add_to_heap(struct etl_file *self, struct lane *spare)
{
    if (!step(self, spare))
        return;
    size_t at = self->loaded++;
    while (at && promote(self->lanes.items, at, (at - 1) / 2))
        at = (at - 1) / 2;
}

static void load(struct etl_file *self, const struct etl_place *place)
{
    struct lane *lane = take_spare(self, place, footprint(place));
    struct cursor bytes =
        seekable_input_read(self->index.stream, place->offset, place->stored_size, &lane->stored);
    etl_buffer_open(&lane->buffer, bytes, self->index.compression, &lane->expanded);
    add_to_heap(self, lane);
}

static void load_switches(struct etl_file *self, const struct etl_place *first)
{
    size_t bytes = 0;
    for (const struct etl_place *place = first; place; place = place->next_of_cpu)
        bytes = MAX(bytes, footprint(place));
    if (self->loaded_bytes + bytes > self->max_loaded_bytes / 2) {
        self->damaged_buffers++;
        return;
    }
    struct lane *lane = take_spare(self, first, bytes);
    lane->switches = etl_switches_create(&self->index, first);
    add_to_heap(self, lane);
}

static void advance_first(struct etl_file *self)
{
    struct lane **lanes = self->lanes.items;
    struct lane *first = lanes[0];
    if (!step(self, first)) {
        lanes[0] = lanes[--self->loaded];
        lanes[self->loaded] = first;
    }
    for (size_t at = 0, child; (child = 2 * at + 1) < self->loaded; at = child) {
        child += child + 1 < self->loaded && is_before(lanes[child + 1], lanes[child]);
        if (!promote(lanes, child, at))
            break;
    }
}

static void start_switches(struct etl_file *self)
{
    array_each (place, &self->index.places) {
        if (place->is_first_of_cpu)
            load_switches(self, place);
    }
}

const struct etw_record *etl_file_next(struct etl_file *file)
{
    if (file->loaded)
        advance_first(file);
    else if (file->expands_switches)
        start_switches(file);
    for (; file->next_place < file->index.places.count; file->next_place++) {
        const struct etl_place *place = &file->index.places.items[file->next_place];
        if (file->loaded && (place->first_time >= file->lanes.items[0]->record.timestamp ||
                             file->loaded_bytes > file->max_loaded_bytes))
            break;
        load(file, place);
    }
    if (file->loaded)
        return &file->lanes.items[0]->record;
    file->index.damage.damaged_buffers = file->damaged_buffers;
    etl_file_rewind(file);
    return NULL;
}

void etl_file_rewind(struct etl_file *file)
{
    file->next_place = file->loaded = file->loaded_bytes = 0;
    file->damaged_buffers = 0;
}

void etl_file_expand_switches(struct etl_file *file)
{
    etl_file_rewind(file);
    file->expands_switches = true;
}

void etl_file_share_memory(struct etl_file *file, size_t count)
{
    file->max_loaded_bytes = MAX_LOADED_BYTES / count;
}
