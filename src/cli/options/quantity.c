#include "cli/options/quantity.h"

#include <string.h>
#include <strings.h>

#include "os/os.h"

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

struct unit {
    const char *names; /* separated by spaces; NULL ends a list */
    uint64_t size;
};

static const struct unit time_units[] = {
    {"us \xc2\xb5s usec microsecond microseconds", MICROSECOND},
    {"ms msec millisecond milliseconds", MILLISECOND},
    {"s sec secs second seconds", SECOND},
    {"m min mins minute minutes", MINUTE},
    {"h hr hrs hour hours", HOUR},
    {"d day days", DAY},
    {"w wk wks week weeks", 7 * DAY},
    {"mo month months", 30 * DAY},
    {"y yr yrs year years", 365 * DAY},
    {NULL, 0},
};

static const struct unit size_units[] = {
    {"B byte bytes", 1},
    {"K KB Ki KiB kilobyte kilobytes", 1ULL << 10},
    {"M MB Mi MiB megabyte megabytes", 1ULL << 20},
    {"G GB Gi GiB gigabyte gigabytes", 1ULL << 30},
    {"T TB Ti TiB terabyte terabytes", 1ULL << 40},
    {NULL, 0},
};

static const struct unit frequency_units[] = {{"Hz hertz /s", 1}, {"k kHz", 1000}, {NULL, 0}};
static const struct unit percentage_units[] = {{"% percent", QUANTITY_PERCENT}, {NULL, 0}};
static const struct unit no_units[] = {{NULL, 0}};

static const struct {
    const struct unit *units;
    uint64_t bare_size;
} kinds[] = {
    [QUANTITY_COUNT] = {no_units, 1},
    [QUANTITY_TIME] = {time_units, SECOND},
    [QUANTITY_SHORT_TIME] = {time_units, MILLISECOND},
    [QUANTITY_SIZE] = {size_units, 1},
    [QUANTITY_FREQUENCY] = {frequency_units, 1},
    [QUANTITY_PERCENTAGE] = {percentage_units, QUANTITY_PERCENT},
};

/* One number and its unit. */
struct term {
    uint64_t value;
    uint64_t unit_size;
    bool has_unit;
    bool has_capital_m;
};

static uint64_t size_of_unit(const struct unit *unit, const char *word, size_t length)
{
    for (; unit->names; unit++) {
        for (const char *name = unit->names; *name; name += strspn(name, " ")) {
            size_t own_length = strcspn(name, " ");
            if (own_length == length && strncasecmp(name, word, length) == 0)
                return unit->size;
            name += own_length;
        }
    }
    return 0;
}

static bool skip_word(const char **text, const char *word)
{
    size_t length = strlen(word);
    if (strncasecmp(*text, word, length) != 0 || (*text)[length] != ' ')
        return false;
    *text += length + strspn(*text + length, BLANKS);
    return true;
}

/* Reads digits and a fraction exactly. strtod would round, and take signs, "nan" and hex. */
static bool take_term(const char **text, enum quantity_kind kind, struct term *term)
{
    bool is_article = skip_word(text, "a") || skip_word(text, "an");
    const char *number = *text;
    size_t whole_digits = strspn(number, DIGITS);
    const char *fraction = number + whole_digits + (number[whole_digits] == '.');
    size_t fraction_digits = strspn(fraction, DIGITS);
    const char *word = fraction + fraction_digits;
    word += strspn(word, BLANKS);
    size_t length = strcspn(word, DIGITS BLANKS ",");
    *text = word + length + strspn(word + length, BLANKS);
    *term = (struct term){
        .unit_size = length ? size_of_unit(kinds[kind].units, word, length) : kinds[kind].bare_size,
        .has_unit = length,
        .has_capital_m = length == 1 && *word == 'M',
    };
    bool has_digits = whole_digits + fraction_digits;
    if (!term->unit_size || has_digits == is_article || (is_article && !length) ||
        (term->unit_size == 1 && fraction_digits))
        return false;
    uint64_t part = 0;
    while (fraction_digits--)
        part = (part + (uint64_t)(fraction[fraction_digits] - '0') * term->unit_size) / 10;
    uint64_t whole = whole_digits ? strtoull(number, NULL, 10) : is_article;
    if (__builtin_mul_overflow(whole, term->unit_size, &term->value) ||
        __builtin_add_overflow(term->value, part, &term->value))
        term->value = UINT64_MAX;
    return true;
}

bool quantity_parse(const char *text, enum quantity_kind kind, struct quantity *quantity)
{
    bool is_time = kinds[kind].units == time_units;
    struct term term;
    text += strspn(text, BLANKS);
    if (!take_term(&text, kind, &term))
        return false;
    *quantity = (struct quantity){term.value, term.has_unit, is_time && term.has_capital_m};
    /* A time may go on in ever smaller units: 1h30m, or "1 day, 2 hours and 5 minutes". */
    while (*text && is_time && term.has_unit) {
        uint64_t previous_size = term.unit_size;
        text += *text == ',' ? 1 + strspn(text + 1, BLANKS) : 0;
        skip_word(&text, "and");
        if (!take_term(&text, kind, &term) || !term.has_unit || term.unit_size >= previous_size)
            return false;
        /* Seconds after it, or weeks, days or hours before it, make M minutes. */
        quantity->may_be_months = term.has_capital_m && previous_size == 365 * DAY;
        if (__builtin_add_overflow(quantity->value, term.value, &quantity->value))
            quantity->value = UINT64_MAX;
    }
    return !*text;
}
