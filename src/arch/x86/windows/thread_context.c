#include "arch/windows/thread_context.h"

static bool read_64(HANDLE thread, struct registers *registers)
{
    /* NOLINTNEXTLINE(misc-redundant-expression): both flags hold the bit of the architecture. */
    CONTEXT state = {.ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER};
    if (!GetThreadContext(thread, &state))
        return false;
    *registers = (struct registers){
        {state.Rax, state.Rcx, state.Rdx, state.Rbx, state.Rsp, state.Rbp, state.Rsi, state.Rdi,
         state.R8, state.R9, state.R10, state.R11, state.R12, state.R13, state.R14, state.R15,
         state.Rip},
        REGISTERS_ALL,
        8,
    };
    return true;
}

static bool read_32(HANDLE thread, struct registers *registers)
{
    /* NOLINTNEXTLINE(misc-redundant-expression) */
    WOW64_CONTEXT state = {.ContextFlags = WOW64_CONTEXT_CONTROL | WOW64_CONTEXT_INTEGER};
    if (!Wow64GetThreadContext(thread, &state))
        return false;
    *registers = (struct registers){
        {state.Eax, state.Ecx, state.Edx, state.Ebx, state.Esp, state.Ebp, state.Esi,
         state.Edi, [REGISTER_IP] = state.Eip},
        (REGISTER_BIT(REGISTER_R8) - 1) | REGISTER_BIT(REGISTER_IP),
        4,
    };
    return true;
}

struct registers thread_context_read(HANDLE thread, uint8_t word_size)
{
    struct registers registers;
    return (word_size == 4 ? read_32 : read_64)(thread, &registers) ? registers
                                                                    : (struct registers){0};
}
