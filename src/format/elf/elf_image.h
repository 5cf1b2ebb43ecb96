/* An ELF file as a binary_image. */
#pragma once

#include "format/binary_image.h"
#include "format/elf/elf_file.h"

struct elf_image {
    struct binary_image image;
    struct elf_file *file;
};

/* It borrows the file, which must not be suspended now, nor again once the image has opened it. */
struct elf_image elf_image_over(struct elf_file *file);
