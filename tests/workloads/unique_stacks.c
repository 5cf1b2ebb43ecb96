/* Is in a new stack at nearly every sample, so that its recording grows fast.
 * Usage: unique_stacks [WORDS]. Each random word of 62 bits adds about 90 frames. */
#include "workload.h"

static FRAME void left(unsigned long turns, long words);

static unsigned long random_word(void)
{
    return (unsigned long)random() << 31 | (unsigned long)random();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void right(unsigned long turns, long words)
{
    if (turns < 2 && words > 1)
        left(random_word(), words - 1);
    else if (turns < 2)
        spin(MILLISECOND / 100);
    else if (turns % 2)
        right(turns / 2, words);
    else
        left(turns / 2, words);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void left(unsigned long turns, long words)
{
    right(turns, words);
}

int main(int count, char **arguments)
{
    long words = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    for (workload_ready();;)
        left(random_word(), words);
}
