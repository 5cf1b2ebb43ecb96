/* Finds the functions of an ELF module that were folded into one copy of their code, and tells them
 * from aliases, which are several names of one function. docs/symbols.md has the rules. */
#pragma once

#include "symbol/elf/debug_info.h"
#include "symbol/elf/symbol_table.h"

enum linker {
    LINKER_OTHER, /* GNU ld, which cannot fold, or one that left no mark */
    LINKER_LLD_OR_MOLD,
    LINKER_GOLD,
};

struct jump {
    uint64_t target; /* first, for array_count_up_to */
    const struct symbol *symbol;
};

/* Set the first four members, which it borrows, and zero the rest. */
struct folding {
    const struct symbol_table *symbols;
    struct debug_info *dwarf;    /* may be NULL */
    const struct elf_file *code; /* the file that may hold the machine code */
    enum linker linker;
    struct map groups; /* by the start of their code */
    bool has_listed_jumps;
    ARRAY(struct jump) jumps; /* the functions that are nothing else */
    struct arena storage;
};

enum linker folding_linker_of(const struct elf_file *file);

/* Changes the name of an address in that symbol's code if the code is shared. */
void folding_apply(struct folding *folding, const struct symbol *symbol, uint64_t address,
                   struct arena *arena, struct frame_name *name);

void folding_deinit(struct folding *folding);
