/* Causes known numbers of events in known functions.
 *
 *   events faults PAGES     touch_many takes 3 page faults for each that touch_few takes
 *   events family PAGES     the same in a thread, in a child, and in a child that has run exec
 *   events naps COUNT       nap sleeps that often, and the kernel's counts of switches are printed
 *   events hops COUNT       hop moves to another CPU that often
 *   events volley COUNT     two threads on one CPU pass a byte back and forth
 *   events starts COUNT     that many threads start and end, and then one runs `fault` for ever
 *   events cpu ROUNDS       three loops: add_up, guess and chase
 *
 * With a third argument it says "ready" and waits for a line first. With WARM_UP=PAGES in its
 * environment, warm_up takes that many page faults before the rest. */
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "workload.h"

enum {
    PAGE = 4096,
    BATCH = 100,
    CHAIN_LENGTH = 1 << 26,
};

static FRAME void touch_many(volatile char *pages)
{
    for (size_t page = 0; page < BATCH * 3 / 4; page++)
        pages[page * PAGE] = 1;
}

static FRAME void touch_few(volatile char *pages)
{
    for (size_t page = BATCH * 3 / 4; page < BATCH; page++)
        pages[page * PAGE] = 1;
}

static FRAME void fault(long count)
{
    size_t size = (size_t)BATCH * PAGE;
    for (long done = 0; done < count; done += BATCH) {
        char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(pages != MAP_FAILED);
        madvise(pages, size, MADV_NOHUGEPAGE);
        touch_many(pages);
        touch_few(pages);
        munmap(pages, size);
    }
}

static FRAME void warm_up(long count)
{
    static _Alignas(PAGE) volatile char page[PAGE];
    for (; count > 0; count--) {
        page[0] = 1;
        CHECK(madvise((char *)page, PAGE, MADV_DONTNEED) == 0);
    }
}

static FRAME void *in_thread(void *count)
{
    fault(*(long *)count);
    return NULL;
}

static FRAME void in_child(long count)
{
    fault(count);
    _exit(0);
}

static void family(char **argv, long count)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, in_thread, &count) == 0);
    pthread_join(thread, NULL);
    if (fork() == 0)
        in_child(count);
    wait(NULL);
    if (fork() == 0)
        CHECK(execl(argv[0], argv[0], "faults", argv[2], NULL) == 0);
    wait(NULL);
}

static FRAME void nap(long count)
{
    for (long done = 0; done < count; done++)
        usleep(2000);
}

static void count_naps(long count)
{
    struct rusage before, after;
    CHECK(getrusage(RUSAGE_SELF, &before) == 0);
    nap(count);
    CHECK(getrusage(RUSAGE_SELF, &after) == 0);
    printf("blocked %ld preempted %ld\n", after.ru_nvcsw - before.ru_nvcsw,
           after.ru_nivcsw - before.ru_nivcsw);
}

static void move_to(int cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
}

static FRAME void hop(long count)
{
    cpu_set_t allowed;
    CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
    for (int cpu = 0; count > 0; cpu = (cpu + 1) % CPU_SETSIZE) {
        if (CPU_ISSET(cpu, &allowed)) {
            move_to(cpu);
            count--;
        }
    }
}

static FRAME void *answer(void *argument)
{
    const int *pipes = argument;
    for (char byte; read(pipes[0], &byte, 1) == 1;)
        CHECK(write(pipes[3], &byte, 1) == 1);
    return NULL;
}

static FRAME void volley(long count)
{
    move_to(sched_getcpu());
    int pipes[4];
    pthread_t thread;
    CHECK(pipe(pipes) == 0 && pipe(pipes + 2) == 0);
    CHECK(pthread_create(&thread, NULL, answer, pipes) == 0);
    for (char byte = 0; count > 0; count--)
        CHECK(write(pipes[1], &byte, 1) == 1 && read(pipes[2], &byte, 1) == 1);
    close(pipes[1]);
    pthread_join(thread, NULL);
}

static FRAME void *end_at_once(void *argument)
{
    return argument;
}

static FRAME void *fault_for_ever(void *argument)
{
    fault(LONG_MAX);
    return argument;
}

static FRAME void start_threads(long count)
{
    move_to(sched_getcpu());
    pthread_t thread;
    for (; count > 0; count--)
        CHECK(pthread_create(&thread, NULL, end_at_once, NULL) == 0 &&
              pthread_join(thread, NULL) == 0);
    workload_say("started");
    CHECK(pthread_create(&thread, NULL, fault_for_ever, NULL) == 0);
    workload_wait();
}

static FRAME void add_up(void)
{
    for (long step = 0, one = 0, two = 0, three = 0; step < 30000000; step++)
        __asm__ volatile("add $1, %0; add $1, %1; add $1, %2" : "+r"(one), "+r"(two), "+r"(three));
}

static FRAME void guess(void)
{
    static uint64_t state = 1;
    for (long step = 0; step < 2000000; step++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        if (state >> 63)
            __asm__ volatile("nop");
    }
}

static FRAME uint32_t chase(const uint32_t *chain, uint32_t at)
{
    for (long step = 0; step < 150000; step++)
        at = chain[at];
    return at;
}

static void use_cpu(long rounds)
{
    uint32_t *chain = malloc(CHAIN_LENGTH * sizeof(*chain));
    CHECK(chain != NULL);
    for (uint32_t index = 0; index < CHAIN_LENGTH; index++)
        chain[index] = (index * 1664525U + 1013904223U) % CHAIN_LENGTH;
    for (uint32_t at = 0; rounds > 0; rounds--) {
        add_up();
        guess();
        at = chase(chain, at);
    }
    free(chain);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    long count = strtol(argv[2], NULL, 10);
    workload_bound();
    if (argc > 3) {
        workload_ready();
        workload_wait();
    }
    const char *pages = getenv("WARM_UP");
    warm_up(pages ? strtol(pages, NULL, 10) : 0);
    unsetenv("WARM_UP");
    if (strcmp(argv[1], "faults") == 0)
        fault(count);
    else if (strcmp(argv[1], "family") == 0)
        family(argv, count);
    else if (strcmp(argv[1], "naps") == 0)
        count_naps(count);
    else if (strcmp(argv[1], "hops") == 0)
        hop(count);
    else if (strcmp(argv[1], "volley") == 0)
        volley(count);
    else if (strcmp(argv[1], "starts") == 0)
        start_threads(count);
    else
        use_cpu(count);
    return 0;
}
