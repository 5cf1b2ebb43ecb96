#include "symbol/method_names.h"

#include <pthread.h>

#include "base/intern.h"
#include "symbol/range_index.h"

struct method {
    uint64_t start; /* first, for array_count_up_to */
    const char *name;
};

struct method_names {
    struct symbol_provider provider;
    pthread_mutex_t lock;
    ARRAY(struct method) methods;
    struct intern_table names;
    struct map starts; /* a name's number and a size -> the method's start, plus one */
    uint64_t end;
    struct location location;
};

static void lookup(struct symbol_provider *provider, uint64_t offset, struct frame_name *name)
{
    struct method_names *self = CONTAINER_OF(provider, struct method_names, provider);
    *name = (struct frame_name){.cause = UNNAMED_JIT, .start = offset};
    pthread_mutex_lock(&self->lock);
    size_t count = array_count_up_to(&self->methods, offset);
    if (count && offset < self->end && *self->methods.items[count - 1].name) {
        const struct method *method = &self->methods.items[count - 1];
        self->location = (struct location){method->name, "", 0, NULL};
        *name =
            (struct frame_name){&self->location, 1, .start = method->start, .kind = CODE_COMPILED};
    }
    pthread_mutex_unlock(&self->lock);
}

static void destroy(struct symbol_provider *provider)
{
    struct method_names *self = CONTAINER_OF(provider, struct method_names, provider);
    pthread_mutex_destroy(&self->lock);
    array_deinit(&self->methods);
    intern_deinit(&self->names);
    map_deinit(&self->starts);
    free(self);
}

struct symbol_provider *method_names_create(void)
{
    struct method_names *self = heap_allocate(1, sizeof(*self));
    *self = (struct method_names){.provider = {lookup, destroy}, .lock = PTHREAD_MUTEX_INITIALIZER};
    return &self->provider;
}

uint64_t method_names_add(struct symbol_provider *provider, const char *name, uint64_t size)
{
    struct method_names *self = CONTAINER_OF(provider, struct method_names, provider);
    pthread_mutex_lock(&self->lock);
    uint32_t number = intern_string(&self->names, name);
    if (!map_get(&self->starts, number, size)) {
        map_put(&self->starts, number, size, self->end + 1);
        array_push(&self->methods, (struct method){self->end, intern_get(&self->names, number)});
        self->end += MIN(size, UINT32_MAX);
    }
    uint64_t start = map_get(&self->starts, number, size) - 1;
    pthread_mutex_unlock(&self->lock);
    return start;
}
