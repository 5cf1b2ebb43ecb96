/* VTune's command line, translated onto our own collection and analyses. docs/vtune.md is its
 * reference. `argv` starts after the program's name, and ends in NULL. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Whether the arguments start with a flag and name one of VTune's actions. */
bool vtune_claims(int argc, char **argv);

struct error *vtune_run(char **argv);
