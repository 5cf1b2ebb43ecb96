/* The build information that Go's linker puts in every binary. */
#pragma once

#include "format/binary_image.h"

/* Returned by value, so that it needs no freeing. */
struct go_version {
    char text[32];
};

/* Its address, or 0 if the binary is not Go's. */
uint64_t go_version_find_build_info(const struct binary_image *image);

/* Such as "go1.22.3". It is empty before Go 1.18, which stores it in another way. */
struct go_version go_version_of(const struct binary_image *image);
