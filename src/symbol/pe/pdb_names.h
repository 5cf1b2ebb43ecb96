/* Names code from a PDB. It reads a module's records when an address first lies in that module. */
#pragma once

#include "base/arena.h"
#include "format/pdb/pdb_folds.h"
#include "format/pdb/pdb_modules.h"
#include "format/pdb/pdb_publics.h"
#include "format/pdb/pdb_sections.h"
#include "format/pdb/pdb_types.h"
#include "format/pdb/pdb_variables.h"

struct pdb_names {
    struct pdb_file *file; /* borrowed */
    struct pdb_sections sections;
    struct pdb_modules modules;
    struct pdb_publics publics;
    struct pdb_types types;
    struct pdb_variables variables;
    struct pdb_folds folds;
};

/* False if the caller has yet to fill in the sections. Either way, call pdb_names_deinit. */
bool pdb_names_init(struct pdb_names *names, struct pdb_file *file, uint32_t image_size);
void pdb_names_deinit(struct pdb_names *names);

/* Each of these fills in `name` if it can, with what that points to in `arena`. The first uses the
 * records of functions. The second uses public symbols and labels, and `image`, unless NULL, to
 * bound them. */
bool pdb_names_find_function(struct pdb_names *names, uint32_t address, struct arena *arena,
                             struct frame_name *name);
bool pdb_names_find_public(struct pdb_names *names, const struct pe_file *image, uint32_t address,
                           struct arena *arena, struct frame_name *name);

/* For an address in one of the linker's thunks. A stripped PDB lists none. */
bool pdb_names_find_thunk(struct pdb_names *names, uint32_t address, uint32_t *start,
                          uint32_t *target);

/* There, the symbols of C have an underscore in front. */
bool pdb_names_is_x86(const struct pdb_names *names);

/* Whether any part that has been read so far is damaged. */
static inline bool pdb_names_is_damaged(const struct pdb_names *names)
{
    return names->modules.is_damaged || names->publics.is_damaged;
}

/* The name, in `arena`, of the variable that starts `*offset` bytes before the address, or NULL. */
const char *pdb_names_find_variable(struct pdb_names *names, uint32_t address, struct arena *arena,
                                    uint32_t *offset);
