/* The methods of a binary that NativeAOT compiled, from the tables that .NET keeps in it for stack
 * traces and reflection. A stripped binary still has those. It reads the 64-bit binaries of .NET 8
 * to 10. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "format/clr/aot_metadata.h"

/* Such a binary exports it for debuggers, unless it was built with DebuggerSupport=false. */
#define AOT_SYMBOL "DotNetRuntimeDebugHeader"

/* An ELF or PE file. Its owner embeds it. */
struct aot_image {
    /* From the address to the end of its section. The bytes must outlast the `aot_methods`. */
    struct cursor (*at)(const struct aot_image *image, uint64_t address);
    /* The address that the pointer at this one holds once it is relocated. */
    uint64_t (*pointer_at)(const struct aot_image *image, uint64_t address);
};

struct aot_method {
    uint64_t start; /* first, for array_count_up_to */
    uint32_t type;  /* a handle; 0 if the compiler gave several methods this code */
    uint32_t name;
};

/* A zeroed one has no methods. */
struct aot_methods {
    struct aot_metadata metadata;
    ARRAY(struct aot_method) methods;
};

/* Whether the bytes begin with the ReadyToRun header of a NativeAOT module, of any version. */
bool aot_is_header(struct cursor bytes);

/* Reads the module whose header is at that address. Returns what to log about it. */
const char *aot_methods_init(struct aot_methods *methods, const struct aot_image *image,
                             uint64_t header);

/* The name, in `arena`, of the method that starts at the address, or NULL. */
const char *aot_methods_find(const struct aot_methods *methods, uint64_t start,
                             struct arena *arena);

void aot_methods_deinit(struct aot_methods *methods);
