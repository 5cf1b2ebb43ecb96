#include "format/elf/elf_image.h"

#include "format/elf/elf_data.h"

enum {
    MAX_PROGRAM_HEADERS = 32,
};

static struct elf_file *file_of(const struct binary_image *image)
{
    return CONTAINER_OF(image, const struct elf_image, image)->file;
}

static bool open_file(struct binary_image *image)
{
    return elf_file_resume(file_of(image));
}

/* Each program header counts, and those that load nothing are empty. */
static bool get_segment(const struct binary_image *image, size_t index,
                        struct image_segment *segment)
{
    const struct elf_file *file = file_of(image);
    GElf_Phdr header;
    if (index >= MAX_PROGRAM_HEADERS || !gelf_getphdr(file->elf, (int)index, &header))
        return false;
    struct cursor bytes = cursor_over(file->image, header.p_type == PT_LOAD ? file->size : 0);
    cursor_bytes(&bytes, header.p_offset);
    *segment = (struct image_segment){header.p_vaddr, cursor_slice(&bytes, header.p_filesz),
                                      header.p_flags & PF_W};
    return true;
}

static uint64_t find_section(const struct binary_image *image, const char *name)
{
    GElf_Shdr header;
    return elf_file_section(file_of(image), name, &header) ? header.sh_addr : 0;
}

static uint64_t read_pointer(const struct binary_image *image, uint64_t place)
{
    return elf_data_pointer(file_of(image), place);
}

static uint64_t find_pointer(const struct binary_image *image, uint64_t target, uint64_t from)
{
    uint64_t found = binary_image_search(
        image, (struct image_pattern){&target, image->word_size, image->word_size, true}, from);
    struct cursor rows = elf_data_relocations(file_of(image));
    for (struct elf_relocation row; elf_data_next_relocation(&rows, &row);) {
        if (row.addend == target && row.place >= from && (!found || row.place < found))
            found = row.place;
    }
    return found;
}

static void release_pages(const struct binary_image *image)
{
    elf_data_release_pages(file_of(image));
}

struct elf_image elf_image_over(struct elf_file *file)
{
    bool has_sections = elf_nextscn(file->elf, NULL);
    return (struct elf_image){{file->word_size, false, open_file, get_segment,
                               has_sections ? find_section : NULL, read_pointer, find_pointer,
                               release_pages, 0},
                              file};
}
