/* A second unit, with a function that --gc-sections drops. */
#include "mixing.h"

#define FOUR_TIMES(code) code code code code

/* Once moved to address 0, it is long enough to cover the code that stays. */
#ifdef WITH_DROPPED
int dropped(int value)
{
    FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(value = mix_twice(value);))))
    return value;
}
#endif

int second_unit(int value)
{
    while (value % 5)
        value = mix_twice(value);
    return value;
}
