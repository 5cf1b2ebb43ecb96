#include "capture/ptrace/hold.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/linux/syscalls.h"
#include "arch/linux/thread_regs.h"

enum {
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
};

int hold_request(uint32_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, 0, (long)PTRACE_O_TRACEEXEC) != 0)
        return errno;
    /* If this fails the thread is exiting, which is reported like a stop. */
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    return 0;
}

/* The stop may have raced with a call such as epoll_wait, which gives EINTR where others restart.
 * With this code the kernel runs the call again, unless a handler runs, which would have given
 * EINTR without us too. A close has let go of its descriptor even so. */
static void undo_interruption(uint32_t tid, const struct stopped_regs *state)
{
    if (state->syscall >= 0 && state->syscall_result == -EINTR &&
        syscall_kind_of(state->syscall, state->registers.word_size) != SYSCALL_CLOSE)
        thread_regs_set_syscall_result(tid, -RESTART_UNLESS_HANDLED);
}

enum hold_news hold_next(struct hold *hold)
{
    int status;
    pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
    if (tid <= 0)
        return tid ? HOLD_NONE_AWAITED : HOLD_NONE_YET;
    *hold = (struct hold){.tid = (uint32_t)tid};
    if (!WIFSTOPPED(status))
        return HOLD_EXITED;
    int event = status >> 16;
    hold->signal = event ? 0 : WSTOPSIG(status);
    struct stopped_regs state;
    if (event != PTRACE_EVENT_EXEC && thread_regs_read_stopped(hold->tid, &state)) {
        hold->registers = state.registers;
        hold->thread_pointer = state.thread_pointer;
        undo_interruption(hold->tid, &state);
    }
    return HOLD_STOPPED;
}

void hold_release(const struct hold *hold)
{
    ptrace(PTRACE_DETACH, hold->tid, 0, (long)hold->signal);
}

int hold_try(void)
{
    int ends[2];
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0)
        return errno;
    if (child == 0) {
        close(ends[1]);
        _exit((int)read(ends[0], &(char){0}, 1));
    }
    int code = hold_request((uint32_t)child);
    kill(child, SIGKILL);
    for (int status; waitpid(child, &status, 0) > 0 && WIFSTOPPED(status);)
        continue;
    close(ends[0]);
    close(ends[1]);
    return code;
}
