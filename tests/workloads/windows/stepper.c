/* Runs code one instruction at a time, and so knows the true callers of each. The first time that
 * an instruction runs, it writes them out with the registers and the stack.
 *
 * Usage: stepper OUTPUT [PYTHON_DLL STATEMENTS]. Without the last two, it runs the shapes. */
#include "shapes.h"
#include "steps.h"

#include <intrin.h>
#include <psapi.h>

enum {
    TRAP_FLAG = 0x100,
    LONGEST_INSTRUCTION = 15,
    MAX_CALLS = 1024,
    MAX_MODULES = 64,
    SEEN_SLOTS = 1 << 22,
    REGISTER_SP = 4,
    REGISTER_IP = 16,
};

static HANDLE output;
static volatile BOOL is_stepping;
static uint64_t return_addresses[MAX_CALLS];
static uint32_t call_count;

static void put(const void *bytes, size_t size)
{
    DWORD written;
    WriteFile(output, bytes, (DWORD)size, &written, NULL);
}

static struct traced_step step_at(const CONTEXT *at)
{
#ifdef _WIN64
    return (struct traced_step){.registers = {at->Rax, at->Rcx, at->Rdx, at->Rbx, at->Rsp, at->Rbp,
                                              at->Rsi, at->Rdi, at->R8, at->R9, at->R10, at->R11,
                                              at->R12, at->R13, at->R14, at->R15, at->Rip}};
#else
    return (struct traced_step){.registers = {at->Eax, at->Ecx, at->Edx, at->Ebx, at->Esp, at->Ebp,
                                              at->Esi, at->Edi, [REGISTER_IP] = at->Eip}};
#endif
}

static void track_calls(uintptr_t address, const uintptr_t *top)
{
    static uintptr_t previous_address;
    static const uintptr_t *previous_top;
    if (top && top + 1 == previous_top && *top - previous_address <= LONGEST_INSTRUCTION &&
        address - previous_address > LONGEST_INSTRUCTION && call_count < MAX_CALLS)
        return_addresses[call_count++] = *top;
    else if (call_count && address == return_addresses[call_count - 1] && top > previous_top)
        call_count--;
    previous_address = address;
    previous_top = top;
}

static LONG WINAPI on_step(EXCEPTION_POINTERS *exception)
{
    static BOOL seen[SEEN_SLOTS];
    if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_SINGLE_STEP)
        return EXCEPTION_CONTINUE_SEARCH;
    struct traced_step step = step_at(exception->ContextRecord);
    uintptr_t address = (uintptr_t)step.registers[REGISTER_IP];
    const uintptr_t *top = (const uintptr_t *)(uintptr_t)step.registers[REGISTER_SP];
    track_calls(address, top);
    if (!seen[address % SEEN_SLOTS]++) {
        step.call_count = call_count;
        step.stack_size = (uint32_t)((char *)((NT_TIB *)NtCurrentTeb())->StackBase - (char *)top);
        put(&step, sizeof(step));
        put(return_addresses, call_count * sizeof(return_addresses[0]));
        put(top, step.stack_size);
    }
    exception->ContextRecord->EFlags |= is_stepping ? TRAP_FLAG : 0;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void put_images(void)
{
    put(&(struct traced_step){0}, sizeof(struct traced_step));
    HMODULE modules[MAX_MODULES] = {0};
    DWORD size;
    EnumProcessModules(GetCurrentProcess(), modules, sizeof(modules), &size);
    for (HMODULE *module = modules; module < modules + MAX_MODULES && *module; module++) {
        MODULEINFO info;
        GetModuleInformation(GetCurrentProcess(), *module, &info, sizeof(info));
        put(&(struct traced_image){(uintptr_t)*module, info.SizeOfImage},
            sizeof(struct traced_image));
        put(*module, info.SizeOfImage);
    }
}

static int (*run_statements)(const char *, void *);

FRAME void step_through(const char *statements)
{
    /* With a frame pointer here, a walk that skips callers still comes to one that is known. */
    KEEP(__builtin_frame_address(0));
    return_addresses[call_count++] = (uintptr_t)__builtin_return_address(0);
    is_stepping = TRUE;
    __writeeflags(__readeflags() | TRAP_FLAG);
    if (statements)
        run_statements(statements, NULL);
    for (unsigned round = 0; round < 4 && !statements; round++)
        call_shapes();
    is_stepping = FALSE;
}

int main(int argc, char **argv)
{
    output = CreateFileA(argv[1], GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    if (argc == 4) {
        HMODULE python = LoadLibraryExA(argv[2], NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
        ((void (*)(void))GetProcAddress(python, "Py_Initialize"))();
        run_statements = (void *)GetProcAddress(python, "PyRun_SimpleStringFlags");
    }
    AddVectoredExceptionHandler(1, on_step);
    step_through(argc == 4 ? argv[3] : NULL);
    put_images();
    return 0;
}
