/* The parsers of flags' values that options.h declares. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/suggest.h"
#include "cli/options/options.h"
#include "cli/options/quantity.h"
#include "os/os.h"
#include "report/number.h"

#define MEBIBYTE (1024ULL * 1024)

/* A century, so that adding a time to a clock's reading cannot overflow. */
#define MAX_TIME (100ULL * 365 * 24 * 3600 * SECOND)

/* From here up, a bare size can only be bytes: as kilobytes it would be over 16 GB. */
#define MIN_CLEAR_SIZE (16 * MEBIBYTE)

static struct error *refuse(const struct option_use *option, const char *expected)
{
    return error_usage("%s takes %s, not '%s'", option->flag, expected, option->value);
}

struct interpretation {
    const char *name;
    const char *suffix;
};

static struct error *refuse_ambiguous(const struct option_use *option, struct interpretation one,
                                      struct interpretation other)
{
    const char *text = option->value + strspn(option->value, " ");
    AUTO_FREE char *number = heap_format("%.*s", (int)strcspn(text, "M"), text);
    for (size_t size = strlen(number); size && number[size - 1] == ' ';)
        number[--size] = 0;
    struct error *error = error_usage("%s %s could mean %s %s or %s %s", option->flag,
                                      option->value, number, one.name, number, other.name);
    return error_add(error, "write %s%s or %s%s", number, one.suffix, number, other.suffix);
}

static bool parse_within(const struct option_use *option, enum quantity_kind kind, uint64_t min,
                         uint64_t max, uint64_t *value)
{
    struct quantity quantity;
    if (!quantity_parse(option->value, kind, &quantity))
        return false;
    *value = quantity.value;
    return *value >= min && *value <= max;
}

struct error *option_integer(const struct option_use *option, uint64_t min, uint64_t max,
                             uint64_t *value)
{
    if (parse_within(option, QUANTITY_COUNT, min, max, value))
        return NULL;
    AUTO_FREE char *expected = heap_format("a whole number from %" PRIu64 " to %" PRIu64, min, max);
    return refuse(option, expected);
}

struct error *option_frequency(const struct option_use *option, uint64_t max, uint64_t *hertz)
{
    if (parse_within(option, QUANTITY_FREQUENCY, 1, max, hertz))
        return NULL;
    AUTO_FREE char *expected =
        heap_format("a whole number from 1 to %" PRIu64 " Hz, such as 99, 99Hz or 5kHz", max);
    return refuse(option, expected);
}

struct error *option_seconds(const struct option_use *option, uint64_t *nanoseconds)
{
    struct quantity time;
    if (quantity_parse(option->value, QUANTITY_TIME, &time)) {
        *nanoseconds = time.value;
        if (time.may_be_months)
            return refuse_ambiguous(option, (struct interpretation){"minutes", "min"},
                                    (struct interpretation){"months", "mo"});
        return time.value > MAX_TIME ? refuse(option, "a time of at most 100 years") : NULL;
    }
    struct error *error = refuse(option, "a time such as 2.5s, 500ms, 1m30s, 12h or '7 days'");
    if (strchr(option->value, ','))
        return error_add(error, "write decimals with a point, as in 1.5, and no commas");
    return option->value[0] == '-' ? error_add(error, "a time cannot be negative") : error;
}

struct error *option_time_with_unit(const struct option_use *option, const char *likely_unit,
                                    const char *its_suffix, uint64_t *nanoseconds)
{
    struct quantity time;
    if (quantity_parse(option->value, QUANTITY_TIME, &time) && !time.has_unit && time.value)
        return refuse_ambiguous(option, (struct interpretation){"seconds", "s"},
                                (struct interpretation){likely_unit, its_suffix});
    return option_seconds(option, nanoseconds);
}

struct error *option_bytes(const struct option_use *option, uint64_t min, uint64_t max,
                           uint64_t *bytes)
{
    if (parse_within(option, QUANTITY_SIZE, min, max, bytes))
        return NULL;
    struct number from = number_size(min), to = number_size(max);
    AUTO_FREE char *expected =
        max >= INT64_MAX ? heap_format("a size in bytes, K, M or G from %s up", from.text)
                         : heap_format("a size in bytes, K or M from %s to %s", from.text, to.text);
    return refuse(option, expected);
}

struct error *option_bytes_with_unit(const struct option_use *option, uint64_t min, uint64_t max,
                                     uint64_t *bytes)
{
    struct quantity size;
    if (quantity_parse(option->value, QUANTITY_SIZE, &size) && !size.has_unit && size.value &&
        size.value < MIN_CLEAR_SIZE)
        return refuse_ambiguous(option, (struct interpretation){"bytes", "B"},
                                (struct interpretation){"megabytes", "M"});
    return option_bytes(option, min, max, bytes);
}

char *option_list(const char *const *words, size_t count, const char *conjunction)
{
    struct buffer list = {0};
    for (size_t at = 0; at < count; at++) {
        if (at)
            buffer_append_text(&list, at + 1 < count ? ", " : conjunction);
        buffer_append_text(&list, words[at]);
    }
    return buffer_string(&list);
}

struct error *option_choice(const struct option_use *option, const char *const *choices,
                            size_t count, size_t *index)
{
    struct suggestion suggestion = {.typed = option->value};
    for (size_t at = 0; at < count; at++) {
        if (strcasecmp(choices[at], option->value) == 0) {
            *index = at;
            return NULL;
        }
        suggestion_offer(&suggestion, choices[at]);
    }
    AUTO_FREE char *expected = option_list(choices, count, " or ");
    struct error *error = refuse(option, expected);
    return suggestion.best ? error_add(error, "did you mean %s?", suggestion.best) : error;
}

struct error *option_percent(const struct option_use *option, double *percent)
{
    uint64_t value;
    if (!parse_within(option, QUANTITY_PERCENTAGE, 0, UINT64_MAX - 1, &value))
        return refuse(option, "a percentage such as 5 or 2.5");
    *percent = (double)value / QUANTITY_PERCENT;
    return NULL;
}

struct error *option_whole_percent(const struct option_use *option, uint64_t *percent)
{
    if (!parse_within(option, QUANTITY_PERCENTAGE, 1, 100 * QUANTITY_PERCENT, percent) ||
        *percent % QUANTITY_PERCENT)
        return refuse(option, "a whole number from 1 to 100");
    *percent /= QUANTITY_PERCENT;
    return NULL;
}
