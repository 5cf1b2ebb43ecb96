/* Functions that are inlined into more than one unit. */
#pragma once

static volatile int sink;

__attribute__((always_inline)) static inline int mix(int value)
{
    sink = value * 31;
    return sink ^ (value >> 3);
}

__attribute__((always_inline)) static inline int mix_twice(int value)
{
    int first = mix(value);
    if (first & 1)
        sink = first;
    return mix(first + sink);
}
