/* How reports recognise a runtime's collector in stacks. Each member has patterns, separated by
 * spaces, or is NULL. Those for functions are tried only on system code. */
#pragma once

struct gc_code {
    const char *threads; /* that serve only the collector */
    const char *workers; /* the functions in which such threads or goroutines collect */
    const char *assists; /* in which a thread of the program does the collector's work */
    const char
        *allocators;    /* the slow path of an allocation, and calls that ask for a collection */
    const char *stalls; /* a wait in these is for a collection */
    const char *safepoints; /* a wait in these is for any stop of the world */
};
