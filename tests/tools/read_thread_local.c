/* Usage: read_thread_local PID FUNCTION THREAD_POINTER
 *
 * Prints that thread's value of the variable that the function loads, as a copy plan finds it. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "model/copied_items.h"
#include "runtime/plan_runner.h"
#include "runtime/thread_local.h"

int main(int count, char **arguments)
{
    struct live_process *process;
    if (count != 4 || live_open((uint32_t)strtoul(arguments[1], NULL, 10), &process))
        errx(2, "usage: read_thread_local PID FUNCTION THREAD_POINTER");
    struct thread_variable variable;
    if (thread_local_find(process, strtoull(arguments[2], NULL, 10), &variable))
        errx(1, "it was not found");
    struct copy_plan plan = {0};
    thread_local_load(&plan, 1, &variable);
    plan_keep(&plan, 1, 1);
    struct plan_runner runner = {0};
    struct plan_subject subject = {&process->memory,
                                   .thread_pointer = strtoull(arguments[3], NULL, 10)};
    struct copied_items items = {.rest = plan_runner_run(&runner, &plan, &subject)};
    struct copied_item item = copied_items_take(&items, 1);
    printf("%" PRIu64 "\n", copied_item_field(&item, 0, sizeof(uint64_t)));
    plan_runner_deinit(&runner);
    live_close(process);
    return 0;
}
