/* What the Windows workloads share. */
#pragma once

#include <stdio.h>
#include <windows.h>

/* A function that stays a frame of its own. */
#define FRAME __attribute__((noinline))

/* Tells the test our pid. */
static inline void workload_ready(void)
{
    printf("ready %lu\n", GetCurrentProcessId());
    fflush(stdout);
}

/* Uses CPU time in proportion to `rounds`. As a macro, it leaves not even an inlined frame. */
#define workload_spin(rounds) \
    do { \
        for (unsigned left_ = (rounds), value_ = 1; left_; left_--) { \
            value_ = value_ * value_ + 1; \
            __asm__ volatile("" : "+r"(value_)); \
        } \
    } while (0)
