#include "arch/registers.h"

#include "base/compiler.h"

/* "DWARF Register Number Mapping", in the i386 and the AMD64 supplements to the System V ABI. */
enum register_id registers_from_dwarf(uint8_t word_size, uint64_t number)
{
    static const uint8_t low_registers[] = {REGISTER_AX, REGISTER_DX, REGISTER_CX, REGISTER_BX,
                                            REGISTER_SI, REGISTER_DI, REGISTER_BP, REGISTER_SP};
    if (word_size == 4 && number >= 8)
        return number == 8 ? REGISTER_IP : REGISTER_COUNT;
    if (word_size == 8 && number < 8)
        return low_registers[number];
    return (enum register_id)MIN(number, REGISTER_COUNT);
}
