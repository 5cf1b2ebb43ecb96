/* Prints what would be asked of the kernel on a machine: a line for each event on each CPU.
 *
 * Usage: plan_counters PROC_FOLDER SYS_FOLDER CPU_COUNT [EVENT]... */
#include <stdio.h>

#include "capture/counters/linux/counter_plan.h"

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    CLEANUP(counter_machine_deinit) struct counter_machine machine;
    counter_machine_init(&machine, argv[1], argv[2]);
    CLEANUP(counter_plan_deinit) struct counter_plan plan = {0};
    counter_plan_add(&plan, &machine, (const char *const *)argv + 4, (size_t)argc - 4);
    for (int cpu = 0; cpu < strtol(argv[3], NULL, 10); cpu++) {
        array_each (code, &plan.codes) {
            struct perf_event_attr attributes = perf_event_blank();
            if (counter_plan_request(&machine, code, cpu, &attributes))
                printf("%d %s %u %llu\n", cpu, code->name, attributes.type, attributes.config);
        }
    }
    return 0;
}
