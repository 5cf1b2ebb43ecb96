/* The one parser of numbers with units, such as 1m30s, 7 days, 512K, 99Hz and 2.5%. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum quantity_kind {
    QUANTITY_COUNT,
    QUANTITY_TIME,       /* in nanoseconds; a bare number is seconds */
    QUANTITY_SHORT_TIME, /* likewise, but a bare number is milliseconds */
    QUANTITY_SIZE,       /* in bytes, with units that count in 1024s */
    QUANTITY_FREQUENCY,  /* in whole hertz */
    QUANTITY_PERCENTAGE, /* in units of QUANTITY_PERCENT */
};

#define QUANTITY_PERCENT 1000000000ULL

struct quantity {
    uint64_t value; /* UINT64_MAX if it is too large */
    bool has_unit;
    bool may_be_months; /* it is a time with M, which `value` takes for minutes */
};

/* False if the text is no such quantity. */
bool quantity_parse(const char *text, enum quantity_kind kind, struct quantity *quantity);
