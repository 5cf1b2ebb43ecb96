/* Names every method of a NativeAOT module. The input is an image that starts with the module's
 * header, and whose addresses are its offsets. */
#include "format/clr/aot_methods.h"
#include "fuzz.h"

struct input {
    struct aot_image image;
    struct cursor bytes;
};

static struct cursor bytes_at(const struct aot_image *image, uint64_t address)
{
    struct cursor bytes = CONTAINER_OF(image, const struct input, image)->bytes;
    cursor_bytes(&bytes, address);
    return bytes;
}

static uint64_t pointer_at(const struct aot_image *image, uint64_t address)
{
    struct cursor bytes = bytes_at(image, address);
    return cursor_u64(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {{bytes_at, pointer_at}, cursor_over(data, size)};
    CLEANUP(aot_methods_deinit) struct aot_methods methods;
    CLEANUP(arena_deinit) struct arena names = {0};
    fuzz_touch(aot_methods_init(&methods, &input.image, 0));
    array_each (method, &methods.methods)
        fuzz_touch(aot_methods_find(&methods, method->start, &names) ?: "");
    return 0;
}
