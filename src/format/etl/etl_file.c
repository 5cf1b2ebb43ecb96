/* Each CPU fills buffers of its own, which reach the file in any order. A buffer is loaded when the
 * time of its first record has come, and the loaded ones are merged through a heap, together with a
 * source for each CPU's compact switches. */
#include "format/etl/etl_file.h"

#include "format/etl/etl_switches.h"
#include "format/seekable_input.h"

enum {
    /* Far more than one buffer for each CPU of each merged session. Past it, records may come out
     * of order. */
    MAX_LOADED_BYTES = 512 << 20,
};

struct source {
    struct etw_record record; /* its next */
    struct etl_buffer buffer;
    const struct etl_index_entry *entry; /* of the buffer; with `switches`, of the CPU's first */
    struct etl_switches *switches; /* NULL unless it gives those in place of a buffer's records */
    size_t footprint;
    struct buffer stored;
    struct buffer expanded;
};

struct etl_file {
    struct etl_index index;
    size_t next_entry;
    ARRAY(struct source *) sources; /* a heap of `loaded` sources, and then unused ones */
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
    array_each (source, &file->sources) {
        etl_switches_destroy((*source)->switches);
        buffer_deinit(&(*source)->stored);
        buffer_deinit(&(*source)->expanded);
        free(*source);
    }
    array_deinit(&file->sources);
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

static bool is_before(const struct source *source, const struct source *other)
{
    if (source->record.timestamp != other->record.timestamp)
        return source->record.timestamp < other->record.timestamp;
    /* A switch precedes its stack. */
    return !source->switches != !other->switches ? source->switches != NULL
                                                 : source->entry < other->entry;
}

/* Swaps two sources if the first of them is due before the other, and says whether it did. */
static bool promote(struct source **sources, size_t child, size_t parent)
{
    struct source *source = sources[child];
    struct source *other = sources[parent];
    if (!is_before(source, other))
        return false;
    sources[child] = other;
    sources[parent] = source;
    return true;
}

static size_t footprint(const struct etl_index_entry *entry)
{
    return sizeof(struct source) + entry->stored_size + entry->used_size;
}

static bool step(struct etl_file *self, struct source *source)
{
    if (source->switches ? etl_switches_next(source->switches, &source->record)
                         : etl_buffer_next(&source->buffer, &source->record))
        return true;
    self->damaged_buffers += !source->switches && source->buffer.is_damaged;
    self->loaded_bytes -= source->footprint;
    etl_switches_destroy(source->switches);
    source->switches = NULL;
    return false;
}

static struct source *take_unused(struct etl_file *self, const struct etl_index_entry *entry,
                                  size_t bytes)
{
    if (self->loaded == self->sources.count)
        array_push(&self->sources, heap_allocate(1, sizeof(struct source)));
    struct source *source = self->sources.items[self->loaded];
    etl_switches_destroy(source->switches);
    source->switches = NULL;
    source->entry = entry;
    source->footprint = bytes;
    self->loaded_bytes += bytes;
    return source;
}

static void add_to_heap(struct etl_file *self, struct source *unused)
{
    if (!step(self, unused))
        return;
    size_t at = self->loaded++;
    while (at && promote(self->sources.items, at, (at - 1) / 2))
        at = (at - 1) / 2;
}

static void load(struct etl_file *self, const struct etl_index_entry *entry)
{
    struct source *source = take_unused(self, entry, footprint(entry));
    struct cursor bytes =
        seekable_input_read(self->index.stream, entry->offset, entry->stored_size, &source->stored);
    etl_buffer_open(&source->buffer, bytes, self->index.compression, &source->expanded);
    add_to_heap(self, source);
}

static void load_switches(struct etl_file *self, const struct etl_index_entry *first)
{
    size_t bytes = 0;
    for (const struct etl_index_entry *entry = first; entry; entry = entry->next_of_cpu)
        bytes = MAX(bytes, footprint(entry));
    if (self->loaded_bytes + bytes > self->max_loaded_bytes / 2) {
        self->damaged_buffers++;
        return;
    }
    struct source *source = take_unused(self, first, bytes);
    source->switches = etl_switches_create(&self->index, first);
    add_to_heap(self, source);
}

static void advance_first(struct etl_file *self)
{
    struct source **sources = self->sources.items;
    struct source *first = sources[0];
    if (!step(self, first)) {
        sources[0] = sources[--self->loaded];
        sources[self->loaded] = first;
    }
    for (size_t at = 0, child; (child = 2 * at + 1) < self->loaded; at = child) {
        child += child + 1 < self->loaded && is_before(sources[child + 1], sources[child]);
        if (!promote(sources, child, at))
            break;
    }
}

static void start_switches(struct etl_file *self)
{
    array_each (entry, &self->index.entries) {
        if (entry->is_first_of_cpu)
            load_switches(self, entry);
    }
}

const struct etw_record *etl_file_next(struct etl_file *file)
{
    if (file->loaded)
        advance_first(file);
    else if (file->expands_switches)
        start_switches(file);
    for (; file->next_entry < file->index.entries.count; file->next_entry++) {
        const struct etl_index_entry *entry = &file->index.entries.items[file->next_entry];
        if (file->loaded && (entry->first_time >= file->sources.items[0]->record.timestamp ||
                             file->loaded_bytes > file->max_loaded_bytes))
            break;
        load(file, entry);
    }
    if (file->loaded)
        return &file->sources.items[0]->record;
    file->index.damage.damaged_buffers = file->damaged_buffers;
    etl_file_rewind(file);
    return NULL;
}

void etl_file_rewind(struct etl_file *file)
{
    file->next_entry = file->loaded = file->loaded_bytes = 0;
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
