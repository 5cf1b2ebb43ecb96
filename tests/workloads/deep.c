/* Spins at the bottom of a recursion. Usage: deep FRAMES KIND [thread].
 * A filled frame is 1 KB. A hollow one is 40 KB, of which the kernel has mapped only the ends.
 * A vast one is hollow and 1 MB, as at the start of each thread of Ruby 3.1. `changing` spins below
 * one vast frame, and then below hollow ones, whose return addresses lie in what was untouched.
 * `alternate` has two vast frames in a signal handler, on an alternate stack. */
#include <pthread.h>
#include <sys/prctl.h>

#include "workload.h"

static FRAME void bottom(void)
{
    workload_ready();
    for (;;)
        spin(MILLISECOND);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void small(unsigned long frames)
{
    frames > 1 ? small(frames - 1) : bottom();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void filled(unsigned long frames)
{
    char block[1024];
    memset(block, 1, sizeof block);
    ESCAPE(block);
    frames > 1 ? filled(frames - 1) : bottom();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void hollow(unsigned long frames)
{
    char block[40 * 1024];
    ESCAPE(block);
    frames > 1 ? hollow(frames - 1) : bottom();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void vast(unsigned long frames)
{
    char block[1024 * 1024];
    ESCAPE(block);
    frames > 1 ? vast(frames - 1) : bottom();
}

static FRAME void vast_for_a_while(void)
{
    char block[1024 * 1024];
    ESCAPE(block);
    workload_ready();
    spin(300 * MILLISECOND);
}

static FRAME void vast_handler(int number)
{
    (void)number;
    vast(2);
}

static FRAME void on_alternate_stack(void)
{
    stack_t stack = {.ss_sp = malloc(4 << 20), .ss_size = 4 << 20};
    struct sigaction action = {.sa_handler = vast_handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
}

static FRAME void *descend(void *argument)
{
    char **arguments = argument;
    unsigned long frames = workload_number(arguments[1]);
    if (strcmp(arguments[2], "filled") == 0)
        filled(frames);
    else if (strcmp(arguments[2], "hollow") == 0)
        hollow(frames);
    else if (strcmp(arguments[2], "vast") == 0)
        vast(frames);
    else if (strcmp(arguments[2], "changing") == 0)
        vast_for_a_while(), hollow(frames);
    else if (strcmp(arguments[2], "alternate") == 0)
        on_alternate_stack();
    else
        small(frames);
    return NULL;
}

int main(int count, char **arguments)
{
    CHECK(count > 2);
    /* A huge page would fill the holes. */
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    if (count == 3)
        descend(arguments);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, descend, arguments) == 0);
    return pthread_join(thread, NULL);
}
