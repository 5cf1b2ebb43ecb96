/* Threads that compute under 200 frames, each of which is one of eight functions. It counts its
 * units of work in a file, which the driver also maps.
 * Usage: deep COUNTER_FILE THREADS CHANGING. That many of the innermost frames differ for each
 * unit, and the others for every 10,000. Build it with -DLOCALS=N, the bytes that a frame fills. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "../../tests/workloads/workload.h"

#ifndef LOCALS
#define LOCALS 16
#endif

enum {
    FRAMES = 200,
    UNITS_PER_REQUEST = 10000,
};

static volatile uint64_t *counter;
static long changing;

typedef void level(long left, uint64_t path);
static level *const levels[8];

static uint64_t next_path(uint64_t path)
{
    return path * 6364136223846793005ULL + 1442695040888963407ULL;
}

static inline __attribute__((always_inline)) void descend(long left, uint64_t path)
{
    char locals[LOCALS];
    memset(locals, 1, sizeof locals);
    ESCAPE(locals);
    if (!left) {
        spin(MILLISECOND / 100);
        ++*counter;
        return;
    }
    for (long units = left == changing && left < FRAMES ? UNITS_PER_REQUEST : 1; units; units--) {
        path = next_path(path);
        levels[path >> 61](left - 1, path);
    }
}

#define LEVEL(name) \
    static FRAME void name(long left, uint64_t path) \
    { \
        descend(left, path); \
    }

LEVEL(parse)
LEVEL(route)
LEVEL(check)
LEVEL(plan)
LEVEL(fetch)
LEVEL(merge)
LEVEL(render)
LEVEL(encode)

static level *const levels[8] = {parse, route, check, plan, fetch, merge, render, encode};

static FRAME void *serve(void *seed)
{
    for (uint64_t request = (uintptr_t)seed << 40;; request++)
        parse(FRAMES, request * 0x9e3779b97f4a7c15ULL);
    return NULL;
}

int main(int count, char **arguments)
{
    CHECK(count == 4);
    int file = open(arguments[1], O_RDWR);
    counter = mmap(NULL, sizeof *counter, PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(counter != MAP_FAILED);
    changing = (long)workload_number(arguments[3]);
    for (uintptr_t number = workload_number(arguments[2]); number > 1; number--) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, serve, (void *)number) == 0);
    }
    workload_ready();
    serve(NULL);
}
