/* Reads a perf map. */
#include "jit_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_listing(listing_read_map, data, size);
    return 0;
}
