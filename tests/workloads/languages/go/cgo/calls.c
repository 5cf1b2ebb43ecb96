#include "calls.h"

#include <alloca.h>
#include <pthread.h>

void goInner(void);
void goOuter(void);

static volatile unsigned total;

__attribute__((noinline)) void c_leaf(void)
{
    for (int round = 0; round < 100; round++)
        total = total * 31 + 1;
}

__attribute__((noinline)) void c_inner(void)
{
    goInner();
}

/* Its caller can be found only with the frame pointer that it had before it called Go. The frame is
 * also larger than Go's guess of a C thread's stack. */
__attribute__((noinline)) void c_outer(void)
{
    volatile char *room = alloca(3000 + total % 2);
    *room = 0;
    goOuter();
}

static void *c_thread(void *argument)
{
    while (!argument)
        c_outer();
    return NULL;
}

void c_start_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, c_thread, NULL);
    pthread_join(thread, NULL);
}
