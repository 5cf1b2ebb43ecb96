/* Looks in one folder, in each of the ways that Windows' tools lay symbols out. */
#pragma once

#include "symbol/pe/store/store_lookup.h"

/* Does nothing once the lookup is done. */
void store_folder_search(struct store_lookup *lookup, const char *folder);
