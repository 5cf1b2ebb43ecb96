/* Runs the off-CPU attribution of a made-up thread, whose clock may be exact, as none is under
 * Wine.
 *
 * Usage: simulate_waits exact|coarse SECONDS STATE:MICROSECONDS...
 * The thread goes through the states again and again. State 0 runs, 1 is ready to, and the others
 * are waits. It prints the number of polls, and then the seconds attributed to each state. */
#include <stdio.h>
#include <string.h>

#include "base/heap.h"
#include "base/map.h"
#include "capture/suspend/off_cpu_attribution.h"
#include "os/os.h"

#define INTERVAL (5 * MILLISECOND)
#define COARSE_STEP (10 * MILLISECOND)

enum {
    RUNNING,
    READY,
    MAX_STATES = 8,
};

struct script {
    char **steps;
    int count;
    int next;
    uint64_t time;
    uint64_t step_end;
    uint64_t used;
    unsigned state;
};

static void advance(struct script *script, uint64_t time)
{
    while (script->time < time) {
        if (script->time == script->step_end) {
            char *rest = script->steps[script->next++ % script->count];
            script->state = strtoul(rest, &rest, 10) % MAX_STATES;
            script->step_end += MAX(strtoul(rest + !!*rest, NULL, 10), 1) * MICROSECOND;
        }
        uint64_t passed = MIN(time, script->step_end) - script->time;
        script->used += script->state == RUNNING ? passed : 0;
        script->time += passed;
    }
}

int main(int count, char **arguments)
{
    if (count < 4)
        return 2;
    bool is_exact = strcmp(arguments[1], "exact") == 0;
    uint64_t end = strtoul(arguments[2], NULL, 10) * SECOND;
    struct script script = {arguments + 3, .count = count - 3};
    struct off_cpu_attribution attribution;
    off_cpu_attribution_init(&attribution, 0);
    uint64_t attributed[MAX_STATES] = {0};
    uint64_t seen = 0;
    unsigned wait = READY;
    while (script.time < end) {
        uint64_t before = script.time;
        advance(&script, before + INTERVAL / 2 + map_mix(map_mix(before)) % INTERVAL);
        struct off_cpu_poll poll = {
            .time = script.time,
            .used = is_exact ? script.used : script.used - script.used % COARSE_STEP,
            .interval = INTERVAL,
            .is_blocked = script.state > READY,
            .is_same = attribution.is_blocked && script.state == wait,
            .is_exact = is_exact,
        };
        off_cpu_attribution_visit(&attribution, poll.time, poll.used != seen, is_exact);
        seen = poll.used;
        if (poll.time < attribution.slot.due)
            continue;
        struct off_cpu_spans spans = off_cpu_attribution_add_poll(&attribution, &poll);
        attributed[wait] += spans.earlier.weight;
        wait = poll.is_blocked ? script.state : wait;
        attributed[poll.is_blocked ? wait : READY] += spans.found.weight;
    }
    struct off_cpu_spans rest = off_cpu_attribution_finish(&attribution, script.used, script.time);
    attributed[RUNNING] = script.used;
    attributed[wait] += rest.earlier.weight;
    attributed[READY] += rest.found.weight;
    printf("%u", (unsigned)off_cpu_attribution_poll_count(&attribution));
    for (size_t state = 0; state < MAX_STATES; state++)
        printf(" %f", (double)attributed[state] / SECOND);
    return 0;
}
