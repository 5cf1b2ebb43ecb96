#include "runtime/jit_map.h"

#include <string.h>

#include "os/os.h"

#define NOT_FREED UINT64_MAX
#define CHURN_WINDOW (10 * SECOND)
#define MAX_LOOKUP_SPAN (20 * MILLISECOND)
/* In a longer one, other code may have come and gone unseen. */
#define MAX_BRIDGED_GAP (300 * MILLISECOND)
#define RESOLVE_INTERVAL (250 * MILLISECOND)
#define MAX_SAMPLE_DISORDER (100 * MILLISECOND)
#define MAX_DELIVERY_DELAY (5 * SECOND) /* of a sample, by any engine */

enum {
    BUCKET_BITS = 12,
    REUSE_DISTANCE = 1024,
    MAX_CODE_BYTES = 4 << 20,
    MAX_RANGES_PER_BUCKET = 1024,
    MAX_ENTRIES = 4 << 20,
    MAX_PENDING_LOOKUPS = 1 << 18,
    MAX_EXCESS_STEPS = 16 << 20,
    STEPS_PER_BUCKET = 16,
    STEPS_PER_RECORD = 4 * MAX_RANGES_PER_BUCKET,
};

/* One piece of code under one name. It is freed with the last bucket that lists it. */
struct range {
    uint64_t start;
    uint64_t token;     /* 0 until it is sampled */
    uint64_t loaded_at; /* as its record says */
    uint64_t since;     /* it names the samples between these two times */
    uint64_t until;
    uint32_t size;
    uint32_t missed_by; /* the last sweep, if that found it outside executable memory, or else 0 */
    uint16_t bucket_count;
    uint8_t kind;
    bool is_module_a_script;
    bool is_withdrawn; /* and nothing has been listed in its place since */
    char texts[];      /* the function, and then the module */
};

typedef ARRAY(struct range *) bucket;

/* A reserved token, for the samples at one address between two times. */
struct lookup {
    uint64_t address;
    uint64_t start;
    uint64_t first;
    uint64_t last;
    uint64_t token;
};

static bucket *bucket_at(struct jit_map *self, uint64_t number)
{
    bucket *found = map_get_pointer(&self->buckets, number, 0);
    if (!found) {
        found = heap_allocate(1, sizeof(*found));
        map_put_pointer(&self->buckets, number, 0, found);
    }
    return found;
}

static const char *module_of(const struct range *range)
{
    return range->texts + strlen(range->texts) + 1;
}

/* Whether no sample, past or future, can get its name any more. */
static bool is_obsolete(const struct jit_map *self, const struct range *range)
{
    return range->until <= MIN(self->oldest_sample, self->oldest_pending ?: UINT64_MAX);
}

/* For a bucket that no longer lists it. */
static void release(struct jit_map *self, struct range *range)
{
    if (range->until != NOT_FREED)
        self->dropped_until = MAX(self->dropped_until, range->until);
    self->size--;
    if (--range->bucket_count)
        return;
    self->range_count--;
    free(range);
}

static void add_to_bucket(struct jit_map *self, bucket *ranges, struct range *range)
{
    size_t kept = 0;
    bool needs_room = ranges->count >= MAX_RANGES_PER_BUCKET;
    array_each (other, ranges) {
        if ((*other)->until == NOT_FREED || (!is_obsolete(self, *other) && !needs_room)) {
            ranges->items[kept++] = *other;
        } else {
            release(self, *other);
            needs_room = false;
        }
    }
    ranges->count = kept;
    if (kept < MAX_RANGES_PER_BUCKET) {
        array_push(ranges, range);
        range->bucket_count++;
        self->size++;
    }
}

static void insert(struct jit_map *self, struct jit_record code, uint64_t since, uint64_t until)
{
    size_t function_size = strlen(code.function) + 1;
    size_t module_size = strlen(code.module ?: "") + 1;
    struct range *range = heap_allocate(1, sizeof(*range) + function_size + module_size);
    *range = (struct range){.start = code.start,
                            .loaded_at = code.latest,
                            .since = since,
                            .until = until,
                            .size = (uint32_t)(code.end - code.start),
                            .kind = (uint8_t)code.kind,
                            .is_module_a_script = code.is_module_a_script};
    memcpy(range->texts, code.function, function_size);
    memcpy(range->texts + function_size, code.module ?: "", module_size);
    for (uint64_t at = code.start >> BUCKET_BITS; at <= (code.end - 1) >> BUCKET_BITS; at++)
        add_to_bucket(self, bucket_at(self, at), range);
    if (range->bucket_count)
        self->range_count++;
    else
        free(range);
}

typedef ARRAY(struct range *) range_list;

/* A range may be listed several times. False if the record is to be ignored. */
static bool find_overlaps(struct jit_map *self, struct jit_record code, range_list *found)
{
    self->has_overflowed |=
        self->size + self->buckets.count > MAX_ENTRIES || self->excess_steps > MAX_EXCESS_STEPS;
    if (code.end <= code.start || code.end - code.start > MAX_CODE_BYTES || self->has_overflowed)
        return false;
    self->excess_steps -= MIN(self->excess_steps, STEPS_PER_RECORD);
    for (uint64_t at = code.start >> BUCKET_BITS; at <= (code.end - 1) >> BUCKET_BITS; at++) {
        self->excess_steps += STEPS_PER_BUCKET + bucket_at(self, at)->count;
        array_each (range, bucket_at(self, at)) {
            if ((*range)->start < code.end && code.start < (*range)->start + (*range)->size)
                array_push(found, *range);
        }
    }
    return true;
}

static bool is_same(const struct range *range, struct jit_record code)
{
    return range->until == NOT_FREED && range->start == code.start &&
           strcmp(range->texts, code.function) == 0;
}

static bool repeats(const struct range *range, struct jit_record code)
{
    bool was_just_withdrawn = range->is_withdrawn && code.latest < range->until + MAX_BRIDGED_GAP;
    return (range->until == NOT_FREED || was_just_withdrawn) && range->start == code.start &&
           range->size == code.end - code.start && range->kind == code.kind &&
           strcmp(range->texts, code.function) == 0 &&
           strcmp(module_of(range), code.module ?: "") == 0;
}

void jit_map_add(struct jit_map *self, struct jit_record loaded)
{
    AUTO_ARRAY range_list others = {0};
    if (!find_overlaps(self, loaded, &others))
        return;
    uint64_t since = MIN(loaded.latest, self->dropped_until);
    uint64_t until = NOT_FREED;
    array_each (other, &others) {
        /* Code that generic methods share is reported under each of their names. */
        if (!loaded.latest)
            return;
        if (repeats(*other, loaded)) {
            (*other)->until = NOT_FREED;
            (*other)->is_withdrawn = false;
            return;
        }
    }
    array_each (other, &others) {
        if ((*other)->is_withdrawn)
            since = MAX(since, loaded.latest);
        (*other)->is_withdrawn = false;
        /* The records of different threads come in any order. */
        if ((*other)->loaded_at > loaded.latest) {
            until = MIN(until, (*other)->loaded_at);
            continue;
        }
        if ((*other)->until > loaded.earliest) {
            (*other)->until = loaded.earliest;
            since = self->last_reuse = loaded.latest;
        }
        since = MAX(since, (*other)->until);
    }
    insert(self, loaded, since, until);
}

void jit_map_remove(struct jit_map *self, struct jit_record freed)
{
    AUTO_ARRAY range_list others = {0};
    if (!find_overlaps(self, freed, &others))
        return;
    self->last_reuse = MAX(self->last_reuse, freed.latest);
    array_each (other, &others) {
        if (is_same(*other, freed)) {
            (*other)->until = freed.earliest;
            return;
        }
    }
    /* It may have gone before the rundown, which has listed what took its place. */
    array_each (other, &others) {
        if (!(*other)->loaded_at)
            (*other)->since = MAX((*other)->since, freed.latest);
    }
}

void jit_map_move(struct jit_map *self, uint64_t from, struct jit_record moved)
{
    AUTO_ARRAY range_list others = {0};
    if (!find_overlaps(self, (struct jit_record){from, .end = from + 1}, &others))
        return;
    array_each (other, &others) {
        struct range *old = *other;
        if (old->until != NOT_FREED || old->start != from)
            continue;
        old->until = moved.earliest;
        self->last_reuse = MAX(self->last_reuse, moved.latest);
        /* Adding may free the old range. */
        AUTO_FREE char *function = heap_string(old->texts);
        AUTO_FREE char *module = heap_string(module_of(old));
        moved.function = function;
        moved.module = module;
        moved.is_module_a_script = old->is_module_a_script;
        moved.kind = old->kind;
        jit_map_add(self, moved);
        return;
    }
}

void jit_map_withdraw_all(struct jit_map *self, uint64_t earliest, uint64_t latest)
{
    self->last_reuse = MAX(self->last_reuse, latest);
    map_each (entry, &self->buckets) {
        array_each (range, (bucket *)entry->pointer) {
            if ((*range)->until == NOT_FREED) {
                (*range)->until = earliest;
                (*range)->is_withdrawn = true;
            }
        }
    }
}

void jit_map_advance(struct jit_map *self, uint64_t time)
{
    self->oldest_sample = MAX(self->oldest_sample, time - MIN(time, MAX_SAMPLE_DISORDER));
}

void jit_map_advance_to_now(struct jit_map *self)
{
    uint64_t now = host_now(self->host);
    jit_map_advance(self, now - MIN(now, MAX_DELIVERY_DELAY));
}

bool jit_map_needs_sweep(const struct jit_map *self)
{
    return sweep_is_due(&self->sweeps, self->range_count, host_now(self->host));
}

/* A list of mappings that is read while they change may lack some. So it takes two sweeps. */
static bool is_gone(struct jit_map *self, struct range *range,
                    const struct address_space *executable)
{
    if (!executable || address_space_find(executable, range->start) ||
        address_space_find(executable, range->start + range->size - 1)) {
        range->missed_by = 0;
        return false;
    }
    range->missed_by = range->missed_by ?: self->sweep_count;
    return range->missed_by != self->sweep_count;
}

void jit_map_sweep(struct jit_map *self, const struct address_space *executable)
{
    uint64_t now = host_now(self->host);
    size_t alive_count = 0;
    size_t dying_count = 0;
    self->sweep_count++;
    CLEANUP(map_deinit) struct map all = self->buckets;
    self->buckets = (struct map){0};
    map_each (entry, &all) {
        bucket *ranges = entry->pointer;
        size_t kept = 0;
        array_each (item, ranges) {
            struct range *range = *item;
            bool is_dropped = is_gone(self, range, executable);
            if (is_dropped)
                range->until = MIN(range->until, now);
            if (is_dropped || is_obsolete(self, range)) {
                release(self, range);
                continue;
            }
            ranges->items[kept++] = range;
            if (entry->first == range->start >> BUCKET_BITS)
                ++*(range->until == NOT_FREED && !range->missed_by ? &alive_count : &dying_count);
        }
        ranges->count = kept;
        if (kept) {
            map_put_pointer(&self->buckets, entry->first, 0, ranges);
        } else {
            array_deinit(ranges);
            free(ranges);
        }
    }
    sweep_note_done(&self->sweeps, alive_count, now);
    self->sweeps.due_at_count += dying_count;
}

bool jit_map_is_churning(const struct jit_map *self, uint64_t time)
{
    return self->last_reuse && time < self->last_reuse + CHURN_WINDOW;
}

static struct range *find(const struct jit_map *self, struct lookup lookup)
{
    /* A record that we ignored may have replaced any name. */
    if (self->has_overflowed)
        return NULL;
    const bucket *ranges = map_get_pointer(&self->buckets, lookup.address >> BUCKET_BITS, 0);
    for (size_t index = ranges ? ranges->count : 0; index--;) {
        struct range *range = ranges->items[index];
        if (lookup.address - range->start < range->size && range->since <= lookup.first &&
            lookup.last < range->until)
            return range;
    }
    return NULL;
}

bool jit_map_covers(const struct jit_map *self, uint64_t address, uint64_t time)
{
    return find(self, (struct lookup){address, .first = time, .last = time});
}

/* The name points into `location`. Without a range it is only the address. */
static struct frame_name name_of(const struct range *range, uint64_t start,
                                 struct location *location)
{
    if (!range)
        return (struct frame_name){.cause = UNNAMED_JIT, .start = start};
    const char *module = module_of(range);
    *location = (struct location){range->texts, range->is_module_a_script ? module : "", 0, module};
    return (struct frame_name){location, 1, .kind = range->kind};
}

static uint64_t token_of(struct jit_map *self, struct range *range, uint64_t start)
{
    if (range && jit_symbols_is_current(self->symbols, range->token))
        return range->token;
    struct location location;
    struct frame_name name = name_of(range, start, &location);
    uint64_t token = jit_symbols_add(self->symbols, &name);
    if (range)
        range->token = token;
    return token;
}

static void note_pending(struct jit_map *self, uint64_t time)
{
    self->oldest_pending = MIN(self->oldest_pending ?: UINT64_MAX, time);
}

uint64_t jit_map_token(struct jit_map *self, uint64_t address, uint64_t start, uint64_t time)
{
    struct lookup wanted = {address, start, time, time, 0};
    struct range *range = find(self, wanted);
    /* Code that has been there for long is assumed to be there still, without its records. */
    bool is_new = !range || time < MAX(range->loaded_at, self->known_from) + CHURN_WINDOW;
    bool may_be_stale = self->is_behind || (is_new && jit_map_is_churning(self, time));
    if (range && (!may_be_stale || (time <= self->known_until && time >= range->loaded_at)))
        return token_of(self, range, start);
    note_pending(self, time);
    uint64_t number = map_get(&self->pending_by_address, address, 0);
    struct lookup *open = number ? &self->pending.items[number - 1] : NULL;
    if (open && jit_symbols_is_current(self->symbols, open->token) &&
        (!may_be_stale || time < open->first + MAX_LOOKUP_SPAN)) {
        open->first = MIN(open->first, time);
        open->last = MAX(open->last, time);
        return open->token;
    }
    if (self->pending.count >= MAX_PENDING_LOOKUPS)
        return token_of(self, NULL, start);
    wanted.token = jit_symbols_reserve(self->symbols);
    array_push(&self->pending, wanted);
    map_put(&self->pending_by_address, address, 0, self->pending.count);
    return wanted.token;
}

static bool has_seen_reuse(const struct jit_map *self, struct lookup lookup)
{
    const bucket *ranges = map_get_pointer(&self->buckets, lookup.address >> BUCKET_BITS, 0);
    for (size_t index = ranges ? ranges->count : 0; index--;) {
        const struct range *range = ranges->items[index];
        if (range->until != NOT_FREED && range->start < lookup.address + REUSE_DISTANCE &&
            lookup.address < range->start + range->size + REUSE_DISTANCE)
            return true;
    }
    return lookup.first < self->dropped_until;
}

/* Fills the token. False if the records that decide it may still come. */
static bool resolve_lookup(struct jit_map *self, struct lookup lookup, bool is_last)
{
    if (!is_last && lookup.last > self->known_until) {
        note_pending(self, lookup.last);
        return false;
    }
    const struct range *range = find(self, lookup);
    if (!range && !is_last)
        return false;
    /* Other code may have been there before the records began. */
    if (range && lookup.first < MAX(self->known_from, range->loaded_at) &&
        has_seen_reuse(self, lookup))
        range = NULL;
    struct location location;
    struct frame_name name = name_of(range, lookup.start, &location);
    jit_symbols_fill(self->symbols, lookup.token, &name);
    return true;
}

void jit_map_resolve(struct jit_map *self, bool is_last)
{
    uint64_t now = host_now(self->host);
    if (!is_last && now < self->next_resolving)
        return;
    self->next_resolving = now + RESOLVE_INTERVAL + self->pending.count * 10 * MICROSECOND;
    map_deinit(&self->pending_by_address);
    self->oldest_pending = 0;
    size_t kept = 0;
    array_each (lookup, &self->pending) {
        if (!jit_symbols_holds(self->symbols, lookup->token) ||
            resolve_lookup(self, *lookup, is_last))
            continue;
        self->pending.items[kept++] = *lookup;
        map_put(&self->pending_by_address, lookup->address, 0, kept);
    }
    self->pending.count = kept;
}

void jit_map_deinit(struct jit_map *self)
{
    map_each (entry, &self->buckets) {
        bucket *ranges = entry->pointer;
        array_each (range, ranges)
            release(self, *range);
        array_deinit(ranges);
        free(ranges);
    }
    map_deinit(&self->buckets);
    array_deinit(&self->pending);
    map_deinit(&self->pending_by_address);
}
