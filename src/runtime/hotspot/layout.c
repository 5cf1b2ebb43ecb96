#include "runtime/hotspot/layout.h"

#include <string.h>

struct error *layout_init(struct layout *layout, struct vm_tables *tables)
{
#define NEED(name, keys) {keys, offsetof(struct layout, name), true},
#define WANT(name, keys) {keys, offsetof(struct layout, name), false},
    static const struct {
        const char *keys;
        size_t offset;
        bool is_needed;
    } members[] = {LAYOUT_FIELDS(NEED, WANT)};
    for (size_t index = 0; index < COUNT_OF(members); index++) {
        const char *keys = members[index].keys;
        struct vm_field field = vm_tables_find(tables, keys);
        if (strncmp(keys, "sizeof", 6) == 0 && (!field.value || field.value > LAYOUT_MAX_HEADER))
            field = (struct vm_field){0};
        if (!field.size && members[index].is_needed)
            return error_new("its tables lack %.*s", (int)strcspn(keys, "|"), keys);
        memcpy((char *)layout + members[index].offset, &field, sizeof(field));
    }
    return NULL;
}
