#include "runtime/runtime_type.h"

#include "base/glob.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/go/go.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/node/node.h"
#include "runtime/perfmap/perfmap.h"
#include "runtime/php/php.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"

const struct runtime_type *const runtime_types[] = {
    &hotspot_type, &dotnet_type, &dotnet_framework_type, &python_type, &php_type, &go_type,
    &node_type,    &ruby_type,   &perfmap_type, /* last, since it takes any generated code */
    NULL,
};

_Static_assert(COUNT_OF(runtime_types) <= MAX_RUNTIME_TYPES + 1, "raise MAX_RUNTIME_TYPES");

const struct runtime_type *runtime_type_by_number(uint64_t number)
{
    runtime_each (type) {
        if (number && type->module.runtime == number)
            return type;
    }
    return NULL;
}

uint32_t runtime_last_number(void)
{
    uint32_t last = 0;
    runtime_each (type)
        last = MAX(last, type->module.runtime);
    return last;
}

const struct runtime_type *runtime_type_by_library(const char *name)
{
    runtime_each (type) {
        for (const char *const *pattern = type->libraries; pattern && *pattern; pattern++) {
            if (glob_matches(*pattern, name, true))
                return type;
        }
    }
    return NULL;
}

const struct runtime_type *runtime_type_by_image(const struct binary_image *image)
{
    runtime_each (type) {
        if (type->compiled && type->compiled->is_in(image))
            return type;
    }
    return NULL;
}

void runtime_list_signatures(bool is_windows, signature_list *signatures)
{
    runtime_each (type) {
        const struct runtime_signature *signature =
            is_windows ? type->windows_signatures : type->linux_signatures;
        for (; signature && signature->pattern; signature++)
            array_push(signatures, *signature);
    }
}

bool runtime_is_collector_thread(const char *name)
{
    runtime_each (type) {
        if (type->gc_code && glob_matches_any(type->gc_code->threads, name, false))
            return true;
    }
    return false;
}
