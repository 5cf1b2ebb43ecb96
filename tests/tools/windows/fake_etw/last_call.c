/* Wine does not tell the argument of a blocked thread's system call, so this reads the awaited
 * address from the thread's stack. Unlike Windows' query, that wakes the thread, so it needs the
 * setting "tells_last_call". */
#include "capture/suspend/awaited_lock.h"

#include "machine.h"

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names */
__typeof__(native_call_argument) __wrap_native_call_argument;

static uint64_t stack_pointer_of(HANDLE thread, uint8_t word_size)
{
    CONTEXT wide = {.ContextFlags = CONTEXT_CONTROL};
    WOW64_CONTEXT narrow = {.ContextFlags = WOW64_CONTEXT_CONTROL};
    if (word_size == 4)
        return Wow64GetThreadContext(thread, &narrow) ? narrow.Esp : 0;
    return GetThreadContext(thread, &wide) ? wide.Rsp : 0;
}

uint64_t __wrap_native_call_argument(const struct native *native, HANDLE thread, int number)
{
    (void)native;
    (void)number;
    if (!fake_get("tells_last_call"))
        return 0;
    CLEANUP(remote_close) struct remote remote;
    error_free(remote_open(GetProcessIdOfThread(thread), &remote));
    uint8_t stack[256];
    struct snapshot snapshot = {.size = sizeof(stack)};
    uint64_t pointer = remote.handle ? stack_pointer_of(thread, remote.word_size) : 0;
    snapshot.registers.values[REGISTER_SP] = pointer;
    snapshot.registers.values[REGISTER_IP] = 1;
    return pointer && remote_read(&remote, pointer, stack, sizeof(stack))
               ? awaited_lock_search(&(struct awaited_layout){0}, &remote, GetThreadId(thread),
                                     &snapshot, stack)
               : 0;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
