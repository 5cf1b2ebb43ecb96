/* Lets a test act between the start of the stack rundown's process and its work, through the
 * linker's
 * --wrap. Its id appears in the setting "stack_rundown_pid", and it waits while
 * "holds_stack_rundown" is set. */
#include "capture/etw/stack_rundown.h"

#include "machine.h"

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names */
__typeof__(etw_stack_rundown_main) __real_etw_stack_rundown_main, __wrap_etw_stack_rundown_main;

int __wrap_etw_stack_rundown_main(char **arguments)
{
    fake_set("stack_rundown_pid", GetCurrentProcessId());
    while (fake_get("holds_stack_rundown"))
        Sleep(10);
    return __real_etw_stack_rundown_main(arguments);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
