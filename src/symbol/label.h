#pragma once

#include "symbol/provider.h"

/* A provider that gives every offset the same name, which it borrows. */
struct symbol_provider *label_create(const char *name);
