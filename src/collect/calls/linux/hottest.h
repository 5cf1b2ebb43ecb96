/* Chooses the hottest functions of a short sample, and their callers. Zeroed, it is empty. */
#pragma once

#include "collect/calls/linux/probe_set.h"
#include "collect/modules.h"

enum {
    HOTTEST_DEPTH = 3,
};

struct hottest_stack {
    struct frame frames[HOTTEST_DEPTH]; /* of user code, leaf first; module 0 past the last */
};

struct hottest {
    ARRAY(struct hottest_stack) stacks;
};

/* Takes a whole stack, leaf first. */
void hottest_add(struct hottest *hottest, const struct module_table *modules,
                 const struct frame *frames, size_t count);

void hottest_choose(const struct hottest *hottest, const struct module_table *modules, bool is_few,
                    struct probe_set *probe_set);

void hottest_deinit(struct hottest *hottest);
