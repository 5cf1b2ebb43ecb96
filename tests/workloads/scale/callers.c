/* Threads that spend a third of their time each in `reading`, in `writing` and in `shallow`. The
 * first two go down the same frames, at the same addresses, so only their outermost callers and
 * their leaves tell them apart.
 * Usage: callers THREADS FRAMES. A frame is 1 KB. Each thread starts on the next CPU. */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>

#include "../workload.h"

static unsigned long frames;

static inline __attribute__((always_inline)) void work(void)
{
    spin(MILLISECOND / 7);
    __builtin_ia32_pause(); /* an emulator then turns to its next CPU */
}

static FRAME void read_leaf(void)
{
    work();
}

static FRAME void write_leaf(void)
{
    work();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void descend(unsigned long left, void (*leaf)(void))
{
    char block[1024];
    ESCAPE(block);
    left > 1 ? descend(left - 1, leaf) : leaf();
}

static FRAME void reading(void)
{
    descend(frames, read_leaf);
}

static FRAME void writing(void)
{
    descend(frames, write_leaf);
}

static FRAME void shallow(void)
{
    work();
}

static FRAME void workload_visit_cpu(uintptr_t number)
{
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    number %= (uintptr_t)CPU_COUNT(&allowed);
    CPU_ZERO(&one);
    for (size_t cpu = 0; !CPU_COUNT(&one); cpu++) {
        if (CPU_ISSET(cpu, &allowed) && !number--)
            CPU_SET(cpu, &one);
    }
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(sched_setaffinity(0, sizeof allowed, &allowed) == 0);
}

/* Yielding mixes the threads' samples, as many CPUs would. */
static FRAME void *serve(void *number)
{
    workload_visit_cpu((uintptr_t)number);
    for (;; sched_yield()) {
        reading();
        writing();
        shallow();
    }
    return NULL;
}

int main(int count, char **arguments)
{
    CHECK(count == 3);
    frames = workload_number(arguments[2]);
    workload_ready();
    workload_wait();
    for (uintptr_t number = workload_number(arguments[1]); number; number--) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, serve, (void *)number) == 0);
    }
    for (;;)
        pause();
}
