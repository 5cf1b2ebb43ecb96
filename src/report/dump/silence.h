/* Says why a target used no CPU time, from the threads' states at the end of its recording. */
#pragma once

#include "base/error.h"

/* Adds the cause and the remedy to the error. */
void silence_explain(struct error *error, const char *path);
