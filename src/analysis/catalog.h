/* The distinct modules and functions of a recording, and the functions that each frame stands for.
 * It borrows the recording's strings. */
#pragma once

#include "analysis/symbol_advice.h"
#include "recording/reader.h"

/* Modules are told apart by their path. Number 0 stands for none. */
struct catalog_module {
    const char *name; /* NULL for number 0, as is the path */
    const char *path;
    enum module_kind kind;
    uint32_t runtime;
    bool system;
    uint8_t origin; /* enum code_origin */
    /* The runtime whose own C code it is, if that is an interpreter. Call trees leave it out below
     * that runtime's functions. A profile whose filter shows it clears this. */
    uint32_t interpreter;
    enum symbol_advice advice; /* for its unnamed frames */
};

/* Functions are told apart by module and name. One without a name reads `module+0xoffset`. */
struct function {
    const char *name;
    const struct catalog_module *module;
};

/* The first function numbers are labels for time that no frame accounts for. */
enum {
    FUNCTION_ROOT,      /* the caller of every outermost frame */
    FUNCTION_TRUNCATED, /* the missing part of a cut stack */
    FUNCTION_NO_FRAMES, /* a whole stack that is empty */
    FUNCTION_SYSTEM,    /* a stack of which every frame is hidden as system code */
    FUNCTION_LABEL_COUNT,
};

struct catalog_frame {
    /* Numbers, in the order of the frame's locations: innermost first. There is at least one. */
    const uint32_t *functions;
    uint32_t count;
    uint32_t module; /* that holds the code; a function inlined into it may be another's */
};

struct catalog {
    ARRAY(struct catalog_module) modules;
    ARRAY(struct function) functions;
    struct catalog_frame *frames; /* by the recording's frame numbers */
    struct arena storage;
};

void catalog_init(struct catalog *catalog, const struct recording *recording);
void catalog_deinit(struct catalog *catalog);

/* The number of the function's module. */
static inline uint32_t catalog_module_of(const struct catalog *catalog, uint32_t function)
{
    return (uint32_t)(catalog->functions.items[function].module - catalog->modules.items);
}

/* By name and then by module, for breaking ties. */
int function_compare(const struct function *one, const struct function *other);
