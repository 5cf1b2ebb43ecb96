#include "capture/linux/thread_poll.h"

#include <elf.h>
#include <string.h>

#include "capture/linux/blocked_call.h"
#include "capture/linux/thread_plan.h"
#include "os/os.h"
#include "process/linux/proc.h"

void thread_poller_deinit(struct thread_poller *poller)
{
    plan_runner_deinit(&poller->runner);
    open_files_deinit(&poller->files);
    blocked_stack_deinit(&poller->stack);
}

static uint8_t word_size_of(uint32_t tid, const struct registers *registers)
{
    if ((registers->values[REGISTER_SP] | registers->values[REGISTER_IP]) > UINT32_MAX)
        return 8;
    char identity[EI_NIDENT] = {0};
    bool is_read = proc_read_start(tid, "exe", identity, sizeof(identity));
    return is_read && identity[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static const char *keep_text(char **room, const char *text)
{
    if (!text)
        return NULL;
    char *kept = *room;
    *room = stpcpy(kept, text) + 1;
    return kept;
}

/* A thread's control block lies just above its stack. It may also lie above a coroutine's, so the
 * copy is not taken to be whole, and is never the shorter for it. */
static size_t copy_size(const struct thread_poller *poller, uint64_t pointer, uint64_t top)
{
    bool is_near = top > pointer && top - pointer < poller->max_stack;
    return MAX(poller->stack_size, is_near ? top - pointer : 0);
}

/* Copies the stack, and keeps it with the wait's strings in one block. */
static struct thread_observation *finish(struct thread_poller *poller, uint32_t tid,
                                         const struct switch_out *switch_out, struct wait wait)
{
    uint64_t pointer = switch_out->registers.values[REGISTER_SP];
    uint64_t thread_pointer = switch_out->thread_pointer
                                  ?: poller->max_stack ? thread_plan_find_pointer(tid)
                                                       : 0;
    bool has_stack = switch_out->registers.values[REGISTER_IP] &&
                     blocked_stack_read(&poller->stack, tid, pointer,
                                        copy_size(poller, pointer, thread_pointer), false);
    struct cursor items =
        thread_plan_run(&poller->runner, has_stack ? poller->plan : NULL, tid,
                        &switch_out->registers, thread_pointer, 0, poller->stack_size);
    uint64_t time = os_monotonic_time();
    struct stack_segment segment = has_stack ? poller->stack.segment : (struct stack_segment){0};
    size_t text_size = strlen(wait.object ?: "") + strlen(wait.device ?: "") + 2;
    struct thread_observation *observation =
        heap_allocate(1, sizeof(*observation) + segment.size + items.left + text_size);
    *observation = (struct thread_observation){
        .time = time, .wait = wait, .switch_out = *switch_out, .segment = segment};
    if (has_stack) {
        observation->segment.bytes = memcpy(observation->storage, segment.bytes, segment.size);
        observation->stack = stack_copy_over(&observation->segment, 1, poller->stack.copy.cut_at);
    }
    char *room = observation->storage + segment.size;
    if (items.left)
        observation->copied = cursor_over(memcpy(room, items.next, items.left), items.left);
    room += items.left;
    observation->wait.object = keep_text(&room, wait.object);
    observation->wait.device = keep_text(&room, wait.device);
    return observation;
}

struct thread_observation *thread_poll_blocked(struct thread_poller *poller, uint32_t tid,
                                               const struct switch_out *switch_out)
{
    struct wait_call call = {0};
    struct switch_out from_proc = {0};
    if (!blocked_call_read(tid, &call, &from_proc.registers))
        return NULL;
    if (!from_proc.registers.known) {
        struct thread_observation *observation = heap_allocate(1, sizeof(*observation));
        observation->was_runnable = true;
        return observation;
    }
    const uint64_t *sampled = switch_out->registers.values;
    if (!switch_out->registers.known ||
        sampled[REGISTER_SP] != from_proc.registers.values[REGISTER_SP] ||
        sampled[REGISTER_IP] != from_proc.registers.values[REGISTER_IP]) {
        from_proc.registers.word_size = word_size_of(tid, &from_proc.registers);
        switch_out = &from_proc;
    }
    call.word_size = switch_out->registers.word_size;
    return finish(poller, tid, switch_out, blocked_call_classify(&poller->files, tid, &call));
}

struct thread_observation *thread_poll_preempted(struct thread_poller *poller, uint32_t tid,
                                                 const struct switch_out *switch_out)
{
    if (!switch_out->registers.known)
        return NULL;
    return finish(poller, tid, switch_out, (struct wait){.kind = WAIT_PREEMPTED});
}

struct event_stack thread_observation_stack(struct thread_observation *observation)
{
    struct event_stack stack = {.kernel_frames = observation->switch_out.kernel_frames,
                                .kernel_frame_count = observation->switch_out.kernel_frame_count};
    if (observation->segment.size) {
        stack.registers = &observation->switch_out.registers;
        stack.copy = &observation->stack;
        stack.copied = observation->copied;
    } else {
        stack.cut = STACK_CUT_NO_STACK;
    }
    return stack;
}
