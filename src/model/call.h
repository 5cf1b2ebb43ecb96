/* The flags of SAMPLE_CALL. Recordings store these numbers.
 *
 * A sample with a weight counts calls, and its stack is the callee and the caller. One without is
 * a mark, which says something of the function that is its only frame. */
#pragma once

enum call_flag {
    /* The callee was jumped to. The second frame is the function that the third one called. */
    CALL_IS_TAIL = 1,
    /* Of marks: */
    CALL_BEGINS = 2,        /* it is counted from here on */
    CALL_DROPPED = 4,       /* and no longer every call, since that cost too much */
    CALL_LATE = 8,          /* some process could run it before its probe was in place */
    CALL_OVERFLOWED = 16,   /* some calls found the table of counts full */
    CALL_REFUSED = 32,      /* it could not be probed, in some process or in any */
    CALL_ALSO_INLINED = 64, /* it has copies in other functions, which make no calls */
    /* A mark of its own, whose frame is an instruction with which a thread goes on after a probe.
     * The ticks that fall due in the last part of the trap are taken there. */
    CALL_RESUMES = 128,
    CALL_IN_CYCLE = 256, /* tail calls lead back to it, and those count for its first caller */
    /* Of a sample with a weight: these calls were not seen, but estimated from windows. */
    CALL_IS_EXTRAPOLATED = 512,
    /* Of marks again: */
    CALL_ESTIMATED = 1024,      /* it has such samples, which make up for CALL_DROPPED */
    CALL_UNDERESTIMATED = 2048, /* they are a lower bound */
    CALL_UNEVEN = 4096,         /* most of its windows saw no call */
    /* Reports find this, and no recording stores it: some process has samples in it and no call. */
    CALL_NOT_SEEN = 8192,
};

enum {
    CALL_LOWER_BOUND = CALL_DROPPED | CALL_LATE | CALL_OVERFLOWED | CALL_REFUSED |
                       CALL_UNDERESTIMATED | CALL_NOT_SEEN,
};

/* The entries of a log that tell what has no count start with this. */
#define CALL_LOG_PREFIX "cannot count "
