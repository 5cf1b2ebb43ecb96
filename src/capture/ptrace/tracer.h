/* The ptrace engine's helper process. It has a session of its own, so that neither Ctrl-Z nor a
 * signal to stackout's process group can hit it while a thread is stopped. */
#pragma once

/* Follows the commands on its standard input until that socket closes, and then exits. */
_Noreturn int tracer_main(char **arguments);
