/* Walks the main thread of a real JVM, which $FUZZ_JVM names and which stays stopped meanwhile.
 * The input shifts where the walk begins, and then corrupts bytes of some of the reads. */
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "arch/registers.h"
#include "fuzz.h"
#include "process/linux/proc.h"
#include "runtime/hotspot/hotspot.h"

enum {
    MAX_FRAMES = 128,
    MAX_CORRUPTIONS = 8,
    SEARCHED_WORDS = 512,
};

struct corruption {
    uint16_t read;
    uint16_t offset;
    uint8_t value;
};

static struct {
    struct code_map map;
    struct live_process *process;
    struct target_memory original;
    struct runtime *runtime;
    uint32_t tid;
    struct user_regs_struct registers;
    struct corruption corruptions[MAX_CORRUPTIONS];
    unsigned read_count;
} jvm;

static enum memory_status read_spoiled(struct target_memory *memory, uint64_t address, void *into,
                                       size_t size)
{
    enum memory_status status = jvm.original.read(memory, address, into, size);
    jvm.read_count++;
    for (struct corruption *corruption = jvm.corruptions;
         size && corruption < jvm.corruptions + MAX_CORRUPTIONS; corruption++) {
        if (status == MEMORY_OK && corruption->read == jvm.read_count)
            ((uint8_t *)into)[corruption->offset % size] = corruption->value;
    }
    return status;
}

static struct frame_walker *find(struct code_map *map, uint64_t address, struct frame *frame)
{
    (void)map;
    frame->module = 1;
    return jvm.runtime && jvm.runtime->claim(jvm.runtime, &(struct code_site){.address = address},
                                             &frame->offset)
               ? &jvm.runtime->walker
               : NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    uint32_t pid = (uint32_t)strtoul(getenv("FUZZ_JVM") ?: "0", NULL, 10);
    AUTO_ARRAY id_list tids = {0};
    proc_list_threads(pid, &tids);
    assert(tids.count > 1);
    jvm.tid = tids.items[1];
    bool is_open = fuzz_succeeds(live_open(pid, &jvm.process)) &&
                   ptrace(PTRACE_SEIZE, jvm.tid, 0, 0) == 0 &&
                   waitpid((pid_t)jvm.tid, NULL, __WALL) > 0 &&
                   ptrace(PTRACE_GETREGS, jvm.tid, 0, &jvm.registers) == 0;
    assert(is_open);
    jvm.map.find = find;
    jvm.original = jvm.process->memory;
    jvm.process->memory.read = read_spoiled;
    return 0;
}

/* From each return address into Java's code, as if the thread were interrupted near it. */
static void walk(int8_t shift, struct jit_symbols *names)
{
    uint64_t stack[SEARCHED_WORDS] = {0};
    live_read(jvm.process, jvm.registers.rsp, stack, sizeof(stack));
    for (size_t index = 1, walks = 0; index < SEARCHED_WORDS && walks < 4; index++) {
        struct frame frames[MAX_FRAMES];
        if (!find(&jvm.map, stack[index], frames))
            continue;
        walks++;
        struct registers registers = {.known = REGISTERS_ALL, .word_size = 8};
        registers.values[REGISTER_IP] = stack[index] + (uint64_t)shift;
        registers.values[REGISTER_SP] = jvm.registers.rsp + 8 * (index + 1);
        registers.values[REGISTER_FP] = stack[index - 1];
        size_t count =
            unwind_stack(&jvm.map, &registers, &jvm.process->memory, frames, MAX_FRAMES).count;
        for (size_t number = 0; number < count; number++) {
            struct frame_name name;
            jit_symbols_look_up(names, frames[number].offset, &name);
            fuzz_check_name(&name);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    int8_t shift = (int8_t)cursor_u8(&input);
    for (struct corruption *corruption = jvm.corruptions;
         corruption < jvm.corruptions + MAX_CORRUPTIONS; corruption++) {
        corruption->read = cursor_u16(&input) % 2048;
        corruption->offset = cursor_u16(&input);
        corruption->value = cursor_u8(&input);
    }
    jvm.read_count = 0;
    jvm.runtime = NULL;
    struct runtime_host host = {jvm.process, "java", jit_symbols_create(), &(struct log){fuzz_log},
                                .has_run_generated_code = true};
    if (fuzz_succeeds(hotspot_type.attach(&host, &jvm.runtime)) && jvm.runtime) {
        jvm.runtime->enter(jvm.runtime, 1);
        struct thread thread = {.tid = jvm.tid, .name = "java"};
        fuzz_touch(jvm.runtime->name_thread(jvm.runtime, &thread, UINT64_MAX / 2) ?: "");
        walk(shift, host.names);
        jvm.runtime->walker.destroy(&jvm.runtime->walker);
    }
    jit_symbols_destroy(host.names);
    return 0;
}
