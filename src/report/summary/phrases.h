/* The wording and the limits of the summary's lines that depend on the filter. The page fills in
 * the same formats under its own filters, so they take only %s, and export/page/judgements.c lists
 * each. */
#pragma once

enum {
    SUMMARY_MAX_MODULES = 3, /* named in one line */
    /* The last samples of a process that exits have no CPU clock reading to be checked against. The
     * summary says so once they are more than one part in this many. */
    SUMMARY_UNCHECKED_DIVISOR = 20,
    /* A recording is poor if more than one part in this many is lost, cut or guessed, */
    SUMMARY_FLAWED_DIVISOR = 100,
    /* or more than this part of its frames has no name, or of its CPU time no sample. */
    SUMMARY_UNEXPLAINED_DIVISOR = 10,
};

#define LABEL_COLLECTED "Collected"
#define PHRASE_SOME_SAMPLES "%s of %s samples"
#define PHRASE_WITH_WAITS "%s on a CPU and %s of waits"

#define LABEL_CPU_TIME "CPU time"
#define PHRASE_CPU_TIME "%s: %s user, %s kernel%s"
#define PHRASE_UNSAMPLED ", %s unsampled"

#define LABEL_CPU_CLOCK "System's count"
#define PHRASE_CPU_CLOCK "%s, of which the samples explain %s%%%s"
#define PHRASE_UNCHECKED "; %s of samples could not be checked"

#define PHRASE_BOTH_SHARES "%s of CPU time, %s of wait time"
#define PHRASE_CAUSE "%s (%s): %s" /* the share, the count and the cause */
#define PHRASE_MORE " and %s more"

#define LABEL_WHOLE_STACKS "Whole stacks"
#define LABEL_CUT "  cut"

#define LABEL_NAMED_FRAMES "Named frames"
#define LABEL_UNNAMED "  unnamed"
#define LABEL_UNNAMED_IN "  unnamed in"
#define LABEL_UNNAMED_IN_WAITS "  of waits, in"
#define PHRASE_ADVICE "for %s, %s"

#define LABEL_GUESSED_FRAMES "Guessed frames"
#define PHRASE_NO_GUESSES "none"
#define PHRASE_GUESSES "%s, in %s of stacks: found without an unwind table"
#define PHRASE_GUESSES_IN_BOTH \
    "%s; the stacks that hold them have %s: found without an unwind table"
