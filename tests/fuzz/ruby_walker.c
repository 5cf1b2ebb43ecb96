/* Ruby's plan, names and placement. The input is a version, a native stack, a script for walks
 * through YJIT's code, and the process's memory, which begins with the thread's ruby_current_ec. */
#include "heap.h"
#include "runtime/plan_builder.h"
#include "runtime/plan_runner.h"
#include "runtime/ruby/ruby.h"
#include "walking.h"

enum {
    NATIVE_FRAMES = 16,
    FUNCTION_SIZE = 0x100,
    FUNCTIONS = 8, /* they lie at the heap's start, and the last is generated */
    FRAME_SIZE = 0x100,
    MAX_SPLICED = 256,
};

static void list_parts(struct frame_walker *walker, uint64_t offset, function_parts *parts)
{
    (void)walker;
    uint64_t start = offset - offset % FUNCTION_SIZE;
    array_push(parts, (struct function_part){start, start + FUNCTION_SIZE});
}

/* Each function calls the next. */
static bool follows_call_into(struct frame_walker *walker, uint64_t offset, uint64_t inside)
{
    (void)walker;
    return offset / FUNCTION_SIZE + 1 == inside / FUNCTION_SIZE;
}

static void splice_sample(struct runtime *runtime, struct jit_symbols *names, struct cursor shape,
                          struct cursor memory)
{
    struct frame_walker native = {.follows_call_into = follows_call_into, .list_parts = list_parts};
    struct fuzzed_code code = {{.find = fuzz_find_code}, &native, HEAP_ADDRESS, memory, RUBY_WORD};
    struct frame frames[NATIVE_FRAMES], spliced[MAX_SPLICED];
    struct registers registers[NATIVE_FRAMES] = {0};
    uint8_t form = cursor_u8(&shape);
    struct native_stack stack = {frames, registers, form / 2 % (NATIVE_FRAMES + 1), form % 2,
                                 .code = &code.map};
    for (size_t index = 0; index < NATIVE_FRAMES; index++) {
        uint8_t choice = cursor_u8(&shape);
        uint64_t address = HEAP_ADDRESS + choice % FUNCTIONS * FUNCTION_SIZE + 1;
        registers[index].values[REGISTER_IP] = address + 1;
        registers[index].values[REGISTER_SP] = STACK_ADDRESS + index * FRAME_SIZE;
        frames[index] = (struct frame){address, 1, .guessed = choice & 0x80};
        struct code_site site = {address, .module = &(struct module){.kind = MODULE_JIT}};
        if (choice % FUNCTIONS == FUNCTIONS - 1)
            runtime->claim(runtime, &site, &frames[index].offset);
    }
    bool is_dropped[NATIVE_FRAMES] = {0};
    struct splice splice = {.is_dropped = is_dropped};
    runtime->splice(runtime, &stack, &splice);
    array_each (added, &splice.added) {
        struct frame_name name;
        assert(added->index <= stack.count);
        jit_symbols_look_up(names, added->frame.offset, &name);
        fuzz_check_name(&name);
    }
    splice_apply(&splice, &stack, spliced, MAX_SPLICED);
    array_deinit(&splice.added);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    const struct ruby_layout *layout = ruby_layouts;
    for (uint8_t steps = cursor_u8(&input); steps && layout[1].version; steps--)
        layout++;
    struct cursor shape = cursor_slice(&input, 1 + NATIVE_FRAMES);
    struct cursor script = cursor_slice(&input, SCRIPT_SIZE);
    struct fuzzed_heap heap = fuzz_heap(input, RUBY_WORD);
    struct runtime_host host = {&heap.process, "ruby", jit_symbols_create(),
                                .log = &(struct log){fuzz_log}};
    struct runtime *runtime = ruby_create(
        &host, &(struct ruby_binary){layout, .function = HEAP_ADDRESS, .landmark = HEAP_ADDRESS});

    struct copy_plan plan = {0};
    bool fits = plan_append_part(&plan, runtime->plan);
    assert(fits);
    struct plan_runner runner = {0};
    struct plan_subject subject = {&heap.process.memory, .thread_pointer = HEAP_ADDRESS};
    struct cursor items = plan_runner_run(&runner, &plan, &subject);
    /* The second time, the names come from the cache. */
    for (int round = 0; round < 2; round++) {
        runtime->copied = copied_items_of_part(items, plan_id(runtime->plan));
        runtime->enter(runtime, 0);
        splice_sample(runtime, host.names, shape, input);
        runtime->describe_wait(runtime, &(struct event){0},
                               &(struct wait){.address = HEAP_ADDRESS});
        runtime->poll(runtime);
    }
    fuzz_walk((struct fuzzed_code){.walker = &runtime->walker, HEAP_ADDRESS, input, RUBY_WORD},
              script);
    plan_runner_deinit(&runner);
    runtime->walker.destroy(&runtime->walker);
    jit_symbols_destroy(host.names);
    return 0;
}
