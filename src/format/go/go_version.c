/* The layout is in Go's src/debug/buildinfo/buildinfo.go. */
#include "format/go/go_version.h"

#include "base/compiler.h"

#define MAGIC "\xff Go buildinf:"

enum {
    ALIGNMENT = 16,
    FLAGS_OFFSET = 15,
    HEADER_SIZE = 32,
    FLAG_VERSION_IS_INLINE = 2,
};

uint64_t go_version_find_build_info(const struct binary_image *image)
{
    if (image->find_section)
        return image->find_section(image, ".go.buildinfo");
    return binary_image_search(image, (struct image_pattern){MAGIC, strlen(MAGIC), ALIGNMENT, true},
                               1);
}

struct go_version go_version_of(const struct binary_image *image)
{
    struct go_version version = {0};
    struct cursor bytes = binary_image_at(image, go_version_find_build_info(image));
    const uint8_t *header = cursor_bytes(&bytes, HEADER_SIZE);
    if (!header || !(header[FLAGS_OFFSET] & FLAG_VERSION_IS_INLINE))
        return version;
    uint64_t length = cursor_uleb128(&bytes);
    struct cursor text = cursor_slice(&bytes, MIN(length, sizeof(version.text) - 1));
    if (text.left)
        memcpy(version.text, text.next, text.left);
    return version;
}
