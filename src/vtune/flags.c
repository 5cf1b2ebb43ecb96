#include "vtune/flags.h"

#include "base/compiler.h"

#define COLLECT VTUNE_FOR_COLLECT
#define REPORT VTUNE_FOR_REPORT
#define DATA VTUNE_FOR_DATA
#define ALL VTUNE_FOR_ALL

#define ON_THAT_MACHINE "run stackout on that machine, and copy the result folder back"
#define IN_THE_GUEST "run stackout in the guest, where it needs no counters"

const struct vtune_flag vtune_flags[] = {
    {"collect", 'c', "ANALYSIS", VTUNE_COLLECT, 0, "hotspots, threading or uarch-exploration",
     NULL},
    {"collect-with", 0, "COLLECTOR", VTUNE_COLLECT_WITH, 0, "runss or runsa", NULL},
    {"report", 'R', "REPORT", VTUNE_REPORT, 0,
     "summary, hotspots, top-down, callstacks,\ngprof-cc or hw-events", NULL},
    {"command", 'C', "ORDER", VTUNE_COMMAND, 0, "pause, resume, stop, detach, status or mark",
     NULL},
    {"finalize", 'I', NULL, VTUNE_FINALIZE, 0, "keep the names from -search-dir in the result",
     NULL},
    {"help", 'h', NULL, VTUNE_HELP, 0, "show this, or with an action its options", NULL},
    {"version", 'V', NULL, VTUNE_VERSION, 0, "show stackout's version", NULL},
    {"import", 0, "FILE", VTUNE_REFUSED, 0, "for a Windows trace: stackout import TRACE.etl", NULL},
    {"archive", 0, NULL, VTUNE_REFUSED, 0, "copy the result folder, which needs no binaries", NULL},

    {"result-dir", 'r', "DIR", VTUNE_RESULT_DIR, ALL,
     "the result (default r@@@{at}: a new one to\ncollect, and else the latest)", NULL},
    {"user-data-dir", 0, "DIR", VTUNE_USER_DATA_DIR, ALL, "the folder that holds the results",
     NULL},
    {"quiet", 'q', NULL, VTUNE_QUIET, ALL, "print no notices", NULL},
    {"search-dir", 0, "DIR", VTUNE_SEARCH_DIR, DATA, "look for PDBs and debug files here", NULL},
    {"call-stack-mode", 0, "MODE", VTUNE_CALL_STACK_MODE, DATA,
     "all, user-only or user-plus-one (the default)", NULL},
    {"inline-mode", 0, "on|off", VTUNE_INLINE_MODE, DATA, "show inlined calls (default on)", NULL},

    {"target-pid", 0, "PID", VTUNE_TARGET_PID, COLLECT, "attach to this process", NULL},
    {"target-process", 0, "NAME", VTUNE_TARGET_PROCESS, COLLECT, "attach to all of this name",
     NULL},
    {"analyze-system", 0, NULL, VTUNE_ANALYZE_SYSTEM, COLLECT,
     "sample every process, until the target ends", NULL},
    {"follow-child", 0, NULL, VTUNE_FOLLOW_CHILD, COLLECT, "the default; or -no-follow-child",
     NULL},
    {"app-working-dir", 0, "DIR", VTUNE_APP_WORKING_DIR, COLLECT, "start COMMAND there", NULL},
    {"return-app-exitcode", 0, NULL, VTUNE_RETURN_APP_EXITCODE, COLLECT, "exit as COMMAND did",
     NULL},
    {"duration", 'd', "SECONDS", VTUNE_DURATION, COLLECT,
     "how long, with the pauses (default unlimited)", NULL},
    {"start-paused", 0, NULL, VTUNE_START_PAUSED, COLLECT, "wait for -command resume", NULL},
    {"resume-after", 0, "SECONDS", VTUNE_RESUME_AFTER, COLLECT, "start paused, for this long",
     NULL},
    {"knob", 'k', "NAME=VALUE", VTUNE_KNOB, COLLECT,
     "sampling-interval (ms), sampling-mode,\nenable-stack-collection or event-config", NULL},
    {"summary", 0, NULL, VTUNE_SUMMARY, COLLECT, "the default; or -no-summary", NULL},
    {"auto-finalize", 0, NULL, VTUNE_SUMMARY, COLLECT, "the same as -summary", NULL},
    {"engine", 0, "NAME", VTUNE_ENGINE, COLLECT, "stackout's own, as in stackout record", NULL},

    {"format", 0, "text|csv", VTUNE_FORMAT, REPORT, "the default is text", NULL},
    {"csv-delimiter", 0, "TEXT", VTUNE_CSV_DELIMITER, REPORT,
     "comma (the default), tab, semicolon, colon\nor any text", NULL},
    {"group-by", 0, "NAME,...", VTUNE_GROUP_BY, REPORT, "what a row stands for; ? lists them",
     NULL},
    {"filter", 0, "NAME=VALUE", VTUNE_FILTER, REPORT, "keep these, or with != drop them", NULL},
    {"time-filter", 0, "FROM:TO", VTUNE_TIME_FILTER, REPORT, "keep these seconds", NULL},
    {"column", 0, "TEXT,...", VTUNE_COLUMN, REPORT, "keep the columns that hold this text", NULL},
    {"sort-asc", 's', "COLUMN,...", VTUNE_SORT_ASC, REPORT, "the least first", NULL},
    {"sort-desc", 'S', "COLUMN,...", VTUNE_SORT_DESC, REPORT, "the greatest first", NULL},
    {"limit", 0, "N", VTUNE_LIMIT, REPORT, "give at most N rows", NULL},
    {"cumulative-threshold-percent", 0, "N", VTUNE_THRESHOLD, REPORT,
     "stop once the rows make up this share", NULL},
    {"show-as", 0, "HOW", VTUNE_SHOW_AS, REPORT, "values, percent or samples", NULL},
    {"report-output", 0, "FILE", VTUNE_REPORT_OUTPUT, REPORT, "write there", NULL},
    {"report-knob", 0, "NAME=VALUE", VTUNE_REPORT_KNOB, REPORT, "show-issues", NULL},

    {"verbose", 'v', NULL, VTUNE_IGNORED, ALL, "stackout report RESULT --view log says more", NULL},
    {"source-search-dir", 0, "DIR", VTUNE_IGNORED, DATA, "no report shows source text", NULL},
    {"finalization-mode", 0, "MODE", VTUNE_IGNORED, DATA, "names are found while collecting", NULL},
    {"discard-raw-data", 0, NULL, VTUNE_IGNORED, DATA, "no raw data is kept", NULL},
    {"data-limit", 0, "MB", VTUNE_IGNORED, COLLECT, "a sample takes a few bytes", NULL},
    {"target-duration-type", 0, "TYPE", VTUNE_IGNORED, COLLECT, "one rate serves any length", NULL},
    {"mrte-mode", 0, "MODE", VTUNE_IGNORED, COLLECT, "managed and native code show together", NULL},
    {"allow-multiple-runs", 0, NULL, VTUNE_IGNORED, COLLECT, "events share the counters", NULL},
    {"run-pass-thru", 0, "OPTION", VTUNE_IGNORED, COLLECT, "nothing runs inside the target", NULL},
    {"report-width", 0, "N", VTUNE_IGNORED, REPORT, "no name is cut", NULL},

    {"cpu-mask", 0, "CPUS", VTUNE_REFUSED, COLLECT,
     "collect on all CPUs, and choose threads with -filter thread-id=TID", "all"},
    {"ring-buffer", 0, "SECONDS", VTUNE_REFUSED, COLLECT,
     "collect it all, and report on the end with -time-filter", "0"},
    {"strategy", 0, "RULES", VTUNE_REFUSED, COLLECT,
     "use -no-follow-child, or report with -filter process=NAME", ":trace:trace"},
    {"trace-mpi", 0, NULL, VTUNE_REFUSED, COLLECT, "give each rank its own -result-dir", "false"},
    {"custom-collector", 0, "COMMAND", VTUNE_REFUSED, COLLECT,
     "run it yourself, and note its phases with -command mark", NULL},
    {"target-system", 0, "SYSTEM", VTUNE_REFUSED, ALL, ON_THAT_MACHINE, NULL},
    {"target-install-dir", 0, "DIR", VTUNE_REFUSED, COLLECT, ON_THAT_MACHINE, NULL},
    {"target-tmp-dir", 0, "DIR", VTUNE_REFUSED, COLLECT, ON_THAT_MACHINE, NULL},
    {"unplugged-mode", 0, NULL, VTUNE_REFUSED, COLLECT, ON_THAT_MACHINE, "false"},
    {"analyze-kvm-guest", 0, NULL, VTUNE_REFUSED, COLLECT, IN_THE_GUEST, "false"},
    {"kvm-guest-kallsyms", 0, "FILE", VTUNE_REFUSED, COLLECT, IN_THE_GUEST, NULL},
    {"kvm-guest-modules", 0, "FILE", VTUNE_REFUSED, COLLECT, IN_THE_GUEST, NULL},
    {"option-file", 0, "FILE", VTUNE_REFUSED, ALL, "put its options on the command line", NULL},
    {"loop-mode", 0, "MODE", VTUNE_REFUSED, DATA, "use -group-by source-line", "function-only"},
    {"source-object", 0, "OBJECT", VTUNE_REFUSED, REPORT,
     "use -group-by source-line -filter function=NAME", NULL},
};

const size_t vtune_flag_count = COUNT_OF(vtune_flags);
