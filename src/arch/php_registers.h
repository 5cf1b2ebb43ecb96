/* The registers that GCC's builds of PHP reserve in the interpreter, and that its JIT uses too. */
#pragma once

#include "arch/registers.h"

struct php_registers {
    enum register_id frame;  /* execute_data */
    enum register_id opline; /* the instruction that is being run */
};

struct php_registers php_registers_for(uint8_t word_size);
