/* Recognises the stubs through which ntdll.dll makes system calls, and reads their numbers. Each
 * function gives -1 for other code. */
#pragma once

#include <stdint.h>

enum {
    SYSCALL_STUB_MAX_SIZE = 28, /* on any architecture, up to where the call returns */
};

/* Takes the start of a stub in our own ntdll.dll. */
int syscall_stub_number(const uint8_t *start);

/* Takes the address to which the kernel returns. SYSCALL_STUB_MAX_SIZE bytes must precede it. */
int syscall_stub_number_before(const uint8_t *end, uint8_t word_size);
