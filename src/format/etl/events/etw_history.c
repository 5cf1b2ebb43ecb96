#include "format/etl/events/etw_history.h"

/* Facts go by their place in the list, from 1. Place 0 is before the trace. */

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
    size_t fact;
    enum rank rank;
};

/* One process's turn with a pid. */
struct life {
    size_t floor;   /* it began no earlier */
    size_t process; /* the last fact of the process itself, or 0 */
    size_t last;    /* the last fact of anything in it */
};

struct sighting {
    uint64_t start;
    uint64_t end;
    size_t floor;
    size_t fact;
    size_t previous; /* the last fact before it that concerns its addresses, or 0 */
    uint32_t pid;
};

struct history {
    const struct etw_fact *facts;
    ARRAY(struct placement) placements;
    ARRAY(struct sighting) code;
    struct map lives;
    struct map threads; /* tid -> its last fact */
    struct arena storage;
};

static const struct etw_fact *fact_at(const struct history *self, size_t place)
{
    return &self->facts[place - 1];
}

static bool is_ended(const struct history *self, size_t place)
{
    return place && fact_at(self, place)->phase == ETW_ENDED;
}

static bool is_same(const struct etw_fact *fact, const struct etw_fact *other)
{
    /* From Windows 11 24H2, the size in an unload counts the pages that follow the image. */
    bool is_unload = fact->subject == ETW_FACT_IMAGE && fact->phase == ETW_ENDED;
    if (fact->pid != other->pid || fact->start != other->start ||
        (is_unload ? fact->end < other->end : fact->end != other->end))
        return false;
    if (fact->subject != ETW_FACT_IMAGE)
        return fact->subject == ETW_FACT_THREAD ||
               (fact->parent_pid == other->parent_pid && strcmp(fact->name, other->name) == 0);
    /* One file has several paths, and not every record has its stamp. */
    uint32_t time = fact->module->stamp.time;
    uint32_t other_time = other->module->stamp.time;
    return !time || !other_time || time == other_time;
}

static void put(struct history *self, size_t fact, size_t after, enum rank rank)
{
    array_push(&self->placements, (struct placement){after, fact, rank});
}

/* Places the beginning of the fact's subject, unless it has begun already, and raises `floor` to
 * it. */
static void place_beginning(struct history *self, size_t place, size_t previous, size_t *floor)
{
    const struct etw_fact *fact = fact_at(self, place);
    if (fact->phase == ETW_BEGUN) {
        *floor = place;
        put(self, place, place, RANK_IN_PLACE);
        return;
    }
    if (!previous || is_ended(self, previous)) {
        *floor = MAX(*floor, previous);
    } else if (is_same(fact, fact_at(self, previous))) {
        return;
    } else {
        put(self, previous, previous, RANK_MOVED_END);
        *floor = place - 1;
    }
    put(self, place, *floor,
        fact->subject == ETW_FACT_PROCESS ? RANK_MOVED_PROCESS : RANK_MOVED_OTHER);
}

static struct life *find_life(struct history *self, const struct etw_fact *fact)
{
    struct life *life = map_get_pointer(&self->lives, fact->pid, 0);
    if (!life) {
        life = arena_allocate(&self->storage, sizeof(*life));
        map_put_pointer(&self->lives, fact->pid, 0, life);
    }
    /* A process's threads end and its images are unloaded after its own end. */
    if (is_ended(self, life->process) &&
        (fact->phase != ETW_ENDED || fact->subject == ETW_FACT_PROCESS))
        *life = (struct life){.floor = life->last};
    return life;
}

static void take(struct history *self, size_t place)
{
    const struct etw_fact *fact = fact_at(self, place);
    struct life *life = find_life(self, fact);
    size_t floor = life->floor;
    life->last = place;
    if (fact->subject == ETW_FACT_PROCESS) {
        place_beginning(self, place, life->process, &life->floor);
        life->process = place;
    } else if (fact->subject == ETW_FACT_THREAD) {
        place_beginning(self, place, map_get(&self->threads, fact->tid, 0), &floor);
        map_put(&self->threads, fact->tid, 0, place);
    } else if (fact->subject == ETW_FACT_THREAD_NAME) {
        put(self, place, place, RANK_IN_PLACE);
    } else {
        array_push(&self->code,
                   (struct sighting){fact->start, fact->end, floor, place, .pid = fact->pid});
    }
}

static int compare_sightings(const void *first, const void *second)
{
    const struct sighting *a = first;
    const struct sighting *b = second;
    return COMPARE(a->pid, b->pid)       ?: COMPARE(a->floor, b->floor)
           ?: COMPARE(a->start, b->start) ?: COMPARE(a->fact, b->fact);
}

/* Precompiled methods lie inside their image, so an image matters to a method only once gone. */
static void relate(const struct history *self, struct sighting *one, struct sighting *other)
{
    size_t earlier = MIN(one->fact, other->fact);
    struct sighting *later = one->fact > other->fact ? one : other;
    enum etw_subject subject = fact_at(self, earlier)->subject;
    if (subject == fact_at(self, later->fact)->subject ||
        (subject == ETW_FACT_IMAGE && is_ended(self, earlier)))
        later->previous = MAX(later->previous, earlier);
}

static void place_code(struct history *self)
{
    array_sort(&self->code, compare_sightings);
    struct sighting *open[MAX_OVERLAPS];
    size_t open_count = 0;
    array_each (code, &self->code) {
        size_t kept = 0;
        for (size_t index = open_count == MAX_OVERLAPS; index < open_count; index++) {
            struct sighting *other = open[index];
            if (other->pid == code->pid && other->floor == code->floor &&
                other->end > code->start) {
                relate(self, code, other);
                open[kept++] = other;
            }
        }
        open[kept] = code;
        open_count = kept + 1;
    }
    array_each (code, &self->code) {
        place_beginning(self, code->fact, code->previous, &code->floor);
        if (is_ended(self, code->fact))
            put(self, code->fact, code->fact, RANK_IN_PLACE);
    }
}

static int compare_placements(const void *first, const void *second)
{
    const struct placement *a = first;
    const struct placement *b = second;
    return COMPARE(a->after, b->after) ?: COMPARE(a->rank, b->rank) ?: COMPARE(a->fact, b->fact);
}

void etw_history_rewrite(struct etw_facts *facts)
{
    AUTO_FREE struct etw_fact *original = facts->list.items;
    struct history self = {.facts = original};
    for (size_t place = 1; place <= facts->list.count; place++)
        take(&self, place);
    place_code(&self);
    array_deinit(&self.code);
    array_sort(&self.placements, compare_placements);
    memset(&facts->list, 0, sizeof(facts->list));
    array_each (placement, &self.placements) {
        struct etw_fact fact = *fact_at(&self, placement->fact);
        fact.ticks = placement->after ? fact_at(&self, placement->after)->ticks : 0;
        if (placement->rank != RANK_IN_PLACE)
            fact.phase = placement->rank == RANK_MOVED_END ? ETW_ENDED : ETW_BEGUN;
        array_push(&facts->list, fact);
    }
    array_deinit(&self.placements);
    map_deinit(&self.lives);
    map_deinit(&self.threads);
    arena_deinit(&self.storage);
}
