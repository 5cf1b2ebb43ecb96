/* Walks the code of an ELF binary, which follows the script. */
#include "unwind/elf/elf_walker.h"

#include "track/linux/debug_frame.h"
#include "walking.h"

struct own_table {
    struct debug_frame_source source;
    Dwarf *dwarf;
};

static bool get_table(struct debug_frame_source *source, Dwarf_CFI **table)
{
    *table = dwarf_getcfi(CONTAINER_OF(source, struct own_table, source)->dwarf);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct cursor script = cursor_slice(&input, SCRIPT_SIZE);
    struct elf_file *file;
    if (!input.left || !fuzz_succeeds(elf_file_open_bytes(input.next, input.left, &file)))
        return 0;
    struct debug_frame loaded = debug_frame_load(file, NULL, NULL);
    struct own_table table = {{get_table}, loaded.dwarf};
    struct fuzzed_code code = {.walker = elf_walker_create(file, &table.source),
                               .word_size = file->word_size};
    if (file->code_segments.count &&
        elf_file_code(file, file->code_segments.items->p_vaddr, &code.bytes, &code.start))
        fuzz_walk(code, script);
    code.walker->destroy(code.walker);
    debug_frame_deinit(&loaded);
    elf_file_close(file);
    return 0;
}
