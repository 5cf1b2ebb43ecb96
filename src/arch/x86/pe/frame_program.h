/* Turns the postfix program of a PDB's frame data, such as "$T0 .raSearch = $eip $T0 ^ =", into a
 * rule. */
#pragma once

#include "arch/pe_rules.h"

struct frame_program_inputs {
    const struct frame_data *frame;
    struct rule_value stack_pointer;  /* without the arguments of calls in progress */
    struct rule_value return_address; /* where it lies */
};

/* False if the program is damaged or finds no caller. */
bool frame_program_rule(const struct frame_program_inputs *inputs, struct rule *rule);
