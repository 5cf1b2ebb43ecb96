#include "format/pe/pe_binary.h"

static const struct pe_file *file_of(const struct binary_image *image)
{
    return CONTAINER_OF(image, const struct pe_binary, image)->file;
}

static bool open_file(struct binary_image *image)
{
    (void)image;
    return true;
}

static bool get_segment(const struct binary_image *image, size_t index,
                        struct image_segment *segment)
{
    const struct pe_file *file = file_of(image);
    if (index >= file->section_count)
        return false;
    const struct pe_section *section = &file->sections[index];
    *segment = (struct image_segment){
        section->range.address, pe_file_at(file, section->range.address), section->is_writable};
    return true;
}

static uint64_t read_pointer(const struct binary_image *image, uint64_t place)
{
    struct cursor bytes = binary_image_at(image, place);
    uint64_t value = cursor_unsigned(&bytes, image->word_size);
    return value ? value - image->pointer_base : 0;
}

static uint64_t find_pointer(const struct binary_image *image, uint64_t target, uint64_t from)
{
    uint64_t stored = target + image->pointer_base;
    return binary_image_search(
        image, (struct image_pattern){&stored, image->word_size, image->word_size, true}, from);
}

static void release_pages(const struct binary_image *image)
{
    (void)image;
}

struct pe_binary pe_binary_over(const struct pe_file *file)
{
    return (struct pe_binary){{file->word_size, true, open_file, get_segment, NULL, read_pointer,
                               find_pointer, release_pages, file->preferred_base},
                              file};
}
