#include "symbol/elf/aot_names.h"

#include "format/elf/elf_data.h"

enum {
    /* UBF_FUNC_KIND_*, in the first byte of an LSDA. That of C++ code has both bits set. */
    KIND_MASK = 3,
    KIND_HANDLER = 1,
    KIND_FILTER = 2,

    MAX_RELOCATION_BYTES = 256 << 20,
};

struct elf_image {
    struct aot_image image;
    const struct elf_file *file;
    struct cursor relocations;
};

static struct cursor bytes_at(const struct aot_image *image, uint64_t address)
{
    return elf_data_at(CONTAINER_OF(image, const struct elf_image, image)->file, address);
}

/* LLD leaves the value only in the relocation. The few that are asked for are all relative. */
static uint64_t pointer_at(const struct aot_image *image, uint64_t address)
{
    struct cursor rows = CONTAINER_OF(image, const struct elf_image, image)->relocations;
    struct cursor stored = bytes_at(image, address);
    uint64_t value = cursor_u64(&stored);
    while (!value && rows.left >= sizeof(Elf64_Rela)) {
        uint64_t place = cursor_u64(&rows);
        cursor_u64(&rows);
        uint64_t addend = cursor_u64(&rows);
        if (place == address)
            return addend;
    }
    return value;
}

const char *elf_aot_load(struct aot_methods *methods, const struct elf_file *file)
{
    GElf_Shdr modules;
    GElf_Shdr relocations;
    if (file->word_size != 8 || !elf_file_section(file, "__modules", &modules) ||
        !elf_file_section(file, "__managedcode", NULL))
        return NULL;
    struct elf_image self = {{bytes_at, pointer_at}, file, cursor_over("", 0)};
    if (elf_file_section(file, ".rela.dyn", &relocations) &&
        relocations.sh_size <= MAX_RELOCATION_BYTES)
        self.relocations = elf_data_stored(file, &relocations);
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
