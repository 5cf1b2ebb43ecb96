/* How much memory is allocated, by AddressSanitizer's count. Without that, the test is skipped. */
#pragma once

#include "unit.h"

/* NOLINTNEXTLINE(readability-identifier-naming,*-reserved-identifier,cert-dcl*): its own name. */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

static inline size_t allocated_bytes(void)
{
    if (!__sanitizer_get_current_allocated_bytes)
        skip();
    return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes() : 0;
}
