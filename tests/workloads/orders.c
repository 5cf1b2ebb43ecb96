/* A service with a known mix of work, in which a regression can be planted.
 * Usage: orders MODE ORDERS EXTRA, where EXTRA is the percentage added to `price`, and MODE is:
 *   flat    handles that many orders as fast as it can
 *   paced   handles one every two milliseconds
 *   staged  takes them all through one stage before the next, as a batch job does */
#include <stdint.h>
#include <time.h>

#include "workload.h"

#define STAGE(name) \
    static FRAME void name(unsigned long rounds) \
    { \
        BURN(rounds); \
    }

STAGE(parse)
STAGE(check)
STAGE(look_up)
STAGE(price)
STAGE(render)
STAGE(audit)

/* Orders differ in size from run to run, as a real service's do. */
static unsigned long about(unsigned long percent, unsigned long orders)
{
    unsigned long size = 0;
    while (orders--)
        size += (unsigned long)(2000 + random() % 4000);
    return percent * size;
}

static FRAME void handle(unsigned long orders, unsigned long extra)
{
    parse(about(20, orders));
    check(about(10, orders));
    look_up(about(15, orders));
    price(about(30, orders) * (100 + extra) / 100);
    render(about(20, orders));
    audit(about(5, orders));
}

int main(int count, char **arguments)
{
    CHECK(count == 4);
    workload_bound();
    srandom((unsigned)getpid());
    struct timespec next;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &next) == 0);
    unsigned long orders = workload_number(arguments[2]);
    unsigned long at_once = workload_mode(arguments, "staged") ? orders : 1;
    for (unsigned long left = orders; left; left -= at_once) {
        handle(at_once, workload_number(arguments[3]));
        next.tv_nsec += 1000000 + random() % 2000000;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        if (workload_mode(arguments, "paced"))
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    return 0;
}
