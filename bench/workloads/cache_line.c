/* Prints the nanoseconds that a cache line takes to pass between two CPUs. Give it exactly two.
 * A host may move virtual CPUs between dies, which changes this several times over. */
#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "../../tests/workloads/workload.h"

enum {
    PASSES = 200000,
};

static _Atomic long turn;

static void *take_turns(void *parity)
{
    cpu_set_t allowed, own;
    CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0 && CPU_COUNT(&allowed) == 2);
    CPU_ZERO(&own);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && seen++ == (long)parity)
            CPU_SET(cpu, &own);
    }
    CHECK(sched_setaffinity(0, sizeof(own), &own) == 0);
    for (long pass = (long)parity; pass < PASSES; pass += 2) {
        while (turn != pass)
            continue;
        turn = pass + 1;
    }
    return NULL;
}

int main(void)
{
    struct timespec start, end;
    pthread_t other;
    clock_gettime(CLOCK_MONOTONIC, &start);
    CHECK(pthread_create(&other, NULL, take_turns, (void *)1) == 0);
    take_turns(NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.0f\n",
           ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
               PASSES);
}
