#include "runtime/jit_symbols.h"

#include <pthread.h>
#include <string.h>

#include "base/intern.h"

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

struct generation {
    struct intern_table strings;
    struct intern_table names;
    ARRAY(uint32_t) reserved; /* the name of each, or 0 */
};

struct jit_symbols {
    pthread_mutex_t lock;
    ARRAY(struct generation) generations; /* the oldest first; never empty */
    uint64_t freed_count;
    struct location locations[FRAME_MAX_LOCATIONS];
};

/* A token's upper half numbers its generation. If the lower half is even, it is twice a name's
 * number, and if it is odd, it stands for a reservation. */
static struct generation *generation_of(const struct jit_symbols *symbols, uint64_t token)
{
    uint64_t index = (token >> 32) - symbols->freed_count;
    return index < symbols->generations.count ? &symbols->generations.items[index] : NULL;
}

static struct generation *newest(const struct jit_symbols *symbols)
{
    return &symbols->generations.items[symbols->generations.count - 1];
}

static uint64_t newest_token(const struct jit_symbols *symbols, uint64_t lower_half)
{
    return (symbols->freed_count + symbols->generations.count - 1) << 32 | lower_half;
}

static uint32_t name_of(const struct generation *generation, uint32_t lower_half)
{
    return lower_half & 1 ? generation->reserved.items[lower_half / 2] : lower_half / 2;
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

static void recall(struct jit_symbols *symbols, const struct generation *generation,
                   uint32_t number, struct frame_name *name)
{
    const char *bytes = intern_get(&generation->names, number);
    struct stored_name stored;
    memcpy(&stored, bytes, generation->names.entries.items[number - 1].size);
    for (uint32_t index = 0; index < stored.count; index++) {
        const struct stored_location *from = &stored.locations[index];
        symbols->locations[index] = (struct location){
            intern_get(&generation->strings, from->function),
            intern_get(&generation->strings, from->file),
            from->line,
            from->module ? intern_get(&generation->strings, from->module) : NULL,
        };
    }
    *name = (struct frame_name){symbols->locations, stored.count, stored.cause,
                                stored.count ? name->start : stored.start, .kind = stored.kind};
}

void jit_symbols_look_up(struct jit_symbols *symbols, uint64_t token, struct frame_name *name)
{
    *name = (struct frame_name){.cause = UNNAMED_PENDING, .start = token};
    pthread_mutex_lock(&symbols->lock);
    const struct generation *generation = generation_of(symbols, token);
    if (generation && name_of(generation, (uint32_t)token))
        recall(symbols, generation, name_of(generation, (uint32_t)token), name);
    pthread_mutex_unlock(&symbols->lock);
}

static void generation_deinit(struct generation *generation)
{
    intern_deinit(&generation->strings);
    intern_deinit(&generation->names);
    array_deinit(&generation->reserved);
}

void jit_symbols_destroy(struct jit_symbols *symbols)
{
    pthread_mutex_destroy(&symbols->lock);
    array_each (generation, &symbols->generations)
        generation_deinit(generation);
    array_deinit(&symbols->generations);
    free(symbols);
}

struct jit_symbols *jit_symbols_create(void)
{
    struct jit_symbols *symbols = heap_allocate(1, sizeof(*symbols));
    *symbols = (struct jit_symbols){.lock = PTHREAD_MUTEX_INITIALIZER};
    jit_symbols_begin_generation(symbols);
    return symbols;
}

uint64_t jit_symbols_add(struct jit_symbols *symbols, const struct frame_name *name)
{
    pthread_mutex_lock(&symbols->lock);
    uint64_t token = newest_token(symbols, 2 * (uint64_t)store(newest(symbols), name));
    pthread_mutex_unlock(&symbols->lock);
    return token;
}

uint64_t jit_symbols_reserve(struct jit_symbols *symbols)
{
    pthread_mutex_lock(&symbols->lock);
    struct generation *generation = newest(symbols);
    uint64_t token = newest_token(symbols, 2 * generation->reserved.count + 1);
    array_push(&generation->reserved, 0);
    pthread_mutex_unlock(&symbols->lock);
    return token;
}

void jit_symbols_fill(struct jit_symbols *symbols, uint64_t token, const struct frame_name *name)
{
    pthread_mutex_lock(&symbols->lock);
    struct generation *generation = generation_of(symbols, token);
    if (generation)
        generation->reserved.items[(uint32_t)token / 2] = store(generation, name);
    pthread_mutex_unlock(&symbols->lock);
}

bool jit_symbols_is_current(const struct jit_symbols *symbols, uint64_t token)
{
    return token && generation_of(symbols, token) == newest(symbols);
}

bool jit_symbols_holds(const struct jit_symbols *symbols, uint64_t token)
{
    return generation_of(symbols, token);
}

void jit_symbols_begin_generation(struct jit_symbols *symbols)
{
    pthread_mutex_lock(&symbols->lock);
    array_push(&symbols->generations, (struct generation){0});
    pthread_mutex_unlock(&symbols->lock);
}

void jit_symbols_free_generations(struct jit_symbols *symbols, size_t kept)
{
    pthread_mutex_lock(&symbols->lock);
    for (struct generation *oldest = symbols->generations.items;
         symbols->generations.count - 1 > kept;) {
        generation_deinit(oldest);
        memmove(oldest, oldest + 1, --symbols->generations.count * sizeof(*oldest));
        symbols->freed_count++;
    }
    pthread_mutex_unlock(&symbols->lock);
}
