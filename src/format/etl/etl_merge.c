#include "format/etl/etl_merge.h"

#include "format/etl/etw_provider.h"

enum {
    /* A kernel session starts with a rundown or with samples. */
    OPENING_RECORDS = 64,
    MAX_SHARED_RECORDS = 1 << 12,
};

struct etl_merge_part {
    struct etl_file *file;
    struct etw_record next;
    bool has_next;
    bool has_other_clock;
};

static bool is_kernel_session(struct etl_file *file)
{
    bool is_kernel = false;
    const struct etw_record *record;
    for (unsigned count = 0; count < OPENING_RECORDS && (record = etl_file_next(file)); count++)
        is_kernel |= etw_provider_is_kernel(etw_provider_of(record));
    etl_file_rewind(file);
    return is_kernel;
}

static uint32_t add_counts(uint32_t one, uint32_t other)
{
    return one + MIN(other, UINT32_MAX - one);
}

/* The kernel's events hold times in their payloads too, so its clock is the one to keep. */
static struct etl_header join_headers(struct etl_file *const *files, size_t count)
{
    size_t kernel = 0;
    while (kernel + 1 < count && !is_kernel_session(files[kernel]))
        kernel++;
    struct etl_header joined = *etl_file_header(files[kernel]);
    for (size_t index = 0; index < count; index++) {
        const struct etl_header *header = etl_file_header(files[index]);
        if (index == kernel || joined.is_merged)
            continue;
        joined.lost_events = add_counts(joined.lost_events, header->lost_events);
        joined.lost_buffers = add_counts(joined.lost_buffers, header->lost_buffers);
    }
    return joined;
}

void etl_merge_init(struct etl_merge *merge, struct etl_file *const *files, size_t count)
{
    /* Merging puts the ids of an image before its record, so the merged copy must be the first. */
    AUTO_FREE struct etl_file **ordered = heap_allocate(count, sizeof(struct etl_file *));
    size_t placed = 0;
    for (int is_merged = 1; is_merged >= 0; is_merged--) {
        for (size_t index = 0; index < count; index++) {
            if (etl_file_header(files[index])->is_merged == is_merged)
                ordered[placed++] = files[index];
        }
    }
    *merge = (struct etl_merge){.header = join_headers(ordered, count)};
    for (struct etl_file **file = ordered; file < ordered + count; file++) {
        bool has_other_clock = etl_file_header(*file)->clock_kind != merge->header.clock_kind;
        etl_file_share_memory(*file, count);
        array_push(&merge->parts,
                   (struct etl_merge_part){*file, .has_other_clock = has_other_clock});
    }
}

static void clear_shared(struct etl_merge *self)
{
    intern_deinit(&self->shared);
    map_deinit(&self->owners);
    self->shared = (struct intern_table){0};
}

void etl_merge_deinit(struct etl_merge *merge)
{
    array_deinit(&merge->parts);
    clear_shared(merge);
    buffer_deinit(&merge->identity);
}

static void advance(const struct etl_merge *self, struct etl_merge_part *part)
{
    const struct etw_record *record = etl_file_next(part->file);
    part->has_next = record;
    if (!record)
        return;
    part->next = *record;
    if (part->has_other_clock)
        part->next.timestamp = etw_clock_ticks(
            self->header.wall_clock,
            etw_clock_time(etl_file_header(part->file)->wall_clock, record->timestamp));
}

/* Takes the part with the earliest record. Says whether another has a record of the same time. */
static bool take_earliest(struct etl_merge *self)
{
    if (self->taken) {
        advance(self, self->taken);
    } else {
        array_each (part, &self->parts)
            advance(self, part);
    }
    self->taken = NULL;
    bool is_tied = false;
    array_each (part, &self->parts) {
        if (!part->has_next)
            continue;
        int order = self->taken ? COMPARE(part->next.timestamp, self->taken->next.timestamp) : -1;
        is_tied = order ? is_tied && order > 0 : true;
        self->taken = order < 0 ? part : self->taken;
    }
    return is_tied;
}

static bool is_duplicate(struct etl_merge *self, bool is_tied)
{
    const struct etw_record *record = &self->taken->next;
    if (self->owners.count &&
        (record->timestamp != self->shared_ticks || self->owners.count > MAX_SHARED_RECORDS))
        clear_shared(self);
    if (!is_tied && !self->owners.count)
        return false;
    self->shared_ticks = record->timestamp;
    struct buffer *identity = &self->identity;
    identity->size = 0;
    buffer_append(identity, &record->provider, sizeof(record->provider));
    buffer_append_u32(identity, (uint32_t)record->id << 16 | record->opcode);
    buffer_append_u32(identity, record->cpu);
    buffer_append(identity, record->payload, record->size);
    uint32_t number = intern_bytes(&self->shared, identity->bytes, identity->size);
    if (!map_get_pointer(&self->owners, number, 0))
        map_put_pointer(&self->owners, number, 0, self->taken);
    return map_get_pointer(&self->owners, number, 0) != self->taken;
}

const struct etw_record *etl_merge_next(struct etl_merge *merge)
{
    if (merge->parts.count == 1)
        return etl_file_next(merge->parts.items[0].file);
    for (bool is_tied = take_earliest(merge); merge->taken; is_tied = take_earliest(merge)) {
        if (!is_duplicate(merge, is_tied))
            return &merge->taken->next;
    }
    clear_shared(merge);
    return NULL;
}

struct etl_damage etl_merge_damage(const struct etl_merge *merge)
{
    struct etl_damage all = {0};
    array_each (part, &merge->parts) {
        struct etl_damage damage = etl_file_damage(part->file);
        all.damaged_buffers += damage.damaged_buffers;
        all.skipped_bytes += damage.skipped_bytes;
        all.is_cut |= damage.is_cut;
        all.has_loss_marks |= damage.has_loss_marks;
    }
    return all;
}

void etl_merge_expand_switches(struct etl_merge *merge)
{
    array_each (part, &merge->parts)
        etl_file_expand_switches(part->file);
    merge->taken = NULL;
    clear_shared(merge);
}
