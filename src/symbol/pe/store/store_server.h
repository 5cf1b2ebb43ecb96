/* Fetches files from a symbol server into the user's cache. */
#pragma once

#include "symbol/pe/store/store_lookup.h"

/* Does nothing once the lookup is done, or if the server has failed before. */
void store_server_search(struct store_lookup *lookup, const char *server);
