#include "capture/perf/thread_look.h"

#include <elf.h>
#include <poll.h>
#include <string.h>
#include <sys/uio.h>

#include "arch/linux/thread_regs.h"
#include "os/os.h"
#include "process/linux/proc.h"

enum {
    CALL_ARGUMENTS = 6,
};

void thread_looker_deinit(struct thread_looker *looker)
{
    open_files_deinit(&looker->files);
    blocked_stack_deinit(&looker->stack);
}

/* False if the thread is gone. A runnable one has no registers to show. */
static bool read_call(uint32_t tid, struct wait_call *call, struct registers *registers)
{
    char text[256];
    if (!proc_read_start(tid, "syscall", text, sizeof(text)))
        return false;
    char *next;
    call->number = strtoll(text, &next, 10);
    if (next == text)
        return true;
    for (size_t index = 0; index < CALL_ARGUMENTS && call->number >= 0; index++) {
        uint64_t argument = strtoull(next, &next, 16);
        if (index < COUNT_OF(call->arguments))
            call->arguments[index] = argument;
    }
    uint64_t stack_pointer = strtoull(next, &next, 16);
    *registers = thread_regs_of_blocked(stack_pointer, strtoull(next, NULL, 16));
    return stack_pointer;
}

static uint8_t word_size_of(uint32_t tid, const struct registers *registers)
{
    if ((registers->values[REGISTER_SP] | registers->values[REGISTER_IP]) > UINT32_MAX)
        return 8;
    char identity[EI_NIDENT] = {0};
    bool is_read = proc_read_start(tid, "exe", identity, sizeof(identity));
    return is_read && identity[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

/* The descriptor that the call waits on, or -1. */
static int descriptor_of(uint32_t tid, const struct wait_call *call)
{
    if (wait_call_takes_file(call))
        return (int)call->arguments[0];
    if (!wait_call_polls_one_file(call))
        return -1;
    struct pollfd polled;
    struct iovec local = {&polled, sizeof(polled)};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process. */
    struct iovec remote = {(void *)call->arguments[0], sizeof(polled)};
    return process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0) == sizeof(polled) ? polled.fd
                                                                                    : -1;
}

static struct wait judge(struct thread_looker *looker, uint32_t tid, struct wait_call *call)
{
    struct wait_file found;
    int fd = descriptor_of(tid, call);
    const struct wait_file *file =
        fd >= 0 && open_files_describe(&looker->files, tid, fd, &found) ? &found : NULL;
    struct wait wait = wait_call_classify(call, file);
    struct proc_status status;
    if (wait.kind != WAIT_OTHER || !proc_read_status(tid, &status))
        return wait;
    call->is_uninterruptible = status.state == 'D';
    return wait_call_classify(call, file);
}

static const char *keep_text(char **room, const char *text)
{
    if (!text)
        return NULL;
    char *kept = *room;
    *room = stpcpy(kept, text) + 1;
    return kept;
}

/* Copies the stack, and keeps it with the wait's strings in one block. */
static struct thread_look *finish(struct thread_looker *looker, uint32_t tid,
                                  const struct departure *departure, struct wait wait)
{
    bool has_stack =
        departure->registers.values[REGISTER_IP] &&
        blocked_stack_read(&looker->stack, tid, departure->registers.values[REGISTER_SP],
                           looker->stack_size, false);
    uint64_t time = os_monotonic_time();
    struct stack_segment segment = has_stack ? looker->stack.segment : (struct stack_segment){0};
    size_t text_size = strlen(wait.object ?: "") + strlen(wait.device ?: "") + 2;
    struct thread_look *look = heap_allocate(1, sizeof(*look) + segment.size + text_size);
    *look = (struct thread_look){
        .time = time, .wait = wait, .departure = *departure, .segment = segment};
    if (has_stack) {
        look->segment.bytes = memcpy(look->storage, segment.bytes, segment.size);
        look->stack = stack_copy_over(&look->segment, 1, looker->stack.copy.cut_at);
    }
    char *room = look->storage + segment.size;
    look->wait.object = keep_text(&room, wait.object);
    look->wait.device = keep_text(&room, wait.device);
    return look;
}

struct thread_look *thread_look_at_blocked(struct thread_looker *looker, uint32_t tid,
                                           const struct departure *departure)
{
    struct wait_call call = {0};
    struct departure shown = {0};
    if (!read_call(tid, &call, &shown.registers))
        return NULL;
    if (!shown.registers.known) {
        struct thread_look *look = heap_allocate(1, sizeof(*look));
        look->was_runnable = true;
        return look;
    }
    const uint64_t *told = departure->registers.values;
    if (!departure->registers.known || told[REGISTER_SP] != shown.registers.values[REGISTER_SP] ||
        told[REGISTER_IP] != shown.registers.values[REGISTER_IP]) {
        shown.registers.word_size = word_size_of(tid, &shown.registers);
        departure = &shown;
    }
    call.word_size = departure->registers.word_size;
    for (size_t index = 0; index < COUNT_OF(call.arguments); index++)
        call.arguments[index] = registers_wrap(&departure->registers, call.arguments[index]);
    return finish(looker, tid, departure, judge(looker, tid, &call));
}

struct thread_look *thread_look_at_preempted(struct thread_looker *looker, uint32_t tid,
                                             const struct departure *departure)
{
    if (!departure->registers.known)
        return NULL;
    return finish(looker, tid, departure, (struct wait){.kind = WAIT_PREEMPTED});
}

struct event_stack thread_look_stack(struct thread_look *look)
{
    struct event_stack stack = {.kernel_frames = look->departure.kernel_frames,
                                .kernel_frame_count = look->departure.kernel_frame_count};
    if (look->segment.size) {
        stack.registers = &look->departure.registers;
        stack.copy = &look->stack;
    } else {
        stack.cut = STACK_CUT_NO_STACK;
    }
    return stack;
}
