/* Exits before stackout's cgroup runs out of memory, in every command. The OOM killer may choose a
 * larger process than us, and with memory.oom.group it kills them all. */
#pragma once

/* Under a cgroup's limit, starts a thread that ends the program just before that is reached. A
 * collection ends itself earlier, with its file whole, unless memory goes too fast for that. */
void memory_watchdog_start(void);
