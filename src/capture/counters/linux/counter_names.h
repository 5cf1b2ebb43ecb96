/* From an event's name to the numbers that the kernel takes: the generic events, and libpfm4's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Stands for the events of this CPU's top-down split. */
#define COUNTER_NAMES_TOP_DOWN "topdown"

/* As in a perf_event_attr, which libpfm4 declares in a way that clashes with the kernel's header.
 */
struct counter_code {
    const char *name; /* the one that was given, or a generic event's usual one */
    uint32_t type;
    uint64_t config;
    uint64_t config1;
    uint64_t config2;
    uint8_t precision;
    bool excludes_user;
    bool excludes_kernel;
    uint64_t period; /* to begin with */
};

/* NULL, or else why it cannot. The code may borrow the name. */
const char *counter_names_encode(const char *name, struct counter_code *code);
