/* The recording that a command reads, and the filter and symbol flags that all such commands
 * share. */
#pragma once

#include "analysis/waits/waits.h"
#include "cli/options/symbol_options.h"

/* The first ids are those of enum filter_subject. A command numbers its own flags after these. */
enum {
    INPUT_OPTION_TIME = FILTER_SUBJECT_COUNT,
    INPUT_OPTION_FRAMES,
    INPUT_OPTION_SINCE,
    INPUT_OPTION_UNTIL,
    INPUT_OPTION_HOST,
    INPUT_OPTION_COUNT,
};

/* clang-format off */
#define INPUT_OPTIONS \
    {.help = "Filters (repeat one to mean \"any of\"; names may hold * and ?):"}, \
    {FILTER_PROCESS, 0, "process", "NAME|PID", "keep the samples of this process", true}, \
    {FILTER_THREAD, 0, "thread", "NAME|TID", "keep the samples of this thread", true}, \
    {FILTER_MODULE, 0, "module", "NAME", "keep stacks that pass through this binary", true}, \
    {FILTER_FUNCTION, 0, "function", "NAME", "keep stacks that pass through this function", true}, \
    {INPUT_OPTION_TIME, 0, "time", "FROM:TO", "keep these seconds from the start: 2:5, 30:, :1.5", true}, \
    {INPUT_OPTION_FRAMES, 0, "frames", "WHICH", \
     "all (the default); user, which gives the time in\n" \
     "system code to its caller; or user-plus-one, which\n" \
     "keeps the system function that was called", false}, \
    {.help = "For an agent's folder, or several recordings, which are merged:"}, \
    {INPUT_OPTION_SINCE, 0, "since", "TIME", \
     "keep what came after: 2h (ago), 03:15,\n\"yesterday 22:00\", 2026-03-01T03:15Z", false}, \
    {INPUT_OPTION_UNTIL, 0, "until", "TIME", "keep what came before", false}, \
    {INPUT_OPTION_HOST, 0, "host", "NAME", "keep the recordings of this machine", true}, \
    SYMBOL_OPTION_DEFINITIONS
/* clang-format on */

/* What a command looks at, and fails without. */
enum input_need {
    INPUT_CPU,
    INPUT_WAIT_STACKS, /* the profile weighs waits in place of CPU samples */
    INPUT_CALL_STACKS, /* and here counted calls */
    INPUT_CALL_GRAPH,  /* CPU samples but for `traps`, or counted calls */
    /* These fill in `waits` too, if the recording has any: */
    INPUT_WAITS,
    INPUT_IO, /* waits or disk requests */
    INPUT_EVENTS,
    INPUT_ANYTHING,
};

/* Starts zeroed, and borrows the command line's strings. */
struct input {
    const char *path; /* the first, which messages name */
    enum input_need need;
    struct filter filter;
    bool has_frames_option;
    bool drops_idle;   /* of INPUT_WAIT_STACKS */
    const char *event; /* of INPUT_CPU: the profile weighs this event in place of CPU samples */
    bool hides_system_if_software; /* from text, where all the events are the kernel's own */
    struct sample_sink *listener;  /* gets each sample as it is read; may be NULL */
    struct symbol_options symbols;
    struct option_use since;
    struct option_use until;
    struct recording_set set;
    struct tally tally;
    struct profile profile;
    struct waits waits;
    struct cost traps; /* the samples in probes */
};

/* Takes one of the INPUT_OPTIONS. */
MUST_CHECK struct error *input_take_option(struct input *input, const struct option_use *option);

/* Once all the flags are taken. `what` reads like "the recording to view". */
MUST_CHECK struct error *input_take_operands(struct input *input, const struct command_line *line,
                                             const char *what);

/* Turns --since and --until into the set's times. The call above does it too. */
MUST_CHECK struct error *input_settle_window(struct input *input, uint64_t now);

/* Refuses an output that is one of the inputs. */
MUST_CHECK struct error *input_check_output(const struct input *input, const char *output);

/* Once all the flags are taken. */
MUST_CHECK struct error *input_check_metric(const struct input *input);

/* Takes the value of --metric. */
MUST_CHECK struct error *input_take_metric(struct input *input, const struct option_use *option);

/* Fills in the tally, and warns if the recording is damaged. */
MUST_CHECK struct error *input_read(struct input *input);

/* Reads, adds names if a symbol flag asks for them, and then fills in the profile. Having no sample
 * to show is an error. */
MUST_CHECK struct error *input_analyse(struct input *input);

/* Adds the command that shows the recording's log. Returns the same error. */
struct error *input_point_to_log(const struct input *input, struct error *error);

void input_deinit(struct input *input);
