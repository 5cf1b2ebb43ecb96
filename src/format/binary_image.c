#include "format/binary_image.h"

#include "base/compiler.h"

bool binary_image_segment_at(const struct binary_image *image, uint64_t address,
                             struct image_segment *segment)
{
    for (size_t index = 0; image->get_segment(image, index, segment); index++) {
        if (address - segment->address < segment->bytes.left)
            return true;
    }
    return false;
}

struct cursor binary_image_at(const struct binary_image *image, uint64_t address)
{
    struct image_segment segment;
    if (!binary_image_segment_at(image, address, &segment))
        return (struct cursor){.failed = true};
    cursor_bytes(&segment.bytes, address - segment.address);
    return segment.bytes;
}

static uint64_t search_segment(const struct image_segment *segment, struct image_pattern pattern,
                               uint64_t from)
{
    size_t size = segment->bytes.left;
    uint64_t offset = MAX(from, segment->address) - segment->address;
    if (size < pattern.size || offset > size)
        return 0;
    offset += -(segment->address + offset) & (pattern.alignment - 1);
    for (; offset <= size - pattern.size; offset += pattern.alignment) {
        const uint8_t *bytes = segment->bytes.next + offset;
        if (memcmp(bytes, pattern.bytes, sizeof(uint32_t)) == 0 &&
            memcmp(bytes, pattern.bytes, pattern.size) == 0)
            return segment->address + offset;
    }
    return 0;
}

uint64_t binary_image_search(const struct binary_image *image, struct image_pattern pattern,
                             uint64_t from)
{
    struct image_segment segment;
    uint64_t found = 0;
    for (size_t index = 0; !found && image->get_segment(image, index, &segment); index++) {
        if (segment.is_writable || !pattern.is_writable)
            found = search_segment(&segment, pattern, from);
    }
    return found;
}
