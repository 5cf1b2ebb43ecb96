/* Names the Go functions of a binary from its own table, with their inlined calls and lines. */
#pragma once

#include "format/binary_image.h"
#include "symbol/provider.h"

/* The module of the runtime and the standard library. */
#define GO_SYSTEM_MODULE "[go]"

/* Takes over `native`, which names the rest of the binary, and borrows the image. */
struct symbol_provider *go_symbols_create(struct binary_image *image,
                                          struct symbol_provider *native);
