#include "symbol/jit_symbols.h"

#include <pthread.h>
#include <string.h>

#include "base/intern.h"
#include "symbol/range_index.h"

/* Neither has padding, so equal names are equal bytes. Texts are numbers among the strings. */
struct stored_location {
    uint32_t function;
    uint32_t file;
    uint32_t line;
    uint32_t module;
};

struct stored_name {
    uint64_t start;
    uint32_t count;
    uint16_t cause;
    uint16_t kind;
    struct stored_location locations[FRAME_MAX_LOCATIONS]; /* only `count` are stored */
};

struct entry {
    uint64_t start; /* first, for array_count_up_to */
    uint32_t size;  /* of a range, or 0 for a token */
    uint32_t name;  /* 0 while it is only reserved */
};

struct generation {
    uint64_t start; /* first, for array_count_up_to; the next one's start is its end */
    struct intern_table strings;
    struct intern_table names;
    ARRAY(struct entry) entries; /* in the order of their offsets */
    struct map starts;           /* a name and a size -> the entry's start, plus one */
};

struct jit_symbols {
    struct symbol_provider provider;
    pthread_mutex_t lock;
    ARRAY(struct generation) generations; /* the oldest first; never empty */
    uint64_t end;                         /* the first offset that is not given out */
    struct location locations[FRAME_MAX_LOCATIONS];
};

static struct generation *newest(const struct jit_symbols *symbols)
{
    return &symbols->generations.items[symbols->generations.count - 1];
}

/* NULL if the offset was never given out, or its generation has been freed. */
static struct entry *find_entry(const struct jit_symbols *symbols, uint64_t offset,
                                struct generation **generation)
{
    size_t count = array_count_up_to(&symbols->generations, offset);
    if (!count || offset >= symbols->end)
        return NULL;
    *generation = &symbols->generations.items[count - 1];
    count = array_count_up_to(&(*generation)->entries, offset);
    return count ? &(*generation)->entries.items[count - 1] : NULL;
}

static uint32_t store(struct generation *generation, const struct frame_name *name)
{
    struct stored_name stored;
    stored.start = name->count ? 0 : name->start;
    stored.count = MIN(name->count, FRAME_MAX_LOCATIONS);
    stored.cause = name->count ? 0 : name->cause ? name->cause : UNNAMED_JIT;
    stored.kind = name->kind;
    for (uint32_t index = 0; index < stored.count; index++) {
        const struct location *from = &name->locations[name->count - stored.count + index];
        stored.locations[index] = (struct stored_location){
            intern_string(&generation->strings, from->function),
            intern_string(&generation->strings, from->file),
            from->line,
            intern_string(&generation->strings, from->module),
        };
    }
    return intern_bytes(&generation->names, &stored,
                        (size_t)((char *)&stored.locations[stored.count] - (char *)&stored));
}

static void load(struct jit_symbols *symbols, const struct generation *generation,
                 const struct entry *entry, struct frame_name *name)
{
    const struct interned *interned = &generation->names.entries.items[entry->name - 1];
    struct stored_name stored;
    memcpy(&stored, interned->bytes, interned->size);
    for (uint32_t index = 0; index < stored.count; index++) {
        const struct stored_location *from = &stored.locations[index];
        symbols->locations[index] = (struct location){
            intern_get(&generation->strings, from->function),
            intern_get(&generation->strings, from->file),
            from->line,
            from->module ? intern_get(&generation->strings, from->module) : NULL,
        };
    }
    /* A frame in a range without a name is shown as its own offset. */
    uint64_t unnamed_start = entry->size ? name->start : stored.start;
    *name = (struct frame_name){symbols->locations, stored.count, stored.cause,
                                stored.count ? entry->start : unnamed_start, .kind = stored.kind};
}

void jit_symbols_look_up(struct jit_symbols *symbols, uint64_t offset, struct frame_name *name)
{
    *name = (struct frame_name){.cause = UNNAMED_PENDING, .start = offset};
    pthread_mutex_lock(&symbols->lock);
    struct generation *generation;
    const struct entry *entry = find_entry(symbols, offset, &generation);
    if (entry && entry->name)
        load(symbols, generation, entry, name);
    pthread_mutex_unlock(&symbols->lock);
}

static void generation_deinit(struct generation *generation)
{
    intern_deinit(&generation->strings);
    intern_deinit(&generation->names);
    array_deinit(&generation->entries);
    map_deinit(&generation->starts);
}

void jit_symbols_destroy(struct jit_symbols *symbols)
{
    pthread_mutex_destroy(&symbols->lock);
    array_each (generation, &symbols->generations)
        generation_deinit(generation);
    array_deinit(&symbols->generations);
    free(symbols);
}

struct symbol_provider *jit_symbols_provider(struct jit_symbols *symbols)
{
    return &symbols->provider;
}

struct jit_symbols *jit_symbols_from_provider(struct symbol_provider *provider)
{
    return CONTAINER_OF(provider, struct jit_symbols, provider);
}

static void lookup(struct symbol_provider *provider, uint64_t offset, struct frame_name *name)
{
    jit_symbols_look_up(jit_symbols_from_provider(provider), offset, name);
}

static void destroy(struct symbol_provider *provider)
{
    jit_symbols_destroy(jit_symbols_from_provider(provider));
}

struct jit_symbols *jit_symbols_create(void)
{
    struct jit_symbols *symbols = heap_allocate(1, sizeof(*symbols));
    *symbols = (struct jit_symbols){{lookup, destroy}, .lock = PTHREAD_MUTEX_INITIALIZER};
    jit_symbols_begin_generation(symbols);
    return symbols;
}

static uint64_t append_entry(struct jit_symbols *symbols, uint32_t name, uint32_t size)
{
    uint64_t start = size ? symbols->end : MAX(symbols->end, 1); /* no token is 0 */
    array_push(&newest(symbols)->entries, (struct entry){start, size, name});
    symbols->end = start + MAX(size, 1);
    return start;
}

static uint64_t add(struct jit_symbols *symbols, const struct frame_name *name, uint32_t size)
{
    pthread_mutex_lock(&symbols->lock);
    struct generation *generation = newest(symbols);
    uint32_t number = store(generation, name);
    uint64_t start_plus_one = map_get(&generation->starts, number, size);
    if (!start_plus_one) {
        start_plus_one = append_entry(symbols, number, size) + 1;
        map_put(&generation->starts, number, size, start_plus_one);
    }
    pthread_mutex_unlock(&symbols->lock);
    return start_plus_one - 1;
}

uint64_t jit_symbols_add(struct jit_symbols *symbols, const struct frame_name *name)
{
    return add(symbols, name, 0);
}

uint64_t jit_symbols_add_range(struct jit_symbols *symbols, const char *function, uint64_t size)
{
    struct location location = {function, .file = ""};
    struct frame_name name = {.cause = UNNAMED_JIT};
    if (function && *function)
        name = (struct frame_name){&location, 1, .kind = CODE_COMPILED};
    return add(symbols, &name, (uint32_t)MIN(size, UINT32_MAX));
}

uint64_t jit_symbols_reserve(struct jit_symbols *symbols)
{
    pthread_mutex_lock(&symbols->lock);
    uint64_t token = append_entry(symbols, 0, 0);
    pthread_mutex_unlock(&symbols->lock);
    return token;
}

void jit_symbols_fill(struct jit_symbols *symbols, uint64_t token, const struct frame_name *name)
{
    pthread_mutex_lock(&symbols->lock);
    struct generation *generation;
    struct entry *entry = find_entry(symbols, token, &generation);
    if (entry)
        entry->name = store(generation, name);
    pthread_mutex_unlock(&symbols->lock);
}

bool jit_symbols_is_current(const struct jit_symbols *symbols, uint64_t token)
{
    return token && token >= newest(symbols)->start;
}

bool jit_symbols_holds(const struct jit_symbols *symbols, uint64_t token)
{
    return token >= symbols->generations.items[0].start;
}

void jit_symbols_begin_generation(struct jit_symbols *symbols)
{
    pthread_mutex_lock(&symbols->lock);
    array_push(&symbols->generations, (struct generation){.start = symbols->end});
    pthread_mutex_unlock(&symbols->lock);
}

void jit_symbols_free_generations(struct jit_symbols *symbols, size_t kept)
{
    pthread_mutex_lock(&symbols->lock);
    for (struct generation *oldest = symbols->generations.items;
         symbols->generations.count - 1 > kept;) {
        generation_deinit(oldest);
        memmove(oldest, oldest + 1, --symbols->generations.count * sizeof(*oldest));
    }
    pthread_mutex_unlock(&symbols->lock);
}
