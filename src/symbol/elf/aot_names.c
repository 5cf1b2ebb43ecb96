#include "symbol/elf/aot_names.h"

#include "format/elf/elf_data.h"

enum {
    /* UBF_FUNC_KIND_*, in the first byte of an LSDA. That of C++ code has both bits set. */
    KIND_MASK = 3,
    KIND_HANDLER = 1,
    KIND_FILTER = 2,
};

struct aot_file {
    struct aot_image image;
    const struct elf_file *file;
};

static struct cursor bytes_at(const struct aot_image *image, uint64_t address)
{
    return elf_data_at(CONTAINER_OF(image, const struct aot_file, image)->file, address);
}

static uint64_t pointer_at(const struct aot_image *image, uint64_t address)
{
    return elf_data_pointer(CONTAINER_OF(image, const struct aot_file, image)->file, address);
}

const char *elf_aot_load(struct aot_methods *methods, const struct elf_file *file)
{
    GElf_Shdr modules;
    if (file->word_size != 8 || !elf_file_section(file, "__modules", &modules) ||
        !elf_file_section(file, "__managedcode", NULL))
        return NULL;
    struct aot_file self = {{bytes_at, pointer_at}, file};
    return aot_methods_init(methods, &self.image, pointer_at(&self.image, modules.sh_addr));
}

/* A handler or a filter has its own FDE, whose LSDA gives its offset in its method. See
 * FindMethodInfo in dotnet/runtime's src/coreclr/nativeaot/Runtime/unix/UnixNativeCodeManager.cpp.
 */
const char *elf_aot_find(const struct aot_methods *methods, struct elf_extents *extents,
                         uint64_t address, struct arena *arena, uint64_t *start)
{
    uint64_t method;
    uint64_t lsda;
    if (!methods->methods.count || !elf_extents_find_lsda(extents, address, &method, &lsda))
        return NULL;
    struct cursor data = elf_data_at(extents->file, lsda);
    unsigned kind = cursor_u8(&data) & KIND_MASK;
    if (kind == KIND_HANDLER || kind == KIND_FILTER) {
        cursor_u32(&data);
        method -= cursor_u32(&data);
    }
    const char *name = data.failed ? NULL : aot_methods_find(methods, method, arena);
    if (name)
        *start = method;
    return name;
}
