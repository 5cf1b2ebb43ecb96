/* Short names for the attributes and idioms that every folder uses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define RETURNS_NONNULL __attribute__((returns_nonnull))
#define MUST_CHECK __attribute__((warn_unused_result))
/* For Windows, GCC takes "printf" to mean Microsoft's, which we do not use. */
#ifdef __clang__
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
#else
#define PRINTF_LIKE(format_index, first) __attribute__((format(gnu_printf, format_index, first)))
#endif
#define CLEANUP(function) __attribute__((cleanup(function)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(((char *)(pointer)) - offsetof(type, member)))

/* These evaluate each argument once, so it may read a clock. They are not constant expressions. */
#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)

/* The number keeps nested uses apart. The dead comparison keeps the warning about mixed signs. */
#define PICK(a, order, b, number) PICK_NUMBERED(a, order, b, number)
#define PICK_NUMBERED(a, order, b, number) \
    ({ \
        if (0) \
            (void)((a)order(b)); \
        __typeof__(1 ? (a) : (b)) left_##number = (a), right_##number = (b); \
        left_##number order right_##number ? left_##number : right_##number; \
    })

/* It evaluates its arguments twice. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t saturating_add(uint64_t one, uint64_t other)
{
    return one + other < one ? UINT64_MAX : one + other;
}
