#include "symbol/pe/aot_names.h"

#include "format/pe/pe_exports.h"
#include "symbol/pe/pe_extents.h"

enum {
    HEADER_ALIGNMENT = 8,
};

struct pe_image {
    struct aot_image image;
    const struct pe_file *file;
};

static struct cursor bytes_at(const struct aot_image *image, uint64_t address)
{
    return pe_file_at(CONTAINER_OF(image, const struct pe_image, image)->file,
                      (uint32_t)MIN(address, UINT32_MAX));
}

static uint64_t pointer_at(const struct aot_image *image, uint64_t address)
{
    struct cursor bytes = bytes_at(image, address);
    return cursor_u64(&bytes) -
           CONTAINER_OF(image, const struct pe_image, image)->file->preferred_base;
}

/* The linker merges the section that points to the header into another, so it is searched for. */
const char *pe_aot_load(struct aot_methods *methods, const struct pe_file *file)
{
    if (file->word_size != 8 || !pe_exports_find(file, AOT_SYMBOL))
        return NULL;
    struct pe_image self = {{bytes_at, pointer_at}, file};
    for (size_t index = 0; index < file->section_count; index++) {
        uint64_t address = file->sections[index].range.address;
        struct cursor bytes = bytes_at(&self.image, address);
        for (; !file->sections[index].is_code && bytes.left; address += HEADER_ALIGNMENT) {
            if (aot_is_header(bytes))
                return aot_methods_init(methods, &self.image, address);
            cursor_bytes(&bytes, HEADER_ALIGNMENT);
        }
    }
    return NULL;
}

const char *pe_aot_find(const struct aot_methods *methods, const struct pe_file *file,
                        uint32_t address, struct arena *arena, uint32_t *start)
{
    *start = methods->methods.count ? pe_extent_find(file, address).entry : 0;
    return *start ? aot_methods_find(methods, *start, arena) : NULL;
}
