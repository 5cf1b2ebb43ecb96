/* Walks the main thread of a real Node.js, which $FUZZ_NODE names and which stays stopped
 * meanwhile. The input shifts where the walks begin, and then corrupts bytes of some of the reads,
 * those of the copy plan among them. */
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "runtime/node/frames.h"
#include "runtime/node/node.h"
#include "runtime/plan_runner.h"
#include "spoiled_memory.h"

enum {
    MAX_FRAMES = 4,
    MAX_READS = 8192,
    FRAME_SIZE = 64,
};

static struct {
    struct code_map map;
    struct live_process *process;
    struct v8_layout layout;
    struct thread_variable isolate;
    struct runtime *runtime;
    struct user_regs_struct registers;
} node;

static struct frame_walker *find(struct code_map *map, uint64_t address, struct frame *frame)
{
    (void)map;
    frame->module = 1;
    struct code_site site = {address, .module = &node_type.module};
    return node.runtime->claim(node.runtime, &site, &frame->offset) ? &node.runtime->walker : NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    pid_t pid = (pid_t)strtoul(getenv("FUZZ_NODE") ?: "0", NULL, 10);
    bool is_open =
        fuzz_succeeds(live_open((uint32_t)pid, &node.process)) &&
        ptrace(PTRACE_SEIZE, pid, 0, 0) == 0 && waitpid(pid, NULL, __WALL) > 0 &&
        ptrace(PTRACE_GETREGS, pid, 0, &node.registers) == 0 &&
        fuzz_succeeds(v8_layout_read(&node.layout, node.process,
                                     live_find_first_library(node.process, node_libraries),
                                     &(struct log){fuzz_log})) &&
        v8_frames_find_isolate(node.process, &node.layout, &node.isolate) == THREAD_LOCAL_FOUND;
    assert(is_open);
    node.map.find = find;
    spoiled_wrap(node.process);
    return 0;
}

/* From each frame, as if the thread were interrupted near its return address. */
static size_t walk(int8_t shift, struct jit_symbols *names)
{
    size_t named = 0;
    struct v8_frames copied = {0};
    v8_frames_take(&copied, &node.layout, node.runtime->copied);
    array_each (start, &copied.framed) {
        struct frame frames[MAX_FRAMES];
        struct registers registers = {.known = REGISTERS_ALL, .word_size = 8};
        registers.values[REGISTER_IP] = start->return_address + (uint64_t)shift;
        registers.values[REGISTER_SP] = start->pointer - FRAME_SIZE;
        registers.values[REGISTER_FP] = start->pointer;
        size_t count =
            unwind_stack(&node.map, &registers, &node.process->memory, frames, MAX_FRAMES).count;
        for (size_t number = 0; number < count; number++) {
            struct frame_name name;
            jit_symbols_look_up(names, frames[number].offset, &name);
            fuzz_check_name(&name);
            named += name.count && name.locations[0].line;
        }
    }
    array_deinit(&copied.framed);
    return named;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    int8_t shift = (int8_t)cursor_u8(&input);
    bool is_intact = !spoiled_take(&input, MAX_CORRUPTIONS, MAX_READS) && !shift;
    struct runtime_host host = {node.process, "node", jit_symbols_create(),
                                .log = &(struct log){fuzz_log}};
    node.runtime = node_create(&host, &node.layout, &node.isolate);
    struct copy_plan whole = {0};
    plan_append_part(&whole, node.runtime->plan);
    struct plan_runner runner = {0};
    struct plan_subject thread = {&node.process->memory, .thread_pointer = node.registers.fs_base};
    node.runtime->copied = copied_items_of_part(plan_runner_run(&runner, &whole, &thread),
                                                plan_id(node.runtime->plan));
    size_t named = 0;
    /* Inlined calls count only once their code has been read before the sample. */
    for (int round = 0; round < 2; round++) {
        node.runtime->enter(node.runtime, live_now(node.process));
        named = walk(shift, host.names);
        node.runtime->poll(node.runtime);
    }
    assert(named || !is_intact);
    node.runtime->walker.destroy(&node.runtime->walker);
    plan_runner_deinit(&runner);
    jit_symbols_destroy(host.names);
    return 0;
}
