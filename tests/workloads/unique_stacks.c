/* Is in a new stack at nearly every sample, so that its recording grows fast. */
#include "workload.h"

static FRAME void left(unsigned long turns);

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void right(unsigned long turns)
{
    if (turns < 2)
        spin(MILLISECOND / 100);
    else if (turns % 2)
        right(turns / 2);
    else
        left(turns / 2);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void left(unsigned long turns)
{
    right(turns);
}

int main(void)
{
    for (workload_ready();;)
        left((unsigned long)random() << 31 | (unsigned long)random());
}
