/* Walks and names the code of a Go binary, and follows its plan through made-up memory. After the
 * script comes the word size, and then the binary as one flat segment. */
#include "base/map.h"
#include "format/go/go_version.h"
#include "runtime/go/plan.h"
#include "runtime/go/symbols.h"
#include "runtime/go/walker.h"
#include "runtime/plan_builder.h"
#include "runtime/plan_runner.h"
#include "symbol/constant_symbols.h"
#include "unwind/tableless.h"
#include "walking.h"

enum {
    IMAGE_ADDRESS = 0x10000,
};

struct flat_image {
    struct binary_image image;
    struct cursor bytes;
};

/* Each of its words points into the stack. */
struct made_up_memory {
    struct target_memory memory;
    uint8_t word_size;
    uint64_t seed;
};

static bool open_image(struct binary_image *image)
{
    (void)image;
    return true;
}

static bool get_segment(const struct binary_image *image, size_t index,
                        struct image_segment *segment)
{
    struct cursor bytes = CONTAINER_OF(image, const struct flat_image, image)->bytes;
    *segment = (struct image_segment){IMAGE_ADDRESS, bytes, true};
    return index == 0;
}

static uint64_t read_pointer(const struct binary_image *image, uint64_t place)
{
    struct cursor bytes = binary_image_at(image, place);
    return cursor_unsigned(&bytes, image->word_size);
}

static uint64_t find_pointer(const struct binary_image *image, uint64_t target, uint64_t from)
{
    return binary_image_search(
        image, (struct image_pattern){&target, image->word_size, image->word_size, true}, from);
}

static void release_pages(const struct binary_image *image)
{
    (void)image;
}

static enum memory_status read_made_up(struct target_memory *memory, uint64_t address, void *into,
                                       size_t size)
{
    const struct made_up_memory *self = CONTAINER_OF(memory, struct made_up_memory, memory);
    for (size_t offset = 0; offset < size; offset += self->word_size) {
        uint64_t word =
            STACK_ADDRESS + map_mix(address + offset + self->seed) % STACK_WORDS * self->word_size;
        memcpy((uint8_t *)into + offset, &word, MIN(self->word_size, size - offset));
    }
    return MEMORY_OK;
}

static struct copied_items follow_plan(struct plan_runner *runner, const struct go_binary *binary,
                                       struct cursor script)
{
    struct copy_plan part = {0}, plan = {0};
    go_plan_write(binary, 0, &part);
    bool fits = plan_append_part(&plan, &part);
    assert(fits);
    struct made_up_memory memory = {
        {.read = read_made_up}, binary->image->word_size, cursor_u16(&script)};
    struct plan_subject subject = {&memory.memory, .thread_pointer = STACK_ADDRESS};
    return copied_items_of_part(plan_runner_run(runner, &plan, &subject), plan_id(&part));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct cursor script = cursor_slice(&input, SCRIPT_SIZE);
    uint8_t word_size = cursor_u8(&input) == 4 ? 4 : 8;
    struct flat_image flat = {{word_size, false, open_image, get_segment, NULL, read_pointer,
                               find_pointer, release_pages, 0},
                              input};
    fuzz_touch(go_version_of(&flat.image).text);
    struct fuzzed_code code = {.walker =
                                   go_walker_create(&flat.image, tableless_frame_pointer_walker()),
                               .word_size = word_size};
    const struct go_binary *binary = go_walker_binary(code.walker);
    code.start = binary->table.text;
    code.bytes = binary_image_at(&flat.image, code.start);
    struct plan_runner runner = {0};
    if (binary->has_layout)
        code.map.copied = follow_plan(&runner, binary, script);
    fuzz_walk(code, script);
    plan_runner_deinit(&runner);
    code.walker->destroy(code.walker);

    struct symbol_provider *symbols =
        go_symbols_create(&flat.image, constant_symbols_create_unnamed(UNNAMED_NO_SYMBOL));
    fuzz_look_up(symbols, code.start, code.bytes.left);
    symbols->destroy(symbols);
    return 0;
}
