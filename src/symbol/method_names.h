/* Names code that a runtime generated, from what the runtime said of it.
 *
 * A runtime reuses addresses, so each method gets offsets of its own that are never reused. One
 * thread may add methods while another looks them up. */
#pragma once

#include "symbol/provider.h"

struct symbol_provider *method_names_create(void);

/* Returns the offset of the method's first byte. It copies the name. Code that is generated again
 * with the same name and size gets the same offsets, and costs no more memory. */
uint64_t method_names_add(struct symbol_provider *provider, const char *name, uint64_t size);
