/* A PDB's global and static variables. They are read when the first is asked for, and those inside
 * functions when one of their module is. Start from the first member, which it borrows. */
#pragma once

#include "base/arena.h"
#include "format/pdb/pdb_modules.h"

struct pdb_variable {
    uint64_t address; /* a CodeView address */
    const char *name;
    bool is_decorated;
};

typedef ARRAY(struct pdb_variable) pdb_variable_list;

struct pdb_variables {
    struct pdb_modules *modules;
    pdb_variable_list global;
    pdb_variable_list *by_module; /* NULL until the first search */
    struct arena names;
};

/* The nearest at or before the address, among what one object file put there. NULL if there is
 * none.
 */
const struct pdb_variable *pdb_variables_find(struct pdb_variables *variables, uint64_t cv_address);

/* Whether a variable's own record, and not only a public symbol, gives this address in the code. */
bool pdb_variables_is_declared_at(struct pdb_variables *variables, uint64_t cv_address);

void pdb_variables_deinit(struct pdb_variables *variables);
