#include "capture/ptrace/thread_stop.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/linux/syscalls.h"
#include "arch/linux/thread_regs.h"

enum {
    KERNEL_ERESTARTNOHAND = 514, /* include/linux/errno.h */
};

int thread_stop_request(uint32_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, 0, (long)PTRACE_O_TRACEEXEC) != 0)
        return errno;
    /* If this fails the thread is exiting, which is reported like a stop. */
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    return 0;
}

/* The stop may have raced with a call such as epoll_wait, which gives EINTR where others restart.
 * With this code the kernel runs the call again, unless a handler runs, which would have given
 * EINTR without us too. close is not restarted, since it has released its descriptor already. */
static void undo_interruption(uint32_t tid, const struct stopped_regs *state)
{
    if (state->syscall >= 0 && state->syscall_result == -EINTR &&
        syscall_kind_of(state->syscall, state->registers.word_size) != SYSCALL_CLOSE)
        thread_regs_set_syscall_result(tid, -KERNEL_ERESTARTNOHAND);
}

enum thread_stop_status thread_stop_next(struct thread_stop *stop)
{
    int status;
    pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
    if (tid <= 0)
        return tid ? THREAD_STOP_NONE_PENDING : THREAD_STOP_NONE_YET;
    *stop = (struct thread_stop){.tid = (uint32_t)tid};
    if (!WIFSTOPPED(status))
        return THREAD_STOP_EXITED;
    int event = status >> 16;
    stop->signal = event ? 0 : WSTOPSIG(status);
    struct stopped_regs state;
    if (event != PTRACE_EVENT_EXEC && thread_regs_read_stopped(stop->tid, &state)) {
        stop->registers = state.registers;
        stop->thread_pointer = state.thread_pointer;
        undo_interruption(stop->tid, &state);
    }
    return THREAD_STOP_STOPPED;
}

void thread_stop_release(const struct thread_stop *stop)
{
    ptrace(PTRACE_DETACH, stop->tid, 0, (long)stop->signal);
}

int thread_stop_try(void)
{
    int ends[2];
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0)
        return errno;
    if (child == 0) {
        close(ends[1]);
        _exit((int)read(ends[0], &(char){0}, 1));
    }
    int code = thread_stop_request((uint32_t)child);
    kill(child, SIGKILL);
    for (int status; waitpid(child, &status, 0) > 0 && WIFSTOPPED(status);)
        continue;
    close(ends[0]);
    close(ends[1]);
    return code;
}
