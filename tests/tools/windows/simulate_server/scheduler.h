/* A model of Windows' scheduler, on a clock of its own. Our threads are fibers that run real code,
 * and those of the target and of other programs only use up time.
 *
 * The rules are those of ReactOS's ntoskrnl (ke/thrdschd.c, ke/apc.c and ps/debug.c):
 * - The highest priority runs, and equals take turns of one time slice.
 * - A thread that is preempted goes to the front of the ready queue, and one that has waited goes
 *   to the back.
 * - A suspension and a request for registers are APCs, which the thread itself runs, the request
 *   first. One that is ready runs them when it gets a CPU, and one that is stuck never does. */
#pragma once

#include "base/array.h"
#include "os/os.h"
#include "os/windows/api.h"

#define NEVER UINT64_MAX

enum {
    MAX_CPUS = 64,
    NORMAL_PRIORITY = 8,
};

enum owner {
    OWNER_SAMPLER,
    OWNER_WATCHDOG,
    OWNER_TARGET,
    OWNER_OTHERS,
    OWNER_COUNT,
};

/* KTHREAD_STATE */
enum state {
    STATE_READY = 1,
    STATE_RUNNING = 2,
    STATE_ENDED = 4,
    STATE_WAITING = 5,
};

enum behaviour {
    BEHAVIOUR_BUSY,
    BEHAVIOUR_IDLE,
    BEHAVIOUR_BURSTS, /* works for a millisecond or two, and sleeps */
    BEHAVIOUR_STUCK,  /* is busy, then works in a driver with APCs disabled, then blocks there */
};

enum place {
    PLACE_PARSE,
    PLACE_QUERY,
    PLACE_RENDER,
    PLACE_BURST_START,
    PLACE_BURST_END,
    PLACE_DRIVER,
    PLACE_SLEEP,
    PLACE_COUNT,
};

struct sim_thread {
    uint32_t tid;
    enum owner owner;
    enum state state;
    int base_priority;
    int priority;
    uint64_t affinity;
    unsigned cpu; /* the last that it had */
    uint64_t slice_left;
    uint64_t work_left; /* until its next step */
    uint64_t wake_at;
    uint64_t state_since;
    uint64_t used;
    uint64_t kernel_used;

    /* One of ours: */
    void *fiber;
    HANDLE requested;    /* it is inside GetThreadContext with this handle */
    bool is_terminating; /* its process was ended meanwhile */

    /* One of a workload: */
    enum behaviour behaviour;
    enum place place;
    uint64_t progress; /* the time that it has run user code, which its stack shows */
    bool is_asleep;
    int suspensions;
    uint64_t suspended_at;
    bool has_suspend_apc;
    bool is_parked; /* inside that APC */
    uint64_t apc_left;
    struct sim_thread *requester;
    CONTEXT *context;
};

struct scheduler {
    uint64_t now;
    uint64_t seed;
    unsigned cpu_count;
    uint64_t target_cpus; /* its affinity */
    bool boosts;          /* a thread that wakes gets a higher priority for a while */
    struct sim_thread *running[MAX_CPUS];
    ARRAY(struct sim_thread *) threads; /* by tid / 4 - 1 */
    ARRAY(struct sim_thread *) ready;
    struct sim_thread *current;
    void *fiber;
    uint64_t next_wake;
    uint64_t idle[MAX_CPUS];
    /* The truth, up to `counts_until`: */
    uint64_t counts_until;
    uint64_t time_in[PLACE_COUNT];
    uint64_t longest_ready;
};

/* The faked calls have no argument that could lead to it. */
extern struct scheduler scheduler;

uint64_t scheduler_draw(uint64_t below);

/* It waits until it is woken. */
struct sim_thread *scheduler_add(enum owner owner, int priority);
void scheduler_wake(struct sim_thread *thread, int boost);
void scheduler_stop(struct sim_thread *thread, enum state state);

/* Moves it, if it is on a CPU that it may no longer use. */
void scheduler_set_affinity(struct sim_thread *thread, uint64_t affinity);

/* For the current fiber. */
void scheduler_spend(uint64_t time);
void scheduler_block(uint64_t until);

/* Each gives the count before. */
int scheduler_suspend(struct sim_thread *thread);
int scheduler_resume(struct sim_thread *thread);

/* Blocks the current fiber until the thread has answered. */
void scheduler_request(struct sim_thread *thread, CONTEXT *context);

/* Goes on to the next event. */
void scheduler_step(void);

static inline uint64_t stack_base_of(const struct sim_thread *thread)
{
    return ((uint64_t)thread->tid << 24) + (1 << 20);
}

static inline uint64_t address_of(enum place place)
{
    return (place + 1ULL) << 12;
}
