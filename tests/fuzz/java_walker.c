/* Walks the thread $FUZZ_THREAD of the real JVM $FUZZ_JVM, which stays stopped meanwhile. It may
 * carry a virtual thread, and its oldest frames include the function $FUZZ_FUNCTION.
 *
 * The input chooses where the walks begin, and then corrupts bytes of some of the reads, and of the
 * items that the JVM's copy plan gives. */
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "arch/registers.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/plan_builder.h"
#include "runtime/plan_runner.h"
#include "spoiled_memory.h"

enum {
    MAX_FRAMES = 160,
    READ_CORRUPTIONS = 8,
    MAX_READS = 4096,
    SEARCHED_WORDS = 2048,
    WALKS = 4,
    ITEM_CORRUPTIONS = 4,
};

static struct {
    struct code_map map;
    struct live_process *process;
    struct runtime *runtime;
    uint32_t tid;
    struct user_regs_struct registers;
    uint64_t stack[SEARCHED_WORDS];
    struct plan_runner runner;
    const char *function;
    bool has_found_function;
} jvm;

static struct frame_walker *find(struct code_map *map, uint64_t address, struct frame *frame)
{
    (void)map;
    frame->module = 1;
    return jvm.runtime && jvm.runtime->claim(jvm.runtime, &(struct code_site){.address = address},
                                             &frame->offset)
               ? &jvm.runtime->walker
               : NULL;
}

static void walk_from(size_t index, int8_t shift, struct jit_symbols *names)
{
    struct frame frames[MAX_FRAMES];
    struct registers registers = {.known = REGISTERS_ALL, .word_size = 8};
    registers.values[REGISTER_IP] = jvm.stack[index] + (uint64_t)shift;
    registers.values[REGISTER_SP] = jvm.registers.rsp + 8 * (index + 1);
    registers.values[REGISTER_FP] = jvm.stack[index - 1];
    size_t count =
        unwind_stack(&jvm.map, &registers, &jvm.process->memory, frames, MAX_FRAMES).count;
    for (size_t number = 0; number < count; number++) {
        struct frame_name name;
        jit_symbols_look_up(names, frames[number].offset, &name);
        fuzz_check_name(&name);
        for (size_t inner = 0; inner < name.count; inner++)
            jvm.has_found_function |= strcmp(name.locations[inner].function, jvm.function) == 0;
    }
}

/* From return addresses into Java's code, as if the thread were interrupted near them. */
static void walk(uint8_t first, int8_t shift, struct jit_symbols *names)
{
    size_t starts[SEARCHED_WORDS];
    size_t count = 0;
    for (size_t index = 1; index < SEARCHED_WORDS; index++) {
        if (find(&jvm.map, jvm.stack[index], &(struct frame){0}))
            starts[count++] = index;
    }
    for (size_t walks = 0; count && walks < WALKS; walks++)
        walk_from(starts[(first + walks) % count], shift, names);
}

/* The frames themselves are read from the JVM, like those on the stack. */
static struct copied_items copy_items(struct cursor *input, struct buffer *copy)
{
    struct copy_plan plan = {0};
    if (!jvm.runtime->plan || !plan_append_part(&plan, jvm.runtime->plan))
        return (struct copied_items){0};
    struct registers registers = {.known = REGISTER_BIT(REGISTER_SP), .word_size = 8};
    registers.values[REGISTER_SP] = jvm.registers.rsp;
    struct plan_subject subject = {&jvm.process->memory, &registers, jvm.registers.fs_base,
                                   .tid = jvm.tid};
    struct copied_items items = {.rest = plan_runner_run(&jvm.runner, &plan, &subject)};
    const uint8_t *start = items.rest.next;
    for (struct copied_item item; copied_items_next(&items, &item); start = items.rest.next) {
        if (item.tag != ITEM_STACK)
            buffer_append(copy, start, (size_t)(items.rest.next - start));
    }
    for (size_t index = 0; index < ITEM_CORRUPTIONS && copy->size; index++) {
        size_t offset = cursor_u16(input) % copy->size;
        copy->bytes[offset] ^= cursor_u8(input);
    }
    return copied_items_of_part(cursor_over(copy->bytes, copy->size), plan_id(jvm.runtime->plan));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    uint8_t first = cursor_u8(&input);
    int8_t shift = (int8_t)cursor_u8(&input);
    spoiled_take(&input, READ_CORRUPTIONS, MAX_READS);
    jvm.runtime = NULL;
    struct runtime_host host = {jvm.process,
                                "java",
                                jit_symbols_create(),
                                &(struct log){fuzz_log},
                                .has_run_generated_code = true,
                                .follows_plans = true};
    if (fuzz_succeeds(hotspot_type.attach(&host, &jvm.runtime)) && jvm.runtime) {
        CLEANUP(buffer_deinit) struct buffer items = {0};
        jvm.runtime->copied = copy_items(&input, &items);
        jvm.runtime->enter(jvm.runtime, live_now(jvm.process));
        struct thread thread = {.tid = jvm.tid, .name = "java"};
        fuzz_touch(jvm.runtime->name_thread(jvm.runtime, &thread, UINT64_MAX / 2) ?: "");
        walk(first, shift, host.names);
        jvm.runtime->walker.destroy(&jvm.runtime->walker);
    }
    jit_symbols_destroy(host.names);
    return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    uint32_t pid = (uint32_t)strtoul(getenv("FUZZ_JVM") ?: "0", NULL, 10);
    jvm.tid = (uint32_t)strtoul(getenv("FUZZ_THREAD") ?: "0", NULL, 10);
    jvm.function = getenv("FUZZ_FUNCTION") ?: "";
    bool is_open = fuzz_succeeds(live_open(pid, &jvm.process)) &&
                   ptrace(PTRACE_SEIZE, jvm.tid, 0, 0) == 0 &&
                   waitpid((pid_t)jvm.tid, NULL, __WALL) > 0 &&
                   ptrace(PTRACE_GETREGS, jvm.tid, 0, &jvm.registers) == 0 &&
                   live_read(jvm.process, jvm.registers.rsp, jvm.stack,
                             MIN(sizeof(jvm.stack), jvm.registers.fs_base - jvm.registers.rsp));
    assert(is_open);
    jvm.map.find = find;
    spoiled_wrap(jvm.process);
    for (unsigned first = 0; first <= UINT8_MAX && !jvm.has_found_function; first += WALKS)
        LLVMFuzzerTestOneInput(&(uint8_t){(uint8_t)first}, 1);
    assert(jvm.has_found_function);
    return 0;
}
