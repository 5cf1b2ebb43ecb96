/* Finds the functions in ReadyToRun images, which were compiled ahead of time, and their
 * MethodDescs. */
#pragma once

#include "runtime/dotnet/managed_code.h"
#include "runtime/runtime.h"

struct precompiled_image {
    uint64_t base; /* 0 if the module has no such code */
    uint32_t size;
    uint64_t header;
    struct pe_range imports;
    struct pe_range functions;
    struct pe_range cold_parts;
    uint64_t entry_points; /* 0 until their table has been found */
};

/* Start from the process in `pages`. */
struct precompiled {
    struct pages pages;
    struct map images;
};

/* NULL unless the site lies in an image. It lasts until deinit. An image that was loaded from bytes
 * or from a single-file bundle has no module of its own, and is looked for only if `may_search`. */
struct precompiled_image *precompiled_image_at(struct precompiled *precompiled,
                                               const struct code_site *site, bool may_search);

/* NULL for a stub. The caller owns the result. */
struct managed_code *precompiled_find(struct precompiled *precompiled,
                                      struct precompiled_image *image, uint64_t address);

/* Leaves it empty and usable. */
void precompiled_deinit(struct precompiled *precompiled);
