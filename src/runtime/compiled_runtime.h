/* A runtime that is compiled into each program or library that uses it, as Go's is. Its code is
 * that binary's own, so what names and unwinds it belongs to the binary, and serves every process
 * that maps it. The binary's module gets the runtime's number. */
#pragma once

#include "format/binary_image.h"
#include "symbol/provider.h"
#include "unwind/unwind.h"

struct compiled_runtime {
    /* It is asked about every binary, so it must read little. */
    bool (*is_in)(const struct binary_image *image);

    /* Each of these takes over `native`, which is for the code that the runtime does not know, and
     * borrows the image. They read nothing until they are used. */
    struct frame_walker *(*create_walker)(struct binary_image *image, struct frame_walker *native);
    struct symbol_provider *(*create_symbols)(struct binary_image *image,
                                              struct symbol_provider *native);
};

/* Such a binary in one process. */
struct runtime_binary {
    struct frame_walker *walker; /* from create_walker */
    uint64_t load_address;       /* what its offsets count from */
};
