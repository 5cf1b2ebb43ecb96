/* Walks the code of .NET's JIT, in a process whose memory follows the script. */
#include "heap.h"
#include "runtime/dotnet/jit_header.h"
#include "unwind/rule_apply.h"
#include "walking.h"

struct heap {
    struct fuzzed_heap memory;
    struct frame_walker walker;
    struct intern_table rules;
};

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct heap *heap = CONTAINER_OF(walker, struct heap, walker);
    struct managed_code *code = jit_header_find(&heap->memory.process, frame->offset);
    if (!code)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    jit_header_holds(&heap->memory.process, code);
    enum step result =
        rule_apply(managed_code_rule(code, &heap->memory.process, &heap->rules, walk), frame, walk);
    managed_code_destroy(code);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct cursor script = cursor_slice(&input, SCRIPT_SIZE);
    struct heap heap = {fuzz_heap(input, 8), .walker = {.step = step}};
    fuzz_walk(
        (struct fuzzed_code){
            .walker = &heap.walker, .start = HEAP_ADDRESS, .bytes = input, .word_size = 8},
        script);
    intern_deinit(&heap.rules);
    return 0;
}
