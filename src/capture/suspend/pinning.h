/* Moves the sampler from one CPU to another, and tells when CPUs are so busy that it must. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "os/windows/api.h"

enum {
    CPUS_IN_GROUP = 64,
};

struct idle_times {
    uint64_t of_cpu[CPUS_IN_GROUP];
};

struct pinning {
    LONG(WINAPI *query)(int kind, void *into, ULONG size, ULONG *written);
    HANDLE sampler;
    HANDLE stop_event;
    pthread_t watchdog; /* unpins the sampler if its CPU does not run it */
    DWORD_PTR allowed;
    DWORD_PTR affinity; /* of the sampler, or 0 while it may run anywhere */
    DWORD_PTR avoided;  /* the CPUs that a thread of a higher priority has lately kept from it */
    uint64_t avoided_until;
    _Atomic uint64_t pinned_at;
    struct idle_times idle; /* in all, as of `read_at` */
    uint64_t read_at;
    struct idle_times lately_idle; /* in the `span` before that */
    uint64_t span;
};

/* The sampler calls both. A zeroed one never finds CPUs saturated. */
void pinning_init(struct pinning *pinning);
void pinning_deinit(struct pinning *pinning);

/* Call it at each tick. */
void pinning_update(struct pinning *pinning, uint64_t now);

/* These two take the CPUs that a thread may use, since idle ones that it may not are no help.
 * Those of another processor group cannot be seen, and count as saturated. */

/* Whether less than half a CPU has lately been idle. */
bool pinning_is_saturated(const struct pinning *pinning, DWORD_PTR cpus);

/* Whether any has been idle in the last tenth of a second or so. */
bool pinning_sees_idle_cpu(const struct pinning *pinning, DWORD_PTR cpus);

/* The CPU that the calling thread is on, as a mask. */
DWORD_PTR pinning_current_cpu(void);

/* Runs the calling thread on that CPU alone. False if that did not work at once. */
bool pinning_move(struct pinning *pinning, DWORD_PTR cpu);
void pinning_release(struct pinning *pinning);
