#include "capture/suspend/wall_account.h"

#include "base/map.h"
#include "os/os.h"

#define COARSE_STEP (20 * MILLISECOND)
#define MAX_STRETCH (2 * SECOND)

enum {
    STRETCHES_PER_AGE = 16,
    /* A clock that shows every run needs only a few checks, for a run that hid behind our look. */
    EXACT_AGES_PER_STRETCH = 8,
    CHANCE_DEVIATIONS = 2,
};

static uint64_t excess(uint64_t amount, uint64_t over)
{
    return amount > over ? amount - over : 0;
}

void wall_account_open(struct wall_account *account, uint64_t now)
{
    *account = (struct wall_account){.opened_at = now, .settled_until = now, .changed_at = now};
}

/* An exact clock vouches for the last look until now, and a coarse one until it moved. */
void wall_account_visit(struct wall_account *account, uint64_t now, bool has_run, bool is_exact)
{
    if (account->due && has_run) {
        account->trusted_until = account->visited_at;
        account->due = account->stretch_end = 0;
    } else if (account->due && account->is_blocked && is_exact) {
        account->trusted_until = now;
    }
    account->visited_at = now;
}

/* Settles the time up to `until`, and pays no more than the thread's clock leaves room for. */
static struct wall_share settle(struct wall_account *account, uint64_t until, uint64_t used,
                                uint64_t wanted)
{
    uint64_t balance = excess(until - account->opened_at, used + account->paid);
    struct wall_share share = {account->settled_until, MIN(wanted, balance)};
    account->paid += share.weight;
    account->settled_until = until;
    return share;
}

struct wall_share wall_account_renew(struct wall_account *account, uint64_t used, uint64_t now)
{
    uint64_t until = MIN(account->trusted_until, now);
    if (!account->is_blocked || until <= account->settled_until)
        return (struct wall_share){0};
    return settle(account, until, used, until - account->settled_until);
}

/* The time for which it seemed runnable and did not run, beyond what the luck of the looks gives.
 */
static uint64_t starvation(const struct wall_account *account, const struct wall_look *look)
{
    uint64_t rarer = MIN(account->looks[0], account->looks[1]);
    uint64_t deviation = 0;
    while (deviation * deviation < rarer)
        deviation += 1 + deviation / 16;
    uint64_t chance = COARSE_STEP + CHANCE_DEVIATIONS * deviation * look->interval;
    return excess(account->runnable, look->used + account->preempted + chance);
}

static void plan(struct wall_account *account, const struct wall_look *look)
{
    if (!look->is_same) {
        account->changed_at = look->time;
        account->has_changed = wall_account_looks(account) > 1;
    }
    /* A look that was due stands for the rest of its stretch, and one out of turn ends that. */
    bool is_in_turn = look->time >= account->due && look->is_blocked && !look->is_exact;
    uint64_t start = is_in_turn ? MAX(account->stretch_end, look->time) : look->time;
    uint64_t age = look->time - account->changed_at;
    uint64_t length =
        look->is_exact ? age * EXACT_AGES_PER_STRETCH : MIN(age / STRETCHES_PER_AGE, MAX_STRETCH);
    account->trusted_until = start;
    account->stretch_end = start + length;
    account->due = start + map_mix(map_mix(look->time)) % (length + 1);
}

/* When the thread is taken to have left what the last look found. Some looks take longer than
 * others, so the time by which this one is late goes to both sides alike. */
static uint64_t time_of_change(const struct wall_account *account, const struct wall_look *look)
{
    uint64_t late = excess(look->time, MAX(account->due, account->trusted_until));
    uint64_t time = account->trusted_until + late / 2;
    /* A thread that has just woken was not kept from the CPU since the last look. */
    if (account->is_blocked && !look->is_blocked)
        time =
            MAX(time, excess(look->time, excess(look->used, account->used) + 2 * look->interval));
    return MAX(MIN(time, look->time), account->settled_until);
}

struct wall_payment wall_account_pay(struct wall_account *account, const struct wall_look *look)
{
    struct wall_payment payment = {0};
    uint64_t change = time_of_change(account, look);
    if (account->is_blocked && !look->is_same) {
        payment.earlier = settle(account, change, account->used, change - account->settled_until);
    } else if (account->looks[0] && !account->is_blocked && look->is_blocked) {
        account->runnable += change - account->settled_until;
        account->settled_until = change;
    }
    uint64_t passed = look->time - account->settled_until;
    account->looks[look->is_blocked]++;
    account->runnable += look->is_blocked ? 0 : passed;
    payment.found = settle(account, look->time, look->used,
                           look->is_blocked ? passed : MIN(passed, starvation(account, look)));
    account->preempted += look->is_blocked ? 0 : payment.found.weight;
    account->used = look->used;
    account->is_blocked = look->is_blocked;
    plan(account, look);
    return payment;
}

struct wall_payment wall_account_close(struct wall_account *account, uint64_t used, uint64_t now)
{
    now = MAX(now, account->settled_until);
    uint64_t passed = now - account->settled_until;
    struct wall_share rest = settle(account, now, used, UINT64_MAX);
    uint64_t starved = 0;
    if (account->looks[0] && (account->preempted || !account->looks[1]))
        starved =
            account->looks[1] ? excess(rest.weight, account->is_blocked ? passed : 0) : rest.weight;
    uint64_t blocked = rest.weight - starved;
    return (struct wall_payment){{now - blocked, blocked}, {now - starved, starved}};
}
