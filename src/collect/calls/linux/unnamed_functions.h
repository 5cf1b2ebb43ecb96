/* Functions without a symbol, which reports call by their file and address, as in gzip+0x4290. */
#pragma once

#include "collect/calls/linux/probe_set.h"

void unnamed_functions_add(struct probe_set *probe_set, struct call_image *image, uint64_t address);

/* Whether that is the name of a function in the image, and if so where it starts. */
bool unnamed_functions_find(struct call_image *image, const char *name, uint64_t *address);
