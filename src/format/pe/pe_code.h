/* A PE image as machine code, with addresses that count from its base. It borrows the image. */
#pragma once

#include "arch/code.h"
#include "format/pe/pe_file.h"

struct pe_code {
    struct code code; /* without `place` */
    const struct pe_file *file;
    /* The result of the last search of the sections, which serves for the addresses after it. */
    uint64_t recent_address;
    struct cursor recent;
};

struct pe_code pe_code_of(const struct pe_file *file);
