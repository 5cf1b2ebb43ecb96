/* The ptrace engine's helper. It has a session of its own, so that neither Ctrl-Z nor the death of
 * stackout's process group can catch it with a thread in its hands. */
#pragma once

/* Samples as it is ordered to until the socket closes, and then ends the process. */
_Noreturn int tracer_main(char **arguments);
