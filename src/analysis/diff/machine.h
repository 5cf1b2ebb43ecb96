/* The functions whose time says more about the machine, or the engine, than about the program. */
#pragma once

#include "analysis/diff/match.h"

/* Whether two runs of one program can differ severalfold in the function's own time. */
bool diff_machine_dominates(const struct diff_function *function);
