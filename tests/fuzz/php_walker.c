/* Follows PHP's plan over a heap, and splices the frames into a stack that the script lays out.
 *
 * The heap starts with the executor's globals, and has an opcache from its second page on. The
 * engine's functions and the JIT's code lie side by side from CODE_ADDRESS. */
#include "arch/php_registers.h"
#include "runtime/php/cache.h"
#include "runtime/php/php.h"
#include "runtime/plan_runner.h"
#include "unwind/rule_apply.h"

#include "heap.h"
#include "walking.h"

enum {
    CODE_ADDRESS = 0x40000000,
    FUNCTION_SIZE = 0x2000,
    FUNCTION_COUNT = 6,
    NATIVE_FRAMES = 8,
    SAMPLES = 3,
};

struct fuzzed_engine {
    struct code_map map;
    struct frame_walker walker;
    struct runtime *runtime;
    uint64_t function_size;
    uint8_t word_size;
};

static uint64_t function_address(size_t number)
{
    return CODE_ADDRESS + number * FUNCTION_SIZE;
}

static struct frame_walker *find(struct code_map *map, uint64_t address, struct frame *frame)
{
    struct fuzzed_engine *self = CONTAINER_OF(map, struct fuzzed_engine, map);
    *frame = (struct frame){address, .module = 1};
    if (self->runtime->claim(self->runtime, &(struct code_site){.address = address},
                             &frame->offset))
        return &self->runtime->walker;
    return address - CODE_ADDRESS < (uint64_t)FUNCTION_COUNT * FUNCTION_SIZE ? &self->walker : NULL;
}

static enum table_answer find_row(struct frame_walker *walker, uint64_t offset, struct rule *rule)
{
    (void)offset;
    uint8_t word_size = CONTAINER_OF(walker, struct fuzzed_engine, walker)->word_size;
    *rule = (struct rule){.cfa = rule_sum(REGISTER_SP, word_size)};
    rule_set(rule, REGISTER_IP, rule_load(RULE_BASE_CFA, -word_size));
    return TABLE_HAS_ROW;
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct rule rule;
    find_row(walker, frame->offset, &rule);
    return rule_apply(&rule, frame, walk);
}

static void list_parts(struct frame_walker *walker, uint64_t offset, function_parts *parts)
{
    uint64_t size = CONTAINER_OF(walker, struct fuzzed_engine, walker)->function_size;
    array_push(parts, (struct function_part){offset, offset + size});
}

static void sample(struct fuzzed_engine *engine, const struct runtime_host *host,
                   struct plan_runner *runner, struct cursor *script)
{
    uint8_t word_size = engine->word_size;
    uint8_t bytes[NATIVE_FRAMES * sizeof(uint64_t)];
    for (size_t index = 0; index < NATIVE_FRAMES; index++) {
        uint8_t choice = cursor_u8(script);
        uint64_t word = choice ? function_address(choice % (FUNCTION_COUNT + 1)) + 2 : 0;
        memcpy(bytes + index * word_size, &word, word_size);
    }
    struct registers registers = {.known = REGISTERS_ALL, .word_size = word_size};
    registers.values[REGISTER_IP] = function_address(cursor_u8(script) % FUNCTION_COUNT);
    registers.values[REGISTER_SP] = STACK_ADDRESS;
    registers.values[php_registers_for(word_size).frame] = HEAP_ADDRESS + cursor_u16(script);
    registers.values[php_registers_for(word_size).opline] = HEAP_ADDRESS + cursor_u16(script);

    struct runtime *runtime = engine->runtime;
    struct copy_plan plan = {0};
    bool fits = plan_append_part(&plan, runtime->plan);
    assert(fits);
    struct cursor items = plan_runner_run(
        runner, &plan, &(struct plan_subject){&host->process->memory, .registers = &registers});
    items.left -= MIN(items.left, cursor_u8(script) * sizeof(uint64_t));
    runtime->copied = copied_items_of_part(items, plan_id(runtime->plan));
    runtime->enter(runtime, 1);

    struct stack_segment segment = {STACK_ADDRESS, (size_t)NATIVE_FRAMES * word_size, bytes};
    struct stack_copy copy = stack_copy_over(&segment, 1, 0);
    struct frame frames[MAX_FRAMES], spliced[MAX_FRAMES];
    struct registers at_frames[MAX_FRAMES];
    struct unwound walked = unwind_stack_with_registers(&engine->map, &registers, &copy.memory,
                                                        frames, MAX_FRAMES, at_frames);
    struct native_stack stack = {frames,       at_frames,
                                 walked.count, walked.end == STACK_WHOLE,
                                 &copy.memory, .code = &engine->map};
    bool is_dropped[MAX_FRAMES] = {0};
    struct splice splice = {.is_dropped = is_dropped, .end = walked.end};
    runtime->splice(runtime, &stack, &splice);
    array_each (added, &splice.added) {
        struct frame_name name;
        jit_symbols_look_up(host->names, added->frame.offset, &name);
        assert(added->index <= stack.count && (name.count || name.cause == UNNAMED_REPLACED));
        fuzz_check_name(&name);
    }
    splice_apply(&splice, &stack, spliced, MAX_FRAMES);
    array_deinit(&splice.added);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct cursor script = cursor_slice(&input, SCRIPT_SIZE);
    size_t layout_count = 0;
    while (php_layouts[layout_count].api)
        layout_count++;
    const struct php_layout *layout = &php_layouts[cursor_u8(&script) % MAX(layout_count, 1)];
    struct fuzzed_heap heap = fuzz_heap(input, layout->word_size);
    struct log log = {fuzz_log};
    struct runtime_host host = {&heap.process, "php", jit_symbols_create(), &log,
                                .session = php_session_create(NULL, false, &log)};
    struct php_engine found = {
        .layout = layout,
        .globals = HEAP_ADDRESS,
        .has_one_request = true,
        .execute = function_address(0),
        .call_function = function_address(1),
        .resume_generator = function_address(2),
        .switch_fiber = function_address(3),
        .frameless_functions = HEAP_ADDRESS,
        .frameless_handlers = HEAP_ADDRESS + sizeof(uint64_t),
    };
    struct opcache opcache =
        opcache_at(&heap.process, HEAP_ADDRESS + PAGE, HEAP_ADDRESS + 2 * PAGE);
    opcache.jit_start = function_address(FUNCTION_COUNT - 1);
    opcache.jit_end = function_address(FUNCTION_COUNT);
    struct fuzzed_engine engine = {
        .map.find = find,
        .walker = {step, .find_row = find_row, .list_parts = list_parts},
        .runtime = php_create(&host, &found, &opcache),
        .function_size = cursor_u8(&script) % 2 ? FUNCTION_SIZE : 64,
        .word_size = layout->word_size,
    };
    struct plan_runner runner = {0};
    for (size_t count = 0; count < SAMPLES; count++)
        sample(&engine, &host, &runner, &script);
    engine.runtime->poll(engine.runtime);
    plan_runner_deinit(&runner);
    engine.runtime->walker.destroy(&engine.runtime->walker);
    host.session->destroy(host.session);
    jit_symbols_destroy(host.names);
    return 0;
}
