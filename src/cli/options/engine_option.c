#include "cli/options/engine_option.h"

struct error *engine_option_read(const struct option_use *option, const struct engine **engine)
{
    size_t count;
    const struct engine *engines = source_engines(&count);
    AUTO_FREE const char **names = heap_allocate(count, sizeof(*names));
    for (size_t index = 0; index < count; index++)
        names[index] = engines[index].name;
    size_t chosen;
    TRY(option_choice(option, names, count, &chosen));
    *engine = &engines[chosen];
    return NULL;
}
