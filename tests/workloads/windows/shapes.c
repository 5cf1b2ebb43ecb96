/* Spends its time below every kind of frame, and in code that the system calls back. */
#include "shapes.h"

enum {
    UNDEFINED_INSTRUCTION_SIZE = 2,
};

static void *main_fiber;

FRAME LONG WINAPI on_exception(EXCEPTION_POINTERS *exception)
{
    leaf();
#ifdef _WIN64
    exception->ContextRecord->Rip += UNDEFINED_INSTRUCTION_SIZE;
#else
    exception->ContextRecord->Eip += UNDEFINED_INSTRUCTION_SIZE;
#endif
    return EXCEPTION_CONTINUE_EXECUTION;
}

FRAME void faults(void)
{
    __asm__ volatile("ud2");
}

FRAME void WINAPI on_apc(ULONG_PTR argument)
{
    leaf();
    KEEP(argument);
}

FRAME void waits(void)
{
    QueueUserAPC(on_apc, GetCurrentThread(), 0);
    SleepEx(0, TRUE);
}

FRAME void WINAPI in_fiber(void *argument)
{
    KEEP(argument);
    for (;; SwitchToFiber(main_fiber))
        leaf();
}

int main(void)
{
    AddVectoredExceptionHandler(1, on_exception);
    main_fiber = ConvertThreadToFiber(NULL);
    void *fiber = CreateFiber(0, in_fiber, NULL);
    rounds = 1000000;
    workload_ready();
    for (;;) {
        call_shapes();
        faults();
        waits();
        SwitchToFiber(fiber);
    }
}
