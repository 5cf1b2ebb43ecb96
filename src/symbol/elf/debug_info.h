/* Finds the inlined calls, file and line of an address in a module's DWARF. */
#pragma once

#include "base/intern.h"
#include "symbol/elf/debug_file.h"
#include "symbol/elf/definitions.h"

struct debug_info;

/* `file` holds the DWARF and was found at `path`. It borrows all four for its whole life. */
MUST_CHECK struct error *debug_info_open(const struct elf_file *file, const char *path,
                                         const struct elf_origin *origin,
                                         const struct symbol_search *search,
                                         struct debug_info **info);

/* Fills at least one and at most FRAME_MAX_LOCATIONS locations, with their text in `arena`, and
 * returns how many. The last one's function is NULL if unknown; otherwise `start` is set. */
uint32_t debug_info_find(struct debug_info *info, uint64_t address, struct arena *arena,
                         struct location *locations, uint64_t *start);

/* The function that the source calls with the instruction that ends at the address, or NULL. */
const char *debug_info_find_callee(struct debug_info *info, uint64_t address, struct arena *arena);

/* Zeroed for an address in no unit. */
struct debug_facts {
    bool has_function; /* at the address; the others are of its unit */
    bool is_assembly;
    bool has_functions_without_code;
    uint64_t unit; /* tells it from the others */
};

struct debug_facts debug_info_facts(struct debug_info *info, uint64_t address);

/* As definitions_find. It looks in the address's unit and, if they are not too many to read, with
 * `in_all_units` in the others. */
bool debug_info_find_definition(struct debug_info *info, const char *symbol, const char *name,
                                uint64_t address, bool in_all_units, struct definition *definition);

/* As definitions_at, in all units that it can read. Gives the function's name, in `arena`. For a
 * module, call it before any debug_info_find_definition or never. */
const char *debug_info_definition_at(struct debug_info *info, uint64_t start, size_t position,
                                     struct arena *arena, struct definition *definition);

/* Whether such a search has seen every unit. */
bool debug_info_has_all_definitions(const struct debug_info *info);

/* debug_info_find and debug_info_find_callee for shared code, as if only that function had it. */
uint32_t debug_info_find_within(struct debug_info *info, const struct definition *definition,
                                uint64_t address, struct arena *arena, struct location *locations,
                                const char **callee);

/* Adds the name of each function that this one calls directly. False if some may be missing. */
bool debug_info_list_callees(struct debug_info *info, const struct definition *definition,
                             struct intern_table *names);

/* Adds the name of each function that was inlined somewhere, until the clock reaches `deadline`. */
void debug_info_list_inlined(struct debug_info *info, uint64_t deadline,
                             struct intern_table *names);

/* Accepts NULL. */
void debug_info_close(struct debug_info *info);
