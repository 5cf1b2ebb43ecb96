/* Walks generated code, which follows the script. */
#include "runtime/generated/walker.h"

#include "heap.h"
#include "walking.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct cursor script = cursor_slice(&input, SCRIPT_SIZE);
    for (uint8_t word_size = 4; word_size <= 8; word_size += 4) {
        struct fuzzed_heap heap = fuzz_heap(input, word_size);
        struct frame_walker *walker = generated_walker_create(&heap.process);
        fuzz_walk(
            (struct fuzzed_code){
                .walker = walker, .start = HEAP_ADDRESS, .bytes = input, .word_size = word_size},
            script);
        generated_walker_poll(walker);
        walker->destroy(walker);
    }
    return 0;
}
