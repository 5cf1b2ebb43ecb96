#include "collect/calls/linux/tail_calls.h"

#include <string.h>

#include "format/elf/elf_code.h"

/* The low bits of an answer, whose others hold an address. */
enum way {
    WAY_DIRECT = 1,
    WAY_THROUGH_CALLERS_IMAGE = 2,
    WAY_THROUGH_CALLEES_IMAGE = 3,
    WAY_BITS = 2,
};

static uint64_t follow_import(const struct counted_function *callee, const char *symbol,
                              uint64_t stub, const struct call_images *images)
{
    uint64_t way = stub << WAY_BITS | WAY_THROUGH_CALLERS_IMAGE;
    size_t length = strlen(symbol);
    const struct function_list *list = call_image_functions(callee->image, images);
    array_each (function, &list->functions) {
        if (strncmp(function->symbol, symbol, length) != 0 ||
            (function->symbol[length] && function->symbol[length] != '@'))
            continue;
        if (function->address == callee->address || function->role == FUNCTION_RESOLVER)
            return WAY_DIRECT;
        way = function->address << WAY_BITS | WAY_THROUGH_CALLEES_IMAGE;
    }
    return way;
}

static uint64_t work_out(const struct counted_function *callee, struct call_image *image,
                         uint64_t return_offset, const struct call_images *images)
{
    struct code_span code;
    uint64_t target, stub;
    if (!elf_code_around(image->file, return_offset - 1, &code) ||
        !code_follows_call(&code.code, return_offset, &target) || !target ||
        (image == callee->image && target == callee->address) ||
        !elf_code_around(image->file, target, &code))
        return WAY_DIRECT;
    const struct elf_plt_target *import = elf_plt_find(&image->plt, target, &stub);
    if (import)
        return *import->name ? follow_import(callee, import->name, stub, images) : WAY_DIRECT;
    return target << WAY_BITS | WAY_THROUGH_CALLERS_IMAGE;
}

uint64_t tail_calls_find(const struct counted_function *callee, uint64_t entry,
                         const struct mapping *caller, uint64_t return_address,
                         const struct call_images *images)
{
    struct call_image *image = caller->owner;
    if (!image)
        return 0;
    uint64_t offset = return_address + caller->bias;
    uint64_t identity = map_mix((uintptr_t)callee->image) ^ callee->address;
    uint64_t way = map_get(&image->ways, offset, identity);
    if (!way) {
        way = work_out(callee, image, offset, images);
        map_put(&image->ways, offset, identity, way);
    }
    uint64_t address = way >> WAY_BITS;
    switch (way & ((1 << WAY_BITS) - 1)) {
    case WAY_THROUGH_CALLERS_IMAGE:
        return address - caller->bias;
    case WAY_THROUGH_CALLEES_IMAGE:
        return address - callee->address + entry;
    default:
        return 0;
    }
}
