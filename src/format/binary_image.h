/* A binary's contents by address, whether it is an ELF file or a PE image. Addresses are those of
 * its frames' offsets. One thread at a time may use it. */
#pragma once

#include "base/cursor.h"

/* The part of a segment, or of a PE section, that the file has bytes for. */
struct image_segment {
    uint64_t address;
    struct cursor bytes;
    bool is_writable;
};

struct binary_image {
    uint8_t word_size;
    bool is_pe;
    /* Call it before the others. False if the file is lost or has been overwritten. Bytes that the
     * image has given stay readable for its whole life. */
    bool (*open)(struct binary_image *image);
    /* False past the last. */
    bool (*get_segment)(const struct binary_image *image, size_t index,
                        struct image_segment *segment);
    /* The address of a section, or 0. NULL if the binary has no section headers to go by. */
    uint64_t (*find_section)(const struct binary_image *image, const char *name);
    /* The address that the loader leaves in the word at `place`. */
    uint64_t (*read_pointer)(const struct binary_image *image, uint64_t place);
    /* The lowest place from `from` on where a writable word points to `target`, or 0. */
    uint64_t (*find_pointer)(const struct binary_image *image, uint64_t target, uint64_t from);
    /* Stops the pages read so far from counting as our memory. */
    void (*release_pages)(const struct binary_image *image);
    uint64_t pointer_base; /* by which the pointers that it stores exceed their addresses */
};

/* The segment that holds the address. */
bool binary_image_segment_at(const struct binary_image *image, uint64_t address,
                             struct image_segment *segment);

/* From the address to the end of its segment. The cursor has failed if there are no such bytes. */
struct cursor binary_image_at(const struct binary_image *image, uint64_t address);

struct image_pattern {
    const void *bytes;
    size_t size;      /* at least 4 */
    size_t alignment; /* of its address; a power of two */
    bool is_writable; /* it lies in such a segment */
};

/* The lowest address from `from` on that has the pattern, or 0. */
uint64_t binary_image_search(const struct binary_image *image, struct image_pattern pattern,
                             uint64_t from);
