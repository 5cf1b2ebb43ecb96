/* What a check of this machine found, in words for a person. A zeroed list is empty. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum finding_verdict {
    FINDING_GOOD,
    FINDING_BAD,
    FINDING_NOTE, /* worth knowing, but no judgement */
};

static inline enum finding_verdict finding_good_if(bool condition)
{
    return condition ? FINDING_GOOD : FINDING_BAD;
}

struct finding {
    enum finding_verdict verdict;
    const char *subject; /* one word; borrowed */
    char *text;
    char *remedy; /* or NULL */
};

struct findings {
    ARRAY(struct finding) list;
};

PRINTF_LIKE(4, 5)
void findings_add(struct findings *findings, enum finding_verdict verdict, const char *subject,
                  const char *format, ...);

/* Gives the last finding its remedy. */
void findings_advise(struct findings *findings, const char *remedy);

/* A bad finding from the error's lines, from `first` on. Of several, the last is the remedy. */
void findings_add_error(struct findings *findings, const char *subject, const struct error *error,
                        size_t first);

bool findings_have_bad(const struct findings *findings);
void findings_deinit(struct findings *findings);
