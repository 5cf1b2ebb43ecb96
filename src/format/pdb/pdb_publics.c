/* In microsoft-pdb, the stream starts with PSGSIHDR (PDB/dbi/gsi.h), and a symbol is PUBSYM32
 * (include/cvinfo.h). */
#include "format/pdb/pdb_publics.h"

#include "format/pdb/codeview.h"

enum {
    HEADER_SIZE = 28,
    S_PUB32 = 0x110e,
    FLAG_FUNCTION = 2,
};

void pdb_publics_init(struct pdb_publics *publics, const struct pdb_file *file)
{
    *publics = (struct pdb_publics){.file = file};
    struct cursor header =
        pdb_file_read(file, pdb_file_dbi(file)->publics_stream, 0, HEADER_SIZE, &publics->scratch);
    publics->map_offset = HEADER_SIZE + (uint64_t)cursor_u32(&header); /* after a hash table */
    publics->count = cursor_u32(&header) / 4;
    publics->is_damaged = header.failed && pdb_file_dbi(file)->publics_stream != UINT16_MAX;
}

void pdb_publics_deinit(struct pdb_publics *publics)
{
    buffer_deinit(&publics->scratch);
}

struct pdb_public pdb_publics_get(struct pdb_publics *publics, uint32_t index)
{
    const struct pdb_dbi *dbi = pdb_file_dbi(publics->file);
    struct cursor entry = pdb_file_read(publics->file, dbi->publics_stream,
                                        publics->map_offset + index * 4ULL, 4, &publics->scratch);
    struct codeview_record record =
        codeview_read(publics->file, dbi->symbols_stream, cursor_u32(&entry), &publics->scratch);
    struct pdb_public symbol = {.is_function = cursor_u32(&record.body) & FLAG_FUNCTION};
    symbol.cv_address = codeview_read_address(&record.body);
    symbol.name = cursor_string(&record.body);
    publics->is_damaged |= entry.failed || record.kind != S_PUB32;
    if (entry.failed || record.kind != S_PUB32 || !*symbol.name)
        symbol.cv_address = 0;
    return symbol;
}

uint32_t pdb_publics_count_up_to(struct pdb_publics *publics, uint64_t cv_address)
{
    uint32_t low = 0;
    for (uint32_t high = publics->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (pdb_publics_get(publics, middle).cv_address <= cv_address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
