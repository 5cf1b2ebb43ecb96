/* Moves a walk to its caller by an unwind rule. */
#pragma once

#include "arch/rule.h"
#include "unwind/unwind.h"

/* A computation too general for a rule_value. On failure it sets `walk->end`. */
struct rule_program {
    bool (*run)(const struct rule_program *program, struct walk *walk, uint64_t cfa,
                uint64_t *value);
};

enum step rule_apply(const struct rule *rule, struct frame *frame, struct walk *walk);
