#include "collect/calls/linux/tail_calls.h"

#include <string.h>

#include "format/elf/elf_code.h"

/* The low bits of a result, whose others hold an address. */
enum path {
    PATH_DIRECT = 1,
    PATH_THROUGH_CALLERS_IMAGE = 2,
    PATH_THROUGH_CALLEES_IMAGE = 3,
    PATH_BITS = 2,
};

static uint64_t follow_import(const struct counted_function *callee, const char *symbol,
                              uint64_t stub, const struct call_images *images)
{
    uint64_t path = stub << PATH_BITS | PATH_THROUGH_CALLERS_IMAGE;
    size_t length = strlen(symbol);
    const struct function_list *list = call_image_functions(callee->image, images);
    array_each (function, &list->functions) {
        if (strncmp(function->symbol, symbol, length) != 0 ||
            (function->symbol[length] && function->symbol[length] != '@'))
            continue;
        if (function->address == callee->address || function->role == FUNCTION_RESOLVER)
            return PATH_DIRECT;
        path = function->address << PATH_BITS | PATH_THROUGH_CALLEES_IMAGE;
    }
    return path;
}

static uint64_t find_path(const struct counted_function *callee, struct call_image *image,
                          uint64_t return_offset, const struct call_images *images)
{
    struct code_span code;
    uint64_t target, stub;
    if (!elf_code_around(image->file, return_offset - 1, &code) ||
        !code_follows_call(&code.code, return_offset, &target) || !target ||
        (image == callee->image && target == callee->address) ||
        !elf_code_around(image->file, target, &code))
        return PATH_DIRECT;
    const struct elf_plt_target *import = elf_plt_find(&image->plt, target, &stub);
    if (import)
        return *import->name ? follow_import(callee, import->name, stub, images) : PATH_DIRECT;
    return target << PATH_BITS | PATH_THROUGH_CALLERS_IMAGE;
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
    uint64_t path = map_get(&image->call_paths, offset, identity);
    if (!path) {
        path = find_path(callee, image, offset, images);
        map_put(&image->call_paths, offset, identity, path);
    }
    uint64_t address = path >> PATH_BITS;
    switch (path & ((1 << PATH_BITS) - 1)) {
    case PATH_THROUGH_CALLERS_IMAGE:
        return address - caller->bias;
    case PATH_THROUGH_CALLEES_IMAGE:
        return address - callee->address + entry;
    default:
        return 0;
    }
}
