#include "report/number.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "os/os.h"

PRINTF_LIKE(1, 2) static struct number spell(const char *format, ...)
{
    struct number number;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(number.text, sizeof(number.text), format, arguments);
    va_end(arguments);
    return number;
}

/* Keeps one decimal, so that a parser gives every value of a column the same type. */
static struct number without_trailing_zeros(struct number number)
{
    for (char *last = number.text + strlen(number.text) - 1; *last == '0' && last[-1] != '.';)
        *last-- = 0;
    return number;
}

struct number number_integer(uint64_t value)
{
    return spell("%" PRIu64, value);
}

struct number number_count(uint64_t value)
{
    struct number digits = number_integer(value);
    struct number number = {0};
    char *next = number.text;
    for (const char *digit = digits.text; *digit; digit++) {
        if (digit != digits.text && strlen(digit) % 3 == 0)
            *next++ = ',';
        *next++ = *digit;
    }
    return number;
}

struct number number_size(uint64_t bytes)
{
    if (bytes && bytes % (1 << 20) == 0)
        return spell("%" PRIu64 "M", bytes >> 20);
    return bytes && bytes % 1024 == 0 ? spell("%" PRIu64 "K", bytes >> 10) : number_integer(bytes);
}

struct number number_seconds(uint64_t nanoseconds)
{
    return spell("%.3f s", (double)nanoseconds / SECOND);
}

struct number number_duration(uint64_t nanoseconds)
{
    if (nanoseconds >= SECOND)
        return number_seconds(nanoseconds);
    if (nanoseconds >= MILLISECOND)
        return spell("%.1f ms", (double)nanoseconds / MILLISECOND);
    return spell("%.0f us", (double)nanoseconds / MICROSECOND);
}

struct number number_exact_seconds(uint64_t nanoseconds)
{
    uint64_t whole = nanoseconds / SECOND;
    return without_trailing_zeros(
        spell("%" PRIu64 ".%09u", whole, (unsigned)(nanoseconds % SECOND)));
}

/* The share in steps, of which `all` make the whole. */
static unsigned steps_of(uint64_t part, uint64_t whole, unsigned all)
{
    if (!part || !whole)
        return 0;
    if (part >= whole)
        return all;
    double steps = (double)part / (double)whole * all + 0.5;
    return steps < 1 ? 1 : MIN((unsigned)steps, all - 1);
}

struct number number_share(uint64_t part, uint64_t whole)
{
    unsigned steps = steps_of(part, whole, 1000);
    if (steps == 1 && (double)part * 2000 < (double)whole)
        return spell("<0.1%%");
    return spell("%u.%u%%", steps / 10, steps % 10);
}

struct number number_percent(uint64_t part, uint64_t whole)
{
    unsigned steps = steps_of(part, whole, 1000000);
    return without_trailing_zeros(spell("%u.%04u", steps / 10000, steps % 10000));
}

static struct number spell_date(uint64_t wall_time, char separator, const char *zone)
{
    time_t seconds = (time_t)(wall_time / SECOND);
    const struct tm *utc = gmtime(&seconds);
    return spell("%d-%02d-%02d%c%02d:%02d:%02d%s", utc->tm_year + 1900, utc->tm_mon + 1,
                 utc->tm_mday, separator, utc->tm_hour, utc->tm_min, utc->tm_sec, zone);
}

struct number number_date(uint64_t wall_time)
{
    return spell_date(wall_time, ' ', " UTC");
}

struct number number_iso_date(uint64_t wall_time)
{
    return spell_date(wall_time, 'T', "Z");
}

uint64_t number_rate(uint64_t period)
{
    return period ? (SECOND + period / 2) / period : 0;
}

struct number number_ratio(double value, int decimals)
{
    struct number number;
    snprintf(number.text, sizeof(number.text), "%.*f", decimals, value);
    return number;
}
