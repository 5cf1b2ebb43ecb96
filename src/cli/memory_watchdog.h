/* The last defence of a cgroup's other processes, for every command. The kernel may kill a larger
 * process before us, and with memory.oom.group it kills them all. */
#pragma once

/* Under a cgroup's limit, starts a thread that ends the program just before that is reached. A
 * collection ends itself earlier, with its file whole, unless memory goes too fast for that. */
void memory_watchdog_start(void);
