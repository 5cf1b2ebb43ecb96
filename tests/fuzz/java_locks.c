/* Reads the locks of the real JVM $FUZZ_JVM, which runs Deadlocks.java and stays stopped meanwhile.
 *
 * The input chooses some of its threads, and then corrupts bytes of some of the reads for each. */
#include "process/linux/proc.h"
#include "runtime/hotspot/hotspot.h"
#include "spoiled_memory.h"

enum {
    THREADS_OF_AN_INPUT = 16,
    READ_CORRUPTIONS = 4,
    MAX_READS = 256,
};

static struct {
    struct live_process *process;
    id_list tids;
    size_t owner_count;
    size_t holder_count;
} jvm;

static void describe(struct runtime *runtime, uint32_t tid, struct cursor *input)
{
    struct event event = {EVENT_WAIT, live_now(jvm.process), jvm.process->pid, tid,
                          .stack = EVENT_STACK_MISSING};
    runtime->enter(runtime, event.time);
    runtime->name_thread(runtime, &(struct thread){.tid = tid, .name = "java"}, event.time);
    spoiled_take(input, READ_CORRUPTIONS, MAX_READS);
    struct wait wait = {WAIT_CONDITION, .flags = WAIT_UNFINISHED};
    runtime->describe_wait(runtime, &event, &wait);
    spoiled_take(&(struct cursor){0}, READ_CORRUPTIONS, MAX_READS);
    fuzz_touch(wait.object ?: "");
    assert(!wait.owner_tid || wait.object);
    jvm.owner_count += wait.owner_tid != 0;
    jvm.holder_count += (wait.flags & WAIT_HOLDS_LOCK) != 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct runtime_host host = {jvm.process, "java", jit_symbols_create(), &(struct log){fuzz_log},
                                .has_run_generated_code = true};
    struct runtime *runtime = NULL;
    bool is_attached = fuzz_succeeds(hotspot_type.attach(&host, &runtime)) && runtime;
    assert(is_attached);
    size_t first = cursor_u8(&input);
    for (size_t index = first; index < first + THREADS_OF_AN_INPUT; index++)
        describe(runtime, jvm.tids.items[index % jvm.tids.count], &input);
    runtime->walker.destroy(&runtime->walker);
    jit_symbols_destroy(host.names);
    return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    uint32_t pid = (uint32_t)strtoul(getenv("FUZZ_JVM") ?: "0", NULL, 10);
    bool is_open = fuzz_succeeds(live_open(pid, &jvm.process));
    proc_list_threads(pid, &jvm.tids);
    assert(is_open && jvm.tids.count);
    spoiled_wrap(jvm.process);
    for (size_t first = 0; first < jvm.tids.count; first += THREADS_OF_AN_INPUT)
        LLVMFuzzerTestOneInput(&(uint8_t){(uint8_t)first}, 1);
    assert(jvm.owner_count && jvm.holder_count);
    return 0;
}
