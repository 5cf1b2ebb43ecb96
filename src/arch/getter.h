/* Reads from a function's instructions which variable it returns. */
#pragma once

#include "arch/code.h"

/* The address of the 32-bit global that is all the function's result, or 0 if it does more. The
 * code's bytes must include its global offset table. */
uint64_t getter_find_variable(struct code *code, uint64_t function);
