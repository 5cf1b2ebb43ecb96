/* Spells counts, times and shares: rounded for people, or in full for scripts. */
#pragma once

#include <stdint.h>

/* Returned by value, so that `number_count(n).text` needs no freeing. It lasts for the statement.
 */
struct number {
    char text[32];
};

struct number number_integer(uint64_t value);             /* 12345 */
struct number number_count(uint64_t value);               /* 12,345 */
struct number number_seconds(uint64_t nanoseconds);       /* 1.235 s */
struct number number_duration(uint64_t nanoseconds);      /* 1.235 s, 12.3 ms, 45 us */
struct number number_exact_seconds(uint64_t nanoseconds); /* 1.23456789 */
struct number number_size(uint64_t bytes); /* 1000, 63K, 4M: exact, as flags take it */

struct number number_ratio(double value, int decimals); /* 1.25 */

/* Only everything reads 100, and only nothing reads 0. */
struct number number_share(uint64_t part, uint64_t whole);   /* 12.3% */
struct number number_percent(uint64_t part, uint64_t whole); /* 12.3457 */

/* Both take nanoseconds since 1970. */
struct number number_date(uint64_t wall_time);     /* 2024-03-01 14:05:09 UTC */
struct number number_iso_date(uint64_t wall_time); /* 2024-03-01T14:05:09Z */

/* The nearest whole number of hertz for a period in nanoseconds. */
uint64_t number_rate(uint64_t period);
