/* Names the page after an image, and leaves the image's own addresses to another provider. */
#pragma once

#include "symbol/provider.h"

/* It takes over `image`, the provider of an image with that SizeOfImage. */
struct symbol_provider *extension_symbols_create(struct symbol_provider *image, uint32_t size);
