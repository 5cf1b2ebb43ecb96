/* Where control can go in Windows code, without entering the functions that it calls. */
#pragma once

#include "arch/pe_rules.h"

/* As pe_rules_reach, but a path ends where BP changes. */
struct reachability x86_reach_within_frame(struct code *code, uint64_t start, uint64_t goal);

/* False if what follows the call that ends at `address` is not for it to return to. */
bool x86_call_returns(struct code *code, uint64_t address);

/* The bytes of arguments that a 32-bit function drops as it returns, or -1 if its code does not
 * tell. */
int32_t x86_dropped_bytes(struct pe_rules *rules, uint64_t function);
