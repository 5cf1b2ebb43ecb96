/* Tells which general registers an instruction writes, from its opcode and operands. */
#pragma once

#include "arch/x86/encoding.h"

/* A REGISTER_BIT for each that it may write, in whole or in part. It leaves out how a push, a pop,
 * a call or a return moves the stack pointer. */
uint32_t x86_written_registers(const struct x86_encoding *encoding);
