#include "symbol/constant_symbols.h"

#include "base/heap.h"

struct constant_symbols {
    struct symbol_provider provider;
    struct location location; /* without a function if the offsets have no name */
    enum unnamed_cause cause;
};

static void lookup(struct symbol_provider *provider, uint64_t offset, struct frame_name *name)
{
    struct constant_symbols *self = CONTAINER_OF(provider, struct constant_symbols, provider);
    if (self->location.function)
        *name = (struct frame_name){&self->location, 1, .start = offset};
    else
        *name = (struct frame_name){.cause = self->cause, .start = offset};
}

static void destroy(struct symbol_provider *provider)
{
    free(provider);
}

struct symbol_provider *constant_symbols_create_named(const char *function)
{
    struct constant_symbols *self = heap_allocate(1, sizeof(*self));
    *self = (struct constant_symbols){{lookup, destroy}, .location = {function, .file = ""}};
    return &self->provider;
}

struct symbol_provider *constant_symbols_create_unnamed(enum unnamed_cause cause)
{
    struct constant_symbols *self = heap_allocate(1, sizeof(*self));
    *self = (struct constant_symbols){{lookup, destroy}, .cause = cause};
    return &self->provider;
}
