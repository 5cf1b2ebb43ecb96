#include "cli/options/time_window.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/timestamp.h"
#include "cli/options/quantity.h"
#include "os/os.h"

enum {
    LAST_YEAR = 2500,
    DAYS_UP_TO_1970 = 719469,
    DAY_SECONDS = 24 * 60 * 60,
};

/* A date and a time of day, as they were typed. */
struct clock_time {
    struct tm parts;
    uint64_t fraction; /* nanoseconds */
    bool has_day;
    bool has_zone;
    int zone; /* seconds east of Greenwich */
};

static bool skip(const char **text, const char *word)
{
    bool is_there = strncasecmp(*text, word, strlen(word)) == 0;
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static bool take_number(const char **text, int max_digits, int max, int *value)
{
    int digits = 0;
    for (*value = 0; digits < max_digits && isdigit((unsigned char)**text); digits++)
        *value = 10 * *value + *(*text)++ - '0';
    return digits && *value <= max;
}

static bool take_day(const char **text, struct tm *parts)
{
    if (skip(text, "today"))
        return true;
    if (skip(text, "yesterday")) {
        parts->tm_mday--;
        return true;
    }
    const char *next = *text;
    int year, month, day;
    if (!take_number(&next, 4, LAST_YEAR, &year) || year < 1970 || !skip(&next, "-") ||
        !take_number(&next, 2, 12, &month) || !skip(&next, "-") || !take_number(&next, 2, 31, &day))
        return false;
    struct tm noon = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day, .tm_hour = 12};
    if (mktime(&noon) < 0 || noon.tm_mday != day || noon.tm_mon != month - 1)
        return false;
    *parts = noon;
    *text = next;
    return true;
}

static bool take_time_of_day(const char **text, struct clock_time *time)
{
    int *hour = &time->parts.tm_hour;
    if (!take_number(text, 2, 24, hour))
        return false;
    bool has_minutes = skip(text, ":");
    if (has_minutes && (!take_number(text, 2, 59, &time->parts.tm_min) ||
                        (skip(text, ":") && !take_number(text, 2, 60, &time->parts.tm_sec))))
        return false;
    if (has_minutes && skip(text, ".")) {
        for (uint64_t unit = SECOND / 10; isdigit((unsigned char)**text); unit /= 10)
            time->fraction += unit * (uint64_t)(*(*text)++ - '0');
    }
    *text += strspn(*text, " ");
    bool is_afternoon = skip(text, "pm");
    if (!is_afternoon && !skip(text, "am"))
        return has_minutes;
    bool is_valid = *hour >= 1 && *hour <= 12;
    *hour = *hour % 12 + (is_afternoon ? 12 : 0);
    return is_valid;
}

static bool take_zone(const char **text, struct clock_time *time)
{
    int sign = skip(text, "+") ? 1 : skip(text, "-") ? -1 : 0;
    time->has_zone = sign || skip(text, "Z") || skip(text, "UTC");
    int hours = 0, minutes = 0;
    if (sign && (!take_number(text, 2, 14, &hours) ||
                 ((skip(text, ":") || **text) && !take_number(text, 2, 59, &minutes))))
        return false;
    time->zone = sign * (hours * 60 + minutes) * 60;
    return true;
}

/* Without a day of its own it is on that of `near`. */
static bool parse_clock_time(const char *text, uint64_t now, uint64_t near, struct clock_time *time)
{
    *time = (struct clock_time){0};
    localtime_r(&(time_t){(time_t)(now / SECOND)}, &time->parts);
    time->has_day = take_day(&text, &time->parts);
    if (!time->has_day)
        localtime_r(&(time_t){(time_t)(near / SECOND)}, &time->parts);
    time->parts.tm_hour = time->parts.tm_min = time->parts.tm_sec = 0;
    text += strspn(text, " Tt");
    if ((*text || !time->has_day) && !take_time_of_day(&text, time))
        return false;
    text += strspn(text, " ");
    return take_zone(&text, time) && !*text;
}

/* The C library of Windows has no timegm. Years begin with March here, and so end with a leap day,
 * as in Howard Hinnant's days_from_civil. */
static int64_t utc_seconds(struct tm parts)
{
    int64_t year = parts.tm_year + 1900 - (parts.tm_mon < 2);
    int64_t days = 365 * year + year / 4 - year / 100 + year / 400 +
                   (153 * ((parts.tm_mon + 10) % 12) + 2) / 5 + parts.tm_mday - DAYS_UP_TO_1970;
    return ((days * 24 + parts.tm_hour) * 60 + parts.tm_min) * 60 + parts.tm_sec;
}

static uint64_t instant_of(struct clock_time time, int days_later)
{
    time.parts.tm_mday += days_later;
    time.parts.tm_isdst = -1;
    int64_t seconds = time.has_zone ? utc_seconds(time.parts) - time.zone : mktime(&time.parts);
    return (uint64_t)MAX(seconds, 1) * SECOND + time.fraction;
}

/* A time of day alone is its first occurrence after `after`, or with 0 there, its last so far. */
static struct error *read_instant(const struct option_use *option, uint64_t now, uint64_t after,
                                  uint64_t *instant, bool *is_clock_time)
{
    AUTO_FREE char *text = heap_string(option->value + strspn(option->value, " "));
    for (size_t size = strlen(text); size && isspace((unsigned char)text[size - 1]);)
        text[--size] = 0;
    struct clock_time time;
    *is_clock_time = parse_clock_time(text, now, after ?: now, &time);
    if (*is_clock_time) {
        int days = time.has_day ? 0 : after ? -1 : 1;
        while (!time.has_day &&
               (after ? instant_of(time, days) <= after : instant_of(time, days) > now))
            days += after ? 1 : -1;
        *instant = instant_of(time, days);
        return NULL;
    }
    size_t size = strlen(text);
    if (size > 4 && strcasecmp(text + size - 4, " ago") == 0)
        text[size - 4] = 0;
    struct option_use span = *option;
    span.value = strcasecmp(text, "now") == 0 ? "0s" : text + (*text == '@' || *text == '-');
    struct quantity length = {0};
    bool is_length = quantity_parse(span.value, QUANTITY_TIME, &length);
    /* A bare number could be an hour as well as a count of seconds. */
    bool has_unit = is_length && length.has_unit;
    bool is_unix_time = is_length && !has_unit && length.value > 10000ULL * DAY_SECONDS * SECOND &&
                        length.value != UINT64_MAX;
    if (has_unit)
        TRY(option_seconds(&span, &length.value));
    if (!has_unit && !is_unix_time)
        return error_usage("%s takes a time such as \"2 hours ago\", 03:15, \"yesterday 22:00\" or "
                           "2026-03-01T03:15Z, not '%s'",
                           option->flag, option->value);
    *instant = is_unix_time ? length.value : now - MIN(length.value, now - 1);
    return NULL;
}

struct error *time_window_read(const struct option_use *since_option,
                               const struct option_use *until_option, uint64_t now, uint64_t *since,
                               uint64_t *until)
{
    *since = *until = 0;
    bool is_clock_time = false;
    if (since_option->value)
        TRY(read_instant(since_option, now, 0, since, &is_clock_time));
    if (until_option->value)
        TRY(read_instant(until_option, now, is_clock_time ? *since : 0, until, &is_clock_time));
    if (*until && *until <= *since)
        return error_usage("%s is %s, which is not before %s, %s", since_option->flag,
                           timestamp_local(*since).text, until_option->flag,
                           timestamp_local(*until).text);
    return NULL;
}
