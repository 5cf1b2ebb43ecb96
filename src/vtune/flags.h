/* The flags that VTune has, and what becomes of each here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum vtune_id {
    /* The actions: */
    VTUNE_COLLECT,
    VTUNE_COLLECT_WITH,
    VTUNE_REPORT,
    VTUNE_COMMAND,
    VTUNE_FINALIZE,
    VTUNE_HELP,
    VTUNE_VERSION,
    VTUNE_LAST_ACTION = VTUNE_VERSION,

    VTUNE_RESULT_DIR,
    VTUNE_USER_DATA_DIR,
    VTUNE_QUIET,
    VTUNE_SEARCH_DIR,
    VTUNE_CALL_STACK_MODE,
    VTUNE_INLINE_MODE,

    VTUNE_TARGET_PID,
    VTUNE_TARGET_PROCESS,
    VTUNE_ANALYZE_SYSTEM,
    VTUNE_FOLLOW_CHILD,
    VTUNE_APP_WORKING_DIR,
    VTUNE_RETURN_APP_EXITCODE,
    VTUNE_DURATION,
    VTUNE_START_PAUSED,
    VTUNE_RESUME_AFTER,
    VTUNE_KNOB,
    VTUNE_SUMMARY,
    VTUNE_ENGINE,

    VTUNE_FORMAT,
    VTUNE_CSV_DELIMITER,
    VTUNE_GROUP_BY,
    VTUNE_FILTER,
    VTUNE_TIME_FILTER,
    VTUNE_COLUMN,
    VTUNE_SORT_ASC,
    VTUNE_SORT_DESC,
    VTUNE_LIMIT,
    VTUNE_THRESHOLD,
    VTUNE_SHOW_AS,
    VTUNE_REPORT_OUTPUT,
    VTUNE_REPORT_KNOB,

    VTUNE_IGNORED, /* it cannot matter here */
    VTUNE_REFUSED, /* it would change the result */
};

/* The actions that a flag goes with. A flag that is for none is an action itself. */
enum {
    VTUNE_FOR_COLLECT = 1 << VTUNE_COLLECT | 1 << VTUNE_COLLECT_WITH,
    VTUNE_FOR_REPORT = 1 << VTUNE_REPORT,
    VTUNE_FOR_DATA = VTUNE_FOR_COLLECT | VTUNE_FOR_REPORT | 1 << VTUNE_FINALIZE,
    VTUNE_FOR_ALL = (1 << (VTUNE_LAST_ACTION + 1)) - 1,
};

struct vtune_flag {
    const char *name;
    char letter;             /* or 0 */
    const char *placeholder; /* NULL for a switch, which also has a form that starts with no- */
    enum vtune_id id;
    unsigned actions;
    /* Its help; or why it is ignored; or if it is refused, the nearest thing that works. */
    const char *text;
    const char *harmless; /* the value with which a refused flag asks for what happens anyway */
};

extern const struct vtune_flag vtune_flags[];
extern const size_t vtune_flag_count;
