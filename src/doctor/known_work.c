#include "doctor/known_work.h"

#define FRAME __attribute__((noinline))
/* Storing it after a call also keeps that call from becoming a jump. */
#define RETURN_ADDRESS ((uintptr_t)__builtin_return_address(0))

enum {
    MIN_ITERATIONS =
        1 << 21, /* between reads of the clock, which must be a small part of the work */
};

/* Going by the CPU's clock keeps the shares true on a busy or throttled machine. */
static FRAME void known_spin(uint64_t cpu_time, struct known_branch *branch)
{
    uint64_t start = os_thread_cpu_time();
    uint64_t goal = cpu_time * branch->percent / 100;
    for (uint64_t used = 0, done = 0; used < goal; used = os_thread_cpu_time() - start) {
        /* Each batch is at most as long as all before it, and half of what seems to be left. */
        uint64_t iterations = MIN_ITERATIONS + MIN(done, done * (goal - used) / (used + 1) / 2);
        for (volatile uint64_t iteration = 0; iteration < iterations; iteration++)
            continue;
        done += iterations;
    }
    branch->returns[0] = RETURN_ADDRESS;
}

static FRAME void known_half(uint64_t cpu_time, struct known_branch *branch)
{
    *branch = (struct known_branch){.function = __func__, .percent = 50};
    known_spin(cpu_time, branch);
    branch->returns[1] = RETURN_ADDRESS;
}

static FRAME void known_three_tenths(uint64_t cpu_time, struct known_branch *branch)
{
    *branch = (struct known_branch){.function = __func__, .percent = 30};
    known_spin(cpu_time, branch);
    branch->returns[1] = RETURN_ADDRESS;
}

static FRAME void known_fifth(uint64_t cpu_time, struct known_branch *branch)
{
    *branch = (struct known_branch){.function = __func__, .percent = 20};
    known_spin(cpu_time, branch);
    branch->returns[1] = RETURN_ADDRESS;
}

static FRAME void known_fork(uint64_t cpu_time, struct known_branch *branches)
{
    known_half(cpu_time, &branches[0]);
    known_three_tenths(cpu_time, &branches[1]);
    known_fifth(cpu_time, &branches[2]);
    for (size_t index = 0; index < KNOWN_BRANCHES; index++)
        branches[index].returns[2] = RETURN_ADDRESS;
}

static FRAME void known_trunk(uint64_t cpu_time, struct known_branch *branches)
{
    known_fork(cpu_time, branches);
    for (size_t index = 0; index < KNOWN_BRANCHES; index++)
        branches[index].returns[3] = RETURN_ADDRESS;
}

FRAME void known_work_run(uint64_t cpu_time, struct known_branch branches[KNOWN_BRANCHES])
{
    known_trunk(cpu_time, branches);
    __asm__ volatile(""); /* or the call would become a jump */
}
