#include "collect/calls/linux/unnamed_functions.h"

#include <inttypes.h>
#include <string.h>

#include "format/elf/elf_extents.h"

enum {
    MAX_SIZE = 1 << 20,
};

static char *name_of(const struct call_image *image, uint64_t address)
{
    return heap_format("%s+0x%" PRIx64, basename(image->path), address);
}

static uint64_t size_of(const struct call_image *image, uint64_t address)
{
    CLEANUP(elf_extents_deinit) struct elf_extents extents = {.file = image->file};
    uint64_t inside = 0, start;
    for (uint64_t step = MAX_SIZE / 2; step; step /= 2) {
        if (elf_extents_find(&extents, address + inside + step, &start) && start == address)
            inside += step;
    }
    return inside + 1;
}

void unnamed_functions_add(struct probe_set *probe_set, struct call_image *image, uint64_t address)
{
    AUTO_FREE char *name = name_of(image, address);
    probe_set_add(probe_set, image, address, size_of(image, address), name, 0);
}

bool unnamed_functions_find(struct call_image *image, const char *name, uint64_t *address)
{
    const char *plus = strrchr(name, '+');
    if (!plus)
        return false;
    *address = strtoull(plus + 1, NULL, 16);
    AUTO_FREE char *own = name_of(image, *address);
    CLEANUP(elf_extents_deinit) struct elf_extents extents = {.file = image->file};
    uint64_t start, entry;
    return strcmp(own, name) == 0 && elf_extents_find(&extents, *address, &start) &&
           start == *address && !elf_plt_find(&image->plt, start, &entry);
}
