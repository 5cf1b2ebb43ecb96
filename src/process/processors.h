/* The machine's CPUs: how long each has been idle, and which of them a thread runs on. Each OS
 * implements it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

enum {
    MAX_PROCESSORS = 1024,
    PROCESSORS_PER_WORD = 64,
};

/* Bit n stands for CPU n. */
struct processor_set {
    uint64_t words[MAX_PROCESSORS / PROCESSORS_PER_WORD];
};

static inline bool processor_set_has(const struct processor_set *set, uint32_t number)
{
    return number < MAX_PROCESSORS &&
           (set->words[number / PROCESSORS_PER_WORD] >> number % PROCESSORS_PER_WORD & 1);
}

struct processor_times {
    uint32_t number;
    uint64_t idle; /* nanoseconds since the machine started */
};

typedef ARRAY(struct processor_times) processor_list;

/* Appends the CPUs that are online, in order. None if the system does not tell of them all. */
void processors_read(processor_list *processors);

/* The CPUs that its affinity and its cpuset or job allow. Windows gives those of its process. */
bool processors_allowed(uint32_t pid, uint32_t tid, struct processor_set *set);

/* Estimates the part of a busy process's present work that runs on these CPUs, from 0 to 1. */
double processors_share(uint32_t pid, const struct processor_set *set);
