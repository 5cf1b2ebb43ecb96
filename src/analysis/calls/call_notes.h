/* The notes that qualify a count of calls, for the calls view and the page. */
#pragma once

#include "model/call.h"

enum call_note {
    NOTE_ESTIMATE,
    NOTE_TOO_LOW,
    NOTE_UNEVEN,
    NOTE_DROPPED,
    NOTE_LATE,
    NOTE_OVERFLOWED,
    NOTE_REFUSED,
    NOTE_NOT_SEEN,
    NOTE_INLINED,
    NOTE_ALSO_INLINED,
    NOTE_TAIL,
    NOTE_CYCLE,
    NOTE_COUNT,
};

enum {
    /* With any of these flags, the count misses calls whose time was sampled. */
    CALL_HAS_NO_TIME_PER_CALL = CALL_OVERFLOWED | CALL_REFUSED | CALL_UNDERESTIMATED,
};

struct call_note_text {
    unsigned flag;       /* that gives a function the note; 0 if its edges do */
    const char *word;    /* in a row of the view */
    const char *meaning; /* in the legend below the view */
    const char *tag;     /* in the page, which has no legend; NULL if there is no flag */
};

extern const struct call_note_text call_notes[NOTE_COUNT];
