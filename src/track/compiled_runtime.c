#include "track/compiled_runtime.h"

#include "runtime/runtime_type.h"

void compiled_runtime_adopt(struct loaded_module *entry, struct binary_image *for_walker,
                            struct binary_image *for_symbols)
{
    const struct runtime_type *type = runtime_type_by_image(for_walker);
    if (!type)
        return;
    entry->module.runtime = type->module.runtime;
    entry->walker = type->compiled->create_walker(for_walker, entry->walker);
    entry->symbols = type->compiled->create_symbols(for_symbols, entry->symbols);
}
