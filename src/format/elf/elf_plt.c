#include "format/elf/elf_plt.h"

#include "arch/elf/machine.h"
#include "arch/linker_stubs.h"
#include "format/elf/elf_data.h"
#include "format/elf/elf_symtab.h"

enum {
    MAX_RELOCATION_BYTES = 256 << 20,
};

void elf_plt_init(struct elf_plt *plt, const struct elf_file *file)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    *plt = (struct elf_plt){.file = file};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        GElf_Shdr header;
        if (elf_file_section(file, names[index], &header))
            array_push(&plt->sections, header);
    }
}

void elf_plt_deinit(struct elf_plt *plt)
{
    array_deinit(&plt->sections);
    array_deinit(&plt->targets);
    map_deinit(&plt->slots);
}

static void read_relocations(struct elf_plt *plt, const char *section_name)
{
    const struct elf_file *file = plt->file;
    GElf_Shdr header;
    if (!elf_file_section(file, section_name, &header) || header.sh_size > MAX_RELOCATION_BYTES)
        return;
    struct elf_symtab symbols = elf_symtab_of_section(file, elf_getscn(file->elf, header.sh_link));
    bool is_32_bit = file->word_size == 4;
    for (struct cursor entries = elf_data_stored(file, &header); entries.left;) {
        uint64_t slot = cursor_unsigned(&entries, file->word_size);
        uint64_t info = cursor_unsigned(&entries, file->word_size);
        enum relocation_kind kind = machine_relocation_kind(
            file->word_size, is_32_bit ? ELF32_R_TYPE(info) : ELF64_R_TYPE(info));
        struct elf_plt_target target = {.name = "",
                                        .resolver = is_32_bit ? 0 : cursor_u64(&entries)};
        if (kind == RELOCATION_OTHER)
            continue;
        if (kind == RELOCATION_SYMBOL) {
            struct elf_symbol symbol =
                elf_symtab_get(&symbols, is_32_bit ? ELF32_R_SYM(info) : ELF64_R_SYM(info));
            target.name = cursor_string(&symbol.name);
        } else if (is_32_bit) { /* an Elf32_Rel leaves its addend in the slot */
            struct cursor addend = elf_data_at(file, slot);
            target.resolver = cursor_u32(&addend);
        }
        array_push(&plt->targets, target);
        map_put(&plt->slots, slot, 0, plt->targets.count);
    }
}

static const char *lazy_relocations(const struct elf_file *file)
{
    return file->word_size == 4 ? ".rel.plt" : ".rela.plt";
}

static uint64_t slot_of_relocation(const struct elf_file *file, uint64_t offset)
{
    GElf_Shdr header;
    if (!elf_file_section(file, lazy_relocations(file), &header))
        return 0;
    struct cursor entries = elf_data_stored(file, &header);
    cursor_bytes(&entries, offset);
    return cursor_unsigned(&entries, file->word_size);
}

/* The slot that the entry at `start` jumps through, or 0. */
static uint64_t slot_of_entry(const struct elf_file *file, uint64_t start)
{
    struct plt_slot slot = plt_entry_slot(elf_data_at(file, start), start, file->word_size);
    if (slot.kind == PLT_SLOT_OF_RELOCATION)
        return slot_of_relocation(file, slot.value);
    if (slot.kind != PLT_SLOT_AT_GOT_OFFSET)
        return slot.value;
    GElf_Shdr got;
    bool has_got = elf_file_section(file, ".got.plt", &got) || elf_file_section(file, ".got", &got);
    return has_got ? got.sh_addr + slot.value : 0;
}

const struct elf_plt_target *elf_plt_find(struct elf_plt *plt, uint64_t address, uint64_t *start)
{
    array_each (section, &plt->sections) {
        if (address - section->sh_addr >= section->sh_size)
            continue;
        if (!plt->has_read_slots) {
            plt->has_read_slots = true;
            read_relocations(plt, lazy_relocations(plt->file));
            read_relocations(plt, plt->file->word_size == 4 ? ".rel.dyn" : ".rela.dyn");
            elf_data_release_pages(plt->file);
        }
        uint64_t entry_size = plt_entry_size(elf_data_stored(plt->file, section));
        *start = address - (address - section->sh_addr) % entry_size;
        uint64_t number = map_get(&plt->slots, slot_of_entry(plt->file, *start), 0);
        return number ? &plt->targets.items[number - 1] : NULL;
    }
    return NULL;
}
