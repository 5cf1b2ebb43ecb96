/* Reads a jitdump file. */
#include "jit_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_listing(listing_read_dump, data, size);
    return 0;
}
