/* Names the code of an ELF binary, from its symbol tables, its PLT and its DWARF. */
#include "symbol/elf/elf_symbols.h"

#include "format/elf/elf_image.h"
#include "fuzz.h"
#include "runtime/runtime_type.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_file *file;
    if (!fuzz_succeeds(elf_file_open_bytes(data, size, &file)))
        return 0;
    GElf_Phdr code = file->code_segments.count ? file->code_segments.items[0] : (GElf_Phdr){0};
    uint64_t variables = file->data_start;
    struct elf_image image = elf_image_over(file);
    runtime_type_by_image(&image.image);
    image.image.read_pointer(&image.image, image.image.find_pointer(&image.image, code.p_vaddr, 1));
    struct elf_origin origin = {.root = -1, .path = "/absent"};
    struct symbol_search search = {.log = &(struct log){fuzz_log}};
    struct symbol_provider *symbols = elf_symbols_create(file, &origin, &search);
    fuzz_look_up(symbols, code.p_vaddr, code.p_filesz);
    fuzz_look_up(symbols, variables, 1024);
    symbols->destroy(symbols);
    return 0;
}
