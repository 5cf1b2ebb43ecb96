#include "track/nt/extension_symbols.h"

#include "base/heap.h"

struct extension_symbols {
    struct symbol_provider provider;
    struct symbol_provider *image;
    uint32_t size;
};

static void lookup(struct symbol_provider *provider, uint64_t offset, struct frame_name *name)
{
    static const struct location dispatch = {.function = "[CFG dispatch]", .file = ""};
    struct extension_symbols *self = CONTAINER_OF(provider, struct extension_symbols, provider);
    if (image_is_cfg_dispatch(self->size, offset))
        *name = (struct frame_name){&dispatch, 1, .start = self->size};
    else
        self->image->lookup(self->image, offset, name);
}

static void destroy(struct symbol_provider *provider)
{
    struct extension_symbols *self = CONTAINER_OF(provider, struct extension_symbols, provider);
    self->image->destroy(self->image);
    free(self);
}

struct symbol_provider *extension_symbols_create(struct symbol_provider *image, uint32_t size)
{
    struct extension_symbols *self = heap_allocate(1, sizeof(*self));
    *self = (struct extension_symbols){{lookup, destroy}, image, size};
    return &self->provider;
}
