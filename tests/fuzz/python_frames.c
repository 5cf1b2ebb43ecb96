/* Follows CPython's plan, and names and splices its frames. The input has a byte for the version,
 * one for the build and one for the depth of the native stack, and then the process's memory. That
 * begins with _PyRuntime. */
#include "heap.h"
#include "runtime/plan_builder.h"
#include "runtime/plan_runner.h"
#include "runtime/python/python.h"

enum {
    THREAD_POINTER = HEAP_ADDRESS + 0x800,
    CODE_TYPE = 0x7000,
    LOOP = 0x1000,
    MAX_DEPTH = 8,
    MAX_FRAMES = 64,
};

static void list_parts(struct frame_walker *walker, uint64_t offset, function_parts *parts)
{
    (void)walker;
    array_push(parts, (struct function_part){offset, offset + 0x100});
}

static struct frame_walker *find_code(struct code_map *code, uint64_t address, struct frame *frame)
{
    static struct frame_walker walker = {.list_parts = list_parts};
    (void)code;
    *frame = (struct frame){address, .module = 1};
    return &walker;
}

static void splice_and_check(struct runtime *runtime, struct jit_symbols *names, uint8_t shape)
{
    struct frame frames[MAX_DEPTH] = {0};
    struct registers registers[MAX_DEPTH] = {0};
    for (size_t index = 0; index < MAX_DEPTH; index++) {
        registers[index].values[REGISTER_IP] = index % 2 ? LOOP + 0x10 : LOOP / 2;
        registers[index].values[REGISTER_SP] = HEAP_ADDRESS + 0x100 * index;
    }
    const struct module *modules[MAX_DEPTH] = {[2] =
                                                   &(struct module){.kind = MODULE_JIT, .path = ""},
                                               [4] = &(struct module){.path = "/_greenlet.so"}};
    struct native_stack stack = {frames,
                                 registers,
                                 shape % (MAX_DEPTH + 1),
                                 shape < 128,
                                 .code = &(struct code_map){.find = find_code},
                                 .modules = modules};
    struct splice splice = {.is_dropped = (bool[MAX_DEPTH]){0}};
    runtime->splice(runtime, &stack, &splice);
    array_each (added, &splice.added) {
        struct frame_name name;
        assert(added->index <= stack.count);
        jit_symbols_look_up(names, added->frame.offset, &name);
        fuzz_check_name(&name);
    }
    splice_apply(&splice, &stack, (struct frame[MAX_FRAMES]){0}, MAX_FRAMES);
    array_deinit(&splice.added);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct python_layout layout = {8 + cursor_u8(&input) % 8, .runtime = HEAP_ADDRESS, .loop = LOOP,
                                   .code_type = CODE_TYPE};
    uint8_t build = cursor_u8(&input);
    uint8_t shape = cursor_u8(&input);
    layout.word_size = build & 1 ? 4 : 8;
    layout.is_windows = build & 2;
    struct fuzzed_heap heap = fuzz_heap(input, layout.word_size);
    if (!python_layout_find_offsets(&heap.process, &layout))
        return 0;
    struct runtime_host host = {&heap.process, "python", jit_symbols_create(),
                                .log = &(struct log){fuzz_log}};
    struct runtime *runtime = python_create(&host, &layout);
    struct copy_plan plan = {0};
    bool fits = plan_append_part(&plan, runtime->plan);
    assert(fits);
    struct plan_runner runner = {0};
    for (uint64_t time = 1; time <= 2; time++) {
        struct plan_subject thread = {&heap.process.memory, .thread_pointer = THREAD_POINTER,
                                      .tid = 1};
        runtime->copied =
            copied_items_of_part(plan_runner_run(&runner, &plan, &thread), plan_id(runtime->plan));
        runtime->enter(runtime, time);
        splice_and_check(runtime, host.names, shape);
        runtime->describe_wait(runtime, &(struct event){0},
                               &(struct wait){WAIT_CONDITION, .address = THREAD_POINTER});
        runtime->poll(runtime);
    }
    plan_runner_deinit(&runner);
    runtime->walker.destroy(&runtime->walker);
    jit_symbols_destroy(host.names);
    return 0;
}
