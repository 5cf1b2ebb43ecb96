/* Reads the registers of a thread of any bitness. */
#pragma once

#include "arch/registers.h"
#include "os/windows/api.h"

/* It returns only once the thread has run, which may be never. None is known if it fails. */
struct registers thread_context_read(HANDLE thread, uint8_t word_size);
