/* A PE image as a binary_image. */
#pragma once

#include "format/binary_image.h"
#include "format/pe/pe_file.h"

struct pe_binary {
    struct binary_image image;
    const struct pe_file *file;
};

/* It borrows the file. Like that, it never changes, so several threads may read it. */
struct pe_binary pe_binary_over(const struct pe_file *file);
