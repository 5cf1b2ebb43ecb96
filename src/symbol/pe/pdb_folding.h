/* Finds the functions that /OPT:ICF folded into one copy of their code. A PDB does not say what a
 * call site calls, so each is listed by its name alone. */
#pragma once

#include "symbol/pe/pdb_names.h"

/* Changes a name from the PDB, in `arena`, if its function's code is shared. `has_record` says
 * that the name is from a function's record. */
void pdb_folding_apply(struct pdb_names *names, bool has_record, struct arena *arena,
                       struct frame_name *name);
