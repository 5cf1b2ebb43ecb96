/* What would give names to a module's unnamed frames. */
#pragma once

#include "runtime/runtime_type.h"

enum symbol_advice {
    SYMBOL_ADVICE_NONE,
    SYMBOL_ADVICE_DEBUG_FILE,
    SYMBOL_ADVICE_NO_BUILD_ID,
    SYMBOL_ADVICE_PDB,
    SYMBOL_ADVICE_NO_PDB_ID,
    SYMBOL_ADVICE_MICROSOFT,
    SYMBOL_ADVICE_NGEN,
    SYMBOL_ADVICE_PARTIAL_PDB,
    SYMBOL_ADVICE_DAMAGED_PDB,
    SYMBOL_ADVICE_RUNTIME, /* that of runtime number 1; those of the others follow */
    SYMBOL_ADVICE_COUNT = SYMBOL_ADVICE_RUNTIME + MAX_RUNTIME_TYPES,
};

/* For one frame of the module. None if it has a name, or if no file could give it one. */
enum symbol_advice symbol_advice_for(const struct module *module, const struct frame_name *name);

/* A phrase that follows "for MODULE, ". NULL for none. */
const char *symbol_advice_text(enum symbol_advice advice);
