#include "base/glob.h"

#include <ctype.h>
#include <string.h>

static const char *next_character(const char *text)
{
    do
        text++;
    while ((*text & 0xc0) == 0x80);
    return text;
}

static bool same_byte(char one, char other, bool any_case)
{
    return any_case ? tolower((unsigned char)one) == tolower((unsigned char)other) : one == other;
}

static bool matches(const char *pattern, const char *end, const char *text, bool any_case)
{
    /* Only the latest star ever needs to take more text, so there is no stack of choices. */
    const char *after_star = NULL;
    const char *star_end = NULL;
    while (*text) {
        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            star_end = text;
        } else if (pattern < end && *pattern == '?') {
            pattern++;
            text = next_character(text);
        } else if (pattern < end && same_byte(*pattern, *text, any_case)) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = star_end = next_character(star_end);
        } else {
            return false;
        }
    }
    while (pattern < end && *pattern == '*')
        pattern++;
    return pattern == end;
}

bool glob_matches(const char *pattern, const char *text, bool any_case)
{
    return matches(pattern, pattern + strlen(pattern), text, any_case);
}

bool glob_matches_any(const char *patterns, const char *text, bool any_case)
{
    while (patterns && *patterns) {
        const char *end = patterns + strcspn(patterns, " ");
        if (matches(patterns, end, text, any_case))
            return true;
        patterns = end + (*end == ' ');
    }
    return false;
}
