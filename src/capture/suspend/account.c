#include "capture/suspend/account.h"

#include "capture/suspend/native.h"
#include "os/os.h"

#define COARSE_STEP (16 * MILLISECOND)
/* A coarse clock stands still for long while a thread works in short bursts. */
#define COARSE_PATIENCE (250 * MILLISECOND)
/* A suspension wakes a waiting thread inside the kernel, which must not earn it the next one. */
#define COST_OF_A_LOOK (50 * MICROSECOND)
/* Most short-lived threads are never seen, so one that is seen stands for a whole tick even if it
 * has used less. If it lives on, it repays that. */
#define YOUTH (30 * MILLISECOND)

enum {
    CALIBRATIONS = 5,
    INSTALMENTS = 4,
    MAX_LEAD = 2 * INSTALMENTS, /* what was used before so many samples has been paid */
};

/* Cycles pass at the fixed rate of the time-stamp counter. A preemption only makes them seem
 * longer, so the shortest of a few measurements is the true one. */
struct account_clock account_clock_find(void)
{
    struct account_clock clock = {0};
    for (int round = 0; round < CALIBRATIONS; round++) {
        ULONG64 first;
        ULONG64 last;
        uint64_t began = os_monotonic_time();
        if (!QueryThreadCycleTime(GetCurrentThread(), &first))
            break;
        while (os_monotonic_time() - began < MILLISECOND)
            YieldProcessor();
        if (!QueryThreadCycleTime(GetCurrentThread(), &last) || last <= first)
            continue;
        double cycle = (double)(os_monotonic_time() - began) / (double)(last - first);
        clock.cycle = clock.cycle ? MIN(clock.cycle, cycle) : cycle;
    }
    return clock;
}

/* Returns the total, or 0 once the thread has gone. */
static uint64_t read_times(struct account *account, HANDLE thread)
{
    FILETIME unused;
    FILETIME kernel;
    FILETIME user;
    if (!GetThreadTimes(thread, &unused, &unused, &kernel, &user))
        return 0;
    account->kernel_used = MAX(account->kernel_used, native_time(kernel));
    return native_time(kernel) + native_time(user);
}

static uint64_t read_clock(struct account *account, const struct account_clock *clock,
                           HANDLE thread)
{
    return clock->cycle ? (uint64_t)((double)native_thread_cycles(thread) * clock->cycle)
                        : read_times(account, thread);
}

void account_open(struct account *account, const struct account_clock *clock, HANDLE thread,
                  bool is_newborn, uint64_t now)
{
    if (is_newborn) {
        *account = (struct account){.moved_at = now, .young_until = now + YOUTH};
        return;
    }
    *account = (struct account){0};
    account->used = read_clock(account, clock, thread);
    account->paid = account->looked_at = account->inherited = account->resting = account->used;
    if (clock->cycle)
        read_times(account, thread);
    account->kernel_paid = account->kernel_used;
}

static uint64_t excess(uint64_t amount, uint64_t over)
{
    return amount > over ? amount - over : 0;
}

bool account_update(struct account *account, const struct account_clock *clock, HANDLE thread,
                    uint64_t now)
{
    uint64_t used = read_clock(account, clock, thread);
    if (used > account->used) {
        account->used = used;
        account->moved_at = now;
    }
    bool is_owed = account->used > account->paid || now < account->young_until;
    if (!clock->cycle)
        return is_owed && now - account->moved_at < COARSE_PATIENCE;
    if (used <= account->looked_at)
        return false;
    account->looked_at = used;
    return is_owed;
}

bool account_has_run(struct account *account)
{
    bool has_run = account->used > account->resting + (account->is_settling ? COST_OF_A_LOOK : 0);
    account->resting = account->used;
    account->is_settling = false;
    return has_run;
}

uint64_t account_total(const struct account *account)
{
    return excess(account->used, account->inherited + account->forgiven);
}

void account_note_wait(struct account *account)
{
    account->is_settling = true;
    account->looked_at = account->used + COST_OF_A_LOOK;
}

void account_forgive(struct account *account, uint64_t limit)
{
    uint64_t amount = MIN(excess(account->used, account->paid), excess(limit, account->forgiven));
    account->forgiven += amount;
    account->paid += amount;
    account->kernel_paid = MIN(account->kernel_paid + amount, account->kernel_used);
}

static uint64_t instalment(uint64_t balance, uint64_t interval)
{
    return MIN(balance, interval + excess(balance, interval + COARSE_STEP) / INSTALMENTS);
}

uint64_t account_pay(struct account *account, uint64_t interval, uint64_t now)
{
    uint64_t weight = now < account->young_until
                          ? interval
                          : instalment(excess(account->used, account->paid), interval);
    account->paid += weight;
    return weight;
}

uint64_t account_pay_kernel(struct account *account, HANDLE thread, uint64_t interval)
{
    read_times(account, thread);
    uint64_t balance = excess(account->used, account->paid);
    uint64_t weight =
        instalment(MIN(balance, excess(account->kernel_used, account->kernel_paid)), interval);
    account->paid += weight;
    account->kernel_paid += weight;
    return weight;
}

void account_note_silence(struct account *account, HANDLE thread)
{
    read_times(account, thread);
    account->kernel_asked = account->kernel_used;
}

uint64_t account_pay_silence(struct account *account, HANDLE thread)
{
    read_times(account, thread);
    uint64_t weight = account->kernel_used - account->kernel_asked;
    /* One step of the clock may have come after the answer. */
    if (weight <= COARSE_STEP)
        return 0;
    account->paid += weight;
    account->kernel_paid += weight;
    return weight;
}

bool account_vote(struct account *account, bool is_usual)
{
    if (account->usual_lead && !is_usual) {
        account->usual_lead--;
        return false;
    }
    account->usual_lead = MIN(account->usual_lead + 1, (unsigned)MAX_LEAD);
    return true;
}

uint64_t account_close(struct account *account, bool has_samples, uint64_t interval, uint64_t now)
{
    uint64_t balance = excess(account->used, account->paid);
    bool is_chance =
        now < account->young_until || (!has_samples && balance <= MAX(interval, COARSE_STEP));
    return is_chance ? 0 : balance;
}
