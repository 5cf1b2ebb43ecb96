/* Where Linux puts its own code on this processor, and how it enters an interrupt. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the address may lie in the main image, which starts at `base`. Otherwise it is that of a
 * module or a BPF program. */
bool kernel_code_is_in_image(uint64_t base, uint64_t address);

/* Whether the frames that this function calls are those of an interrupt, hard or soft. */
bool kernel_code_starts_interrupt(const char *function);
