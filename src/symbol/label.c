#include "symbol/label.h"

#include "base/heap.h"

struct label {
    struct symbol_provider provider;
    struct location location;
};

static void lookup(struct symbol_provider *provider, uint64_t offset, struct frame_name *name)
{
    struct label *self = CONTAINER_OF(provider, struct label, provider);
    *name = (struct frame_name){&self->location, 1, .start = offset};
}

static void destroy(struct symbol_provider *provider)
{
    free(provider);
}

struct symbol_provider *label_create(const char *name)
{
    struct label *self = heap_allocate(1, sizeof(*self));
    *self = (struct label){{lookup, destroy}, {.function = name, .file = ""}};
    return &self->provider;
}
