#include "analysis/symbol_advice.h"

#include "analysis/system_code.h"

#define THEN_SYMBOLIZE ", then run: stackout symbolize FILE --symbols DIR"

static enum symbol_advice advice_for_image(const struct module *module)
{
    if (module_is_ngen(module))
        return SYMBOL_ADVICE_NGEN;
    if (system_code_is_microsofts(module))
        return SYMBOL_ADVICE_MICROSOFT;
    if (!module->build_id.size)
        return SYMBOL_ADVICE_NO_PDB_ID;
    const struct runtime_type *type = system_code_runtime_of(module);
    return type && type->pdb_advice ? SYMBOL_ADVICE_RUNTIME + type->module.runtime - 1
                                    : SYMBOL_ADVICE_PDB;
}

enum symbol_advice symbol_advice_for(const struct module *module, const struct frame_name *name)
{
    if (name->count)
        return SYMBOL_ADVICE_NONE;
    if (name->cause == UNNAMED_PARTIAL_PDB)
        return SYMBOL_ADVICE_PARTIAL_PDB;
    if (name->cause == UNNAMED_DAMAGED_PDB)
        return SYMBOL_ADVICE_DAMAGED_PDB;
    if (name->has_debug_file || (name->cause != UNNAMED_NO_SYMBOL &&
                                 name->cause != UNNAMED_NO_FILE && name->cause != UNNAMED_PENDING))
        return SYMBOL_ADVICE_NONE;
    if (module_is_pe(module))
        return advice_for_image(module);
    if (module->kind != MODULE_NATIVE || *module->path != '/')
        return SYMBOL_ADVICE_NONE;
    if (module->build_id.size || module->debug_path)
        return SYMBOL_ADVICE_DEBUG_FILE;
    return name->cause == UNNAMED_NO_SYMBOL ? SYMBOL_ADVICE_NO_BUILD_ID : SYMBOL_ADVICE_NONE;
}

const char *symbol_advice_text(enum symbol_advice advice)
{
    static const char *const texts[SYMBOL_ADVICE_RUNTIME] = {
        [SYMBOL_ADVICE_DEBUG_FILE] = "get the debug file or package" THEN_SYMBOLIZE,
        [SYMBOL_ADVICE_NO_BUILD_ID] =
            "record a build that is not stripped: without a build id, no debug file can match",
        [SYMBOL_ADVICE_PDB] = "get the PDB from whoever built it" THEN_SYMBOLIZE,
        [SYMBOL_ADVICE_NO_PDB_ID] = "the recording names no PDB: link with /DEBUG, or if there is "
                                    "a PDB, put it and the binary in a folder" THEN_SYMBOLIZE,
        [SYMBOL_ADVICE_MICROSOFT] = "run: stackout symbolize FILE --symbol-server microsoft",
        [SYMBOL_ADVICE_NGEN] =
            "make the PDB on the recorded machine with ngen createpdb IMAGE DIR" THEN_SYMBOLIZE,
        [SYMBOL_ADVICE_PARTIAL_PDB] = "link with /DEBUG:FULL, or convert the PDB with mspdbcmf "
                                      "where it was built" THEN_SYMBOLIZE,
        [SYMBOL_ADVICE_DAMAGED_PDB] = "copy the PDB again from the build's output" THEN_SYMBOLIZE,
    };
    if (advice < SYMBOL_ADVICE_RUNTIME)
        return texts[advice];
    const struct runtime_type *type = runtime_type_by_number(advice - SYMBOL_ADVICE_RUNTIME + 1);
    return type ? type->pdb_advice : NULL;
}
