#include "analysis/calls/call_notes.h"

#include <stddef.h>

const struct call_note_text call_notes[NOTE_COUNT] = {
    [NOTE_ESTIMATE] = {CALL_ESTIMATED, "estimate",
                       "too hot for --call-budget, so it was counted in short windows",
                       "an estimate: counted in short windows"},
    [NOTE_TOO_LOW] = {CALL_UNDERESTIMATED, "too low",
                      "a lower bound: windows slowed it too much to tell its pace, or missed its "
                      "threads",
                      "at least: windows could not tell its pace"},
    [NOTE_UNEVEN] = {CALL_UNEVEN, "uneven",
                     "most windows saw no call, so the estimate may be far off either way",
                     "uneven: most windows saw no call"},
    [NOTE_DROPPED] = {CALL_DROPPED, "dropped",
                      "a lower bound: counting stopped, and no window gave an estimate",
                      "at least: counting cost too much, and stopped"},
    [NOTE_LATE] = {CALL_LATE, "late",
                   "a lower bound: a new process or library ran before its probes were in",
                   "at least: it ran before its probe was in"},
    [NOTE_OVERFLOWED] = {CALL_OVERFLOWED, "overflowed",
                         "a lower bound: there were too many threads and call sites",
                         "at least: too many threads and call sites"},
    [NOTE_REFUSED] = {CALL_REFUSED, "refused",
                      "it could not be probed, in some process or in any; see --view log",
                      "could not be probed everywhere"},
    [NOTE_NOT_SEEN] = {CALL_NOT_SEEN, "no call seen",
                       "a lower bound: a process has samples in it, from an earlier or a missed "
                       "call",
                       "at least: it has samples, but no call was seen"},
    [NOTE_INLINED] = {0, "inlined", "copied into its caller, so it has time but makes no call",
                      NULL},
    [NOTE_ALSO_INLINED] = {CALL_ALSO_INLINED, "also inlined",
                           "its inlined copies add to its time, but not to its calls",
                           "also inlined, and those copies make no calls"},
    [NOTE_TAIL] = {0, "tail call", "reached by a jump from this caller, which then is in no stack",
                   NULL},
    [NOTE_CYCLE] = {CALL_IN_CYCLE, "cycle",
                    "tail calls lead back to it, and count for the caller that began them",
                    "in a cycle of tail calls"},
};
