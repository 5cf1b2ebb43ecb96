/* Finds an NGen image in the machine's native image cache, and the ngen.exe that made it.
 *
 * ngen.exe loads the image with our rights. So no part of either path comes from the target: the
 * image is looked up by its id, in a folder that only administrators can write to. That also finds
 * an image that was mapped through a hard link, which ngen.exe would refuse. */
#pragma once

#include "base/error.h"
#include "format/pe/pe_file.h"

struct native_image {
    char *path;
    char *windows;   /* such as C:\Windows */
    char *framework; /* the folder of the ngen.exe for its version and word size */
};

/* The image needs deinit either way. The error is the cause alone. */
MUST_CHECK struct error *native_image_find(const struct module *module, uint8_t word_size,
                                           struct native_image *image);

void native_image_deinit(struct native_image *image);
