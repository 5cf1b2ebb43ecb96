/* Hands a binary to the runtime that is compiled into it (runtime/compiled_runtime.h). */
#pragma once

#include "format/binary_image.h"
#include "track/identity.h"

/* If there is one, the module gets its number, its walker and its symbols. Those wrap the module's
 * own, and each borrows an image for its own thread. */
void compiled_runtime_adopt(struct loaded_module *entry, struct binary_image *for_walker,
                            struct binary_image *for_symbols);

static inline bool compiled_runtime_is_in(const struct loaded_module *entry)
{
    return entry->module.kind == MODULE_NATIVE && entry->module.runtime;
}
