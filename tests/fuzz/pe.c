/* Names the code of a PE image from what it holds itself. An odd size makes it one in memory. */
#include "format/pe/pe_exports.h"
#include "fuzz.h"
#include "symbol/pe/pe_symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pe_file image;
    if (!fuzz_succeeds(
            pe_file_parse(data, size, size % 2 ? PE_LAYOUT_MEMORY : PE_LAYOUT_FILE, &image)))
        return 0;
    pe_exports_find(&image, "gHotSpotVMStructs");
    struct module module = {.path = "absent.dll",
                            .build_id = image.build_id,
                            .stamp = image.stamp,
                            .debug_path = image.pdb_path};
    struct symbol_search search = {.log = &(struct log){fuzz_log}};
    struct symbol_provider *symbols = pe_symbols_create(&module, &image, &search);
    for (size_t index = 0; index < MIN(image.section_count, 4); index++)
        fuzz_look_up(symbols, image.sections[index].range.address,
                     image.sections[index].range.size);
    symbols->destroy(symbols);
    return 0;
}
