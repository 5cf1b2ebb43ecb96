/* A rule that says that the functions which it names, and all that they call, handle an exception.
 */
#pragma once

enum throw_step {
    THROW_RAISES,  /* it builds the exception, or starts it on its way */
    THROW_UNWINDS, /* it takes the exception on from a frame that did not catch it */
    THROW_CATCHES,
    THROW_STEP_COUNT,
};

enum throw_rule_flag {
    /* A catch or finally block may run below it. That is the program's own work. */
    THROW_RUNS_HANDLERS = 1 << 0,
    /* What it calls is such a block, even in its own module. */
    THROW_CALLS_HANDLER = 1 << 1,
    /* It is a constructor, and its name up to the last dot is the exception's type. */
    THROW_NAMES_TYPE = 1 << 2,
};

/* A list of rules ends with a zeroed one. A function takes the first rule that names it. */
struct throw_rule {
    const char *functions; /* patterns, separated by spaces */
    enum throw_step step;
    unsigned flags;
    const char *modules; /* patterns too; NULL for any */
};
