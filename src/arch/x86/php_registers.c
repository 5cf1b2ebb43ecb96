#include "arch/php_registers.h"

/* ZEND_VM_FP_GLOBAL_REG and ZEND_VM_IP_GLOBAL_REG, in Zend/zend_execute.c. */
struct php_registers php_registers_for(uint8_t word_size)
{
    return word_size == 4 ? (struct php_registers){REGISTER_SI, REGISTER_DI}
                          : (struct php_registers){REGISTER_R14, REGISTER_R15};
}
