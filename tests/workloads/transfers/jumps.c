/* Leaves frames without returning from them, to be single-stepped. Usage: jumps MODE, from:
 *   plain      longjmp, which becomes __longjmp_chk with _FORTIFY_SOURCE
 *   handler    siglongjmp out of a signal's handler, on an alternate stack
 *   builtin    __builtin_longjmp, which the compiler expands in place
 * Meanwhile it handles SIGUSR1. */
#include <alloca.h>
#include <setjmp.h>
#include <sys/mman.h>

#include "../workload.h"

enum {
    STACK_SIZE = 1 << 16
};

static sigjmp_buf target;
static void *builtin_target[5];

static FRAME void on_signal(int number)
{
    (void)number;
}

static FRAME void leave_handler(int number)
{
    siglongjmp(target, number);
}

static FRAME void leave_by_builtin(void)
{
    __builtin_longjmp(builtin_target, 1);
}

static FRAME void leave_frames(char mode)
{
    if (mode == 'h')
        CHECK(raise(SIGUSR2) == 0);
    if (mode == 'b')
        leave_by_builtin();
    longjmp(target, 1);
}

/* Its caller is found through the frame pointer, which a jump restores before the stack pointer. */
static FRAME void dropped_frame(char mode)
{
    ESCAPE(alloca(mode));
    leave_frames(mode);
}

static FRAME void set_builtin_target(char mode)
{
    if (!__builtin_setjmp(builtin_target))
        dropped_frame(mode);
}

static FRAME void set_target(char mode)
{
    ESCAPE(alloca(mode));
    if (!sigsetjmp(target, mode == 'h'))
        set_builtin_target(mode);
    spin(1);
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    /* A shared mapping merges with no other, so the stack ends where the mapping does. */
    stack_t stack = {.ss_size = STACK_SIZE};
    stack.ss_sp = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_handler = leave_handler, .sa_flags = SA_ONSTACK};
    CHECK(!sigaltstack(&stack, NULL) && !sigaction(SIGUSR2, &action, NULL));
    action = (struct sigaction){.sa_handler = on_signal};
    CHECK(!sigaction(SIGUSR1, &action, NULL));
    set_target(arguments[1][0]);
    _exit(0);
}
