/* The results of doctor's checks, in words for a person. A zeroed list is empty. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum check_status {
    CHECK_PASSED,
    CHECK_FAILED,
    CHECK_NOTE, /* information, which neither passes nor fails */
};

static inline enum check_status check_passes_if(bool condition)
{
    return condition ? CHECK_PASSED : CHECK_FAILED;
}

struct check {
    enum check_status status;
    const char *subject; /* one word; borrowed */
    char *text;
    char *remedy; /* or NULL */
};

struct checks {
    ARRAY(struct check) list;
};

PRINTF_LIKE(4, 5)
void checks_add(struct checks *checks, enum check_status status, const char *subject,
                const char *format, ...);

/* Gives the last check its remedy. */
void checks_add_remedy(struct checks *checks, const char *remedy);

/* Adds a failed check from the error's lines, from `first` on. Of several, the last is the
 * remedy. */
void checks_add_error(struct checks *checks, const char *subject, const struct error *error,
                      size_t first);

bool checks_have_failure(const struct checks *checks);
void checks_deinit(struct checks *checks);
