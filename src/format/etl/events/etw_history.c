#include "format/etl/events/etw_history.h"

/* Entries are identified by their position in the list, from 1. Position 0 is before the trace. */

enum {
    MAX_OVERLAPS = 256,
};

enum rank {
    RANK_IN_PLACE,
    RANK_MOVED_END,
    RANK_MOVED_PROCESS,
    RANK_MOVED_OTHER,
};

struct placement {
    size_t after;
    size_t entry;
    enum rank rank;
};

/* One process, among those that have had its pid. */
struct lifetime {
    size_t floor;   /* it began no earlier */
    size_t process; /* the last entry of the process itself, or 0 */
    size_t last;    /* the last entry of anything in it */
};

struct code_range {
    uint64_t start;
    uint64_t end;
    size_t floor;
    size_t entry;
    size_t previous; /* the last entry before it that concerns its addresses, or 0 */
    uint32_t pid;
};

struct history {
    const struct etw_metadata_entry *metadata;
    ARRAY(struct placement) placements;
    ARRAY(struct code_range) code;
    struct map lifetimes;
    struct map threads; /* tid -> its last entry */
    struct arena storage;
};

static const struct etw_metadata_entry *entry_at(const struct history *self, size_t position)
{
    return &self->metadata[position - 1];
}

static bool is_ended(const struct history *self, size_t position)
{
    return position && entry_at(self, position)->phase == ETW_ENDED;
}

static bool is_same(const struct etw_metadata_entry *entry, const struct etw_metadata_entry *other)
{
    /* From Windows 11 24H2, the size in an unload counts the pages that follow the image. */
    bool is_unload = entry->subject == ETW_SUBJECT_IMAGE && entry->phase == ETW_ENDED;
    if (entry->pid != other->pid || entry->start != other->start ||
        (is_unload ? entry->end < other->end : entry->end != other->end))
        return false;
    if (entry->subject != ETW_SUBJECT_IMAGE)
        return entry->subject == ETW_SUBJECT_THREAD ||
               (entry->parent_pid == other->parent_pid && strcmp(entry->name, other->name) == 0);
    /* One file has several paths, and not every record has its stamp. */
    uint32_t time = entry->module->stamp.time;
    uint32_t other_time = other->module->stamp.time;
    return !time || !other_time || time == other_time;
}

static void put(struct history *self, size_t entry, size_t after, enum rank rank)
{
    array_push(&self->placements, (struct placement){after, entry, rank});
}

/* Places the beginning of the entry's subject, unless it has begun already, and raises `floor` to
 * it. */
static void place_beginning(struct history *self, size_t position, size_t previous, size_t *floor)
{
    const struct etw_metadata_entry *entry = entry_at(self, position);
    if (entry->phase == ETW_BEGUN) {
        *floor = position;
        put(self, position, position, RANK_IN_PLACE);
        return;
    }
    if (!previous || is_ended(self, previous)) {
        *floor = MAX(*floor, previous);
    } else if (is_same(entry, entry_at(self, previous))) {
        return;
    } else {
        put(self, previous, previous, RANK_MOVED_END);
        *floor = position - 1;
    }
    put(self, position, *floor,
        entry->subject == ETW_SUBJECT_PROCESS ? RANK_MOVED_PROCESS : RANK_MOVED_OTHER);
}

static struct lifetime *find_lifetime(struct history *self, const struct etw_metadata_entry *entry)
{
    struct lifetime *lifetime = map_get_pointer(&self->lifetimes, entry->pid, 0);
    if (!lifetime) {
        lifetime = arena_allocate(&self->storage, sizeof(*lifetime));
        map_put_pointer(&self->lifetimes, entry->pid, 0, lifetime);
    }
    /* A process's threads end and its images are unloaded after its own end. */
    if (is_ended(self, lifetime->process) &&
        (entry->phase != ETW_ENDED || entry->subject == ETW_SUBJECT_PROCESS))
        *lifetime = (struct lifetime){.floor = lifetime->last};
    return lifetime;
}

static void add_entry(struct history *self, size_t position)
{
    const struct etw_metadata_entry *entry = entry_at(self, position);
    if (entry->subject == ETW_SUBJECT_REPORT) {
        put(self, position, position, RANK_IN_PLACE);
        return;
    }
    struct lifetime *lifetime = find_lifetime(self, entry);
    size_t floor = lifetime->floor;
    lifetime->last = position;
    if (entry->subject == ETW_SUBJECT_PROCESS) {
        place_beginning(self, position, lifetime->process, &lifetime->floor);
        lifetime->process = position;
    } else if (entry->subject == ETW_SUBJECT_THREAD) {
        place_beginning(self, position, map_get(&self->threads, entry->tid, 0), &floor);
        map_put(&self->threads, entry->tid, 0, position);
    } else if (entry->subject == ETW_SUBJECT_THREAD_NAME) {
        put(self, position, position, RANK_IN_PLACE);
    } else {
        array_push(&self->code, (struct code_range){entry->start, entry->end, floor, position,
                                                    .pid = entry->pid});
    }
}

static int compare_ranges(const void *first, const void *second)
{
    const struct code_range *a = first;
    const struct code_range *b = second;
    return COMPARE(a->pid, b->pid)       ?: COMPARE(a->floor, b->floor)
           ?: COMPARE(a->start, b->start) ?: COMPARE(a->entry, b->entry);
}

/* Precompiled methods lie inside their image, so an image matters to a method only once gone. */
static void link_overlap(const struct history *self, struct code_range *one,
                         struct code_range *other)
{
    size_t earlier = MIN(one->entry, other->entry);
    struct code_range *later = one->entry > other->entry ? one : other;
    enum etw_subject subject = entry_at(self, earlier)->subject;
    if (subject == entry_at(self, later->entry)->subject ||
        (subject == ETW_SUBJECT_IMAGE && is_ended(self, earlier)))
        later->previous = MAX(later->previous, earlier);
}

static void place_code(struct history *self)
{
    array_sort(&self->code, compare_ranges);
    struct code_range *open[MAX_OVERLAPS];
    size_t open_count = 0;
    array_each (code, &self->code) {
        size_t kept = 0;
        for (size_t index = open_count == MAX_OVERLAPS; index < open_count; index++) {
            struct code_range *other = open[index];
            if (other->pid == code->pid && other->floor == code->floor &&
                other->end > code->start) {
                link_overlap(self, code, other);
                open[kept++] = other;
            }
        }
        open[kept] = code;
        open_count = kept + 1;
    }
    array_each (code, &self->code) {
        place_beginning(self, code->entry, code->previous, &code->floor);
        if (is_ended(self, code->entry))
            put(self, code->entry, code->entry, RANK_IN_PLACE);
    }
}

static int compare_placements(const void *first, const void *second)
{
    const struct placement *a = first;
    const struct placement *b = second;
    return COMPARE(a->after, b->after) ?: COMPARE(a->rank, b->rank) ?: COMPARE(a->entry, b->entry);
}

void etw_history_rewrite(struct etw_metadata *metadata)
{
    AUTO_FREE struct etw_metadata_entry *original = metadata->list.items;
    struct history self = {.metadata = original};
    for (size_t position = 1; position <= metadata->list.count; position++)
        add_entry(&self, position);
    place_code(&self);
    array_deinit(&self.code);
    array_sort(&self.placements, compare_placements);
    memset(&metadata->list, 0, sizeof(metadata->list));
    array_each (placement, &self.placements) {
        struct etw_metadata_entry entry = *entry_at(&self, placement->entry);
        entry.ticks = placement->after ? entry_at(&self, placement->after)->ticks : 0;
        if (placement->rank != RANK_IN_PLACE)
            entry.phase = placement->rank == RANK_MOVED_END ? ETW_ENDED : ETW_BEGUN;
        array_push(&metadata->list, entry);
    }
    array_deinit(&self.placements);
    map_deinit(&self.lifetimes);
    map_deinit(&self.threads);
    arena_deinit(&self.storage);
}
