#include "symbol/elf/debug_view.h"

#include "arch/elf/machine.h"
#include "format/elf/elf_data.h"

enum {
    NAME_BYTES = 24,
    NAMES_SECTION = 1,
    FIRST_DEBUG_SECTION = 2,
};

static const char section_names[DEBUG_SECTION_COUNT][NAME_BYTES] = {
    [DEBUG_INFO] = ".debug_info",         [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_STR] = ".debug_str",           [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_RNGLISTS] = ".debug_rnglists", [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_ADDR] = ".debug_addr",         [DEBUG_ARANGES] = ".debug_aranges",
    [DEBUG_LINE] = ".debug_line",         [DEBUG_LINE_STR] = ".debug_line_str",
};

/* An ELF file whose sections hold one byte each, until we point them at the real bytes. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[FIRST_DEBUG_SECTION + DEBUG_SECTION_COUNT];
    char names[1 + sizeof(section_names)];
};

struct error *debug_view_read(struct debug_view *view, const struct elf_file *file,
                              const char *suffix)
{
    for (size_t index = 0; index < DEBUG_SECTION_COUNT; index++) {
        struct cursor *bytes = &view->sections[index];
        AUTO_FREE char *name = heap_format("%s%s", section_names[index], suffix);
        TRY(elf_data_debug_section(file, name, bytes));
        elf_data_release_pages(file);
        /* libdw takes it on trust that each string ends. */
        while ((index == DEBUG_STR || index == DEBUG_LINE_STR) && bytes->left &&
               bytes->next[bytes->left - 1])
            bytes->left--;
    }
    return NULL;
}

static struct headers *make_headers(void)
{
    struct headers *headers = heap_allocate(1, sizeof(*headers));
    headers->file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = machine_number(),
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct headers, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = COUNT_OF(headers->sections),
        .e_shstrndx = NAMES_SECTION,
    };
    memcpy(headers->names + 1, section_names, sizeof(section_names));
    headers->sections[NAMES_SECTION] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB,
        .sh_offset = offsetof(struct headers, names),
        .sh_size = sizeof(headers->names),
    };
    for (uint32_t index = 0; index < DEBUG_SECTION_COUNT; index++) {
        headers->sections[FIRST_DEBUG_SECTION + index] =
            (Elf64_Shdr){.sh_name = 1 + index * NAME_BYTES, .sh_type = SHT_PROGBITS, .sh_size = 1};
    }
    return headers;
}

static void point_at(Elf_Data *data, struct cursor bytes)
{
    if (data) {
        data->d_buf = (void *)bytes.next;
        data->d_size = bytes.left;
    }
}

struct error *debug_view_begin(struct debug_view *view)
{
    view->headers = make_headers();
    view->elf = elf_memory(view->headers, sizeof(struct headers));
    if (!view->elf)
        return error_new("libelf failed: %s", elf_errmsg(-1));
    for (size_t index = 0; index < DEBUG_SECTION_COUNT; index++) {
        /* Which of the two libdw asks for depends on its version. */
        Elf_Scn *section = elf_getscn(view->elf, FIRST_DEBUG_SECTION + index);
        Elf_Data *raw = elf_rawdata(section, NULL);
        point_at(elf_getdata(section, NULL), view->sections[index]);
        point_at(raw, view->sections[index]);
    }
    /* libdw refuses a file of strings alone, which dwz can make, unless it has line tables too. */
    if (!view->sections[DEBUG_INFO].left && !view->sections[DEBUG_LINE].left) {
        Elf_Scn *lines = elf_getscn(view->elf, FIRST_DEBUG_SECTION + DEBUG_LINE);
        point_at(elf_getdata(lines, NULL), cursor_over("", 1));
        point_at(elf_rawdata(lines, NULL), cursor_over("", 1));
    }
    view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    return view->dwarf ? NULL : error_new("libdw failed: %s", dwarf_errmsg(-1));
}

void debug_view_deinit(struct debug_view *view)
{
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    free(view->headers);
    *view = (struct debug_view){0};
}
