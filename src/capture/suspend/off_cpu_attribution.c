#include "capture/suspend/off_cpu_attribution.h"

#include "os/os.h"

#define COARSE_STEP (20 * MILLISECOND)
#define MAX_SLOT_LENGTH (2 * SECOND)

enum {
    SLOTS_PER_AGE = 16,
    /* A clock that shows every run needs only a few checks, for a run that our own poll's cost
     * hid. */
    EXACT_AGES_PER_SLOT = 8,
    NOISE_DEVIATIONS = 2,
};

void off_cpu_attribution_init(struct off_cpu_attribution *self, uint64_t now)
{
    *self =
        (struct off_cpu_attribution){.opened_at = now, .attributed_until = now, .changed_at = now};
}

/* The last poll is valid until now if an exact clock has not moved, and otherwise until the last
 * visit before the clock moved. */
void off_cpu_attribution_visit(struct off_cpu_attribution *self, uint64_t now, bool has_run,
                               bool is_exact)
{
    if (self->slot.due && has_run) {
        self->valid_until = self->visited_at;
        self->slot = (struct time_slot){0};
    } else if (self->slot.due && self->is_blocked && is_exact) {
        self->valid_until = now;
    }
    self->visited_at = now;
}

/* Attributes the time up to `until`. The weight is at most the elapsed time that is neither CPU
 * time nor attributed already. */
static struct time_span attribute_until(struct off_cpu_attribution *self, uint64_t until,
                                        uint64_t used, uint64_t wanted)
{
    uint64_t room = time_excess(until - self->opened_at, used + self->attributed);
    struct time_span share = {self->attributed_until, MIN(wanted, room)};
    self->attributed += share.weight;
    self->attributed_until = until;
    return share;
}

struct time_span off_cpu_attribution_extend(struct off_cpu_attribution *self, uint64_t used,
                                            uint64_t now)
{
    uint64_t until = MIN(self->valid_until, now);
    if (!self->is_blocked || until <= self->attributed_until)
        return (struct time_span){0};
    return attribute_until(self, until, used, until - self->attributed_until);
}

/* The time for which it seemed runnable and did not run, beyond sampling noise. */
static uint64_t starved_time(const struct off_cpu_attribution *self,
                             const struct off_cpu_poll *poll)
{
    uint64_t rarer = MIN(self->polls[0], self->polls[1]);
    uint64_t deviation = 0;
    while (deviation * deviation < rarer)
        deviation += 1 + deviation / 16;
    uint64_t noise = COARSE_STEP + NOISE_DEVIATIONS * deviation * poll->interval;
    return time_excess(self->runnable, poll->used + self->preempted + noise);
}

static void schedule_poll(struct off_cpu_attribution *self, const struct off_cpu_poll *poll)
{
    if (!poll->is_same) {
        self->changed_at = poll->time;
        self->has_changed = off_cpu_attribution_poll_count(self) > 1;
    }
    /* A poll that was due stands for the rest of its slot. An early one ends the slot. */
    bool was_due = poll->time >= self->slot.due && poll->is_blocked && !poll->is_exact;
    uint64_t start = was_due ? MAX(self->slot.end, poll->time) : poll->time;
    uint64_t age = poll->time - self->changed_at;
    uint64_t length =
        poll->is_exact ? age * EXACT_AGES_PER_SLOT : MIN(age / SLOTS_PER_AGE, MAX_SLOT_LENGTH);
    self->valid_until = start;
    self->slot = time_slot_draw(start, length, poll->time);
}

/* Estimates when the thread left the state that the last poll found. Polls vary in duration, so
 * this one's lateness is split evenly between the two states. */
static uint64_t time_of_change(const struct off_cpu_attribution *self,
                               const struct off_cpu_poll *poll)
{
    uint64_t late = time_excess(poll->time, MAX(self->slot.due, self->valid_until));
    uint64_t time = self->valid_until + late / 2;
    /* A thread that has just woken was not kept from the CPU since the last poll. */
    if (self->is_blocked && !poll->is_blocked)
        time = MAX(time, time_excess(poll->time,
                                     time_excess(poll->used, self->used) + 2 * poll->interval));
    return MAX(MIN(time, poll->time), self->attributed_until);
}

struct off_cpu_spans off_cpu_attribution_add_poll(struct off_cpu_attribution *self,
                                                  const struct off_cpu_poll *poll)
{
    struct off_cpu_spans result = {0};
    uint64_t change = time_of_change(self, poll);
    if (self->is_blocked && !poll->is_same) {
        result.earlier = attribute_until(self, change, self->used, change - self->attributed_until);
    } else if (self->polls[0] && !self->is_blocked && poll->is_blocked) {
        self->runnable += change - self->attributed_until;
        self->attributed_until = change;
    }
    uint64_t passed = poll->time - self->attributed_until;
    self->polls[poll->is_blocked]++;
    self->runnable += poll->is_blocked ? 0 : passed;
    result.found =
        attribute_until(self, poll->time, poll->used,
                        poll->is_blocked ? passed : MIN(passed, starved_time(self, poll)));
    self->preempted += poll->is_blocked ? 0 : result.found.weight;
    self->used = poll->used;
    self->is_blocked = poll->is_blocked;
    schedule_poll(self, poll);
    return result;
}

struct off_cpu_spans off_cpu_attribution_finish(struct off_cpu_attribution *self, uint64_t used,
                                                uint64_t now)
{
    now = MAX(now, self->attributed_until);
    uint64_t passed = now - self->attributed_until;
    struct time_span rest = attribute_until(self, now, used, UINT64_MAX);
    uint64_t starved = 0;
    if (self->polls[0] && (self->preempted || !self->polls[1]))
        starved =
            self->polls[1] ? time_excess(rest.weight, self->is_blocked ? passed : 0) : rest.weight;
    uint64_t blocked = rest.weight - starved;
    return (struct off_cpu_spans){{now - blocked, blocked}, {now - starved, starved}};
}
