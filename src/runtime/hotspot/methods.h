/* The names and line numbers of a JVM's methods, by the address of their Method. */
#pragma once

#include "runtime/hotspot/unloading.h"
#include "runtime/sweep.h"

struct line_start {
    uint32_t bytecode;
    uint32_t line;
};

struct method {
    struct location location; /* without a line */
    uint64_t pool_cache;      /* an interpreted frame of this method holds the same */
    uint64_t bytecodes;
    uint32_t bytecode_size;
    ARRAY(struct line_start) lines;
    struct map tokens; /* of interpreted frames, by bytecode */
    uint64_t found_at; /* the time of the last sample that looked it up */
    struct validity validity;
};

/* Start from the first two, which it borrows. */
struct methods {
    const struct vm *vm;
    struct unloading *unloading;
    struct map by_address;
    struct map classes; /* by constant pool */
    struct validity classes_validity;
    struct intern_table texts;
    struct buffer scratch;
    size_t load_count; /* of those kept by the last sweep and those read since, as in `texts` */
    struct sweep_schedule sweeps;
};

/* The method that was there at the time of the sample, or NULL if that cannot be told. It lasts
 * until the next call. A `pool_cache` that is not 0 must be the method's. */
struct method *methods_find(struct methods *methods, uint64_t address, uint64_t pool_cache);

/* Whether any method may have been freed since the sample. */
static inline bool methods_may_have_lost(const struct methods *methods)
{
    return methods->vm->time < methods->unloading->methods.frees.changed_by;
}

/* A bytecode outside the method has no line. */
struct location method_location(const struct method *method, uint32_t bytecode);

/* Call it between batches. Now and then it frees the methods that are gone or long unused. */
void methods_sweep(struct methods *methods);

/* Leaves it empty and usable. */
void methods_deinit(struct methods *methods);
