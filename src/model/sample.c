#include "model/sample.h"

#include <string.h>

static const struct {
    const char *key;
    const char *text;
} ends[STACK_END_COUNT] = {
    [STACK_WHOLE] = {"whole", "whole"},
    [STACK_CUT_OTHER] = {"other", "cut for a reason that this version does not know"},
    [STACK_CUT_FRAME_LIMIT] = {"frame_limit", "more frames than --max-frames"},
    [STACK_CUT_COPY_LIMIT] = {"copy_limit", "deeper than the part of the stack that was copied"},
    [STACK_CUT_UNREADABLE] = {"unreadable", "a page of the stack could not be read"},
    [STACK_CUT_NO_UNWIND_INFO] = {"no_unwind_info", "code without unwind information"},
    [STACK_CUT_BAD_UNWIND_INFO] = {"bad_unwind_info", "unwind information that leads nowhere"},
    [STACK_CUT_NO_MAPPING] = {"no_mapping", "an address in no known code"},
    [STACK_CUT_NO_FILE] = {"no_file", "a binary that could not be read; see the log"},
    [STACK_CUT_SWITCHED] = {"switched", "the code had switched to another stack"},
    [STACK_CUT_SYSTEM_WALK] = {"system_walk", "Windows ended its own walk early"},
    [STACK_CUT_NO_STACK] = {"no_stack", "the sample came without a stack"},
    [STACK_CUT_REPLACED] = {"replaced",
                            "generated code that was gone, or may have been, when it was read"},
    [STACK_CUT_LOST_KEY] = {"lost_key", "the trace lacks the events that define their stack key"},
    [STACK_CUT_PRECISE] = {"precise", "a precise event has an exact address and no callers"},
    [STACK_CUT_LOST_MAPPINGS] = {"lost_mappings", "records of which code was loaded were lost"},
    [STACK_CUT_BUDGET] = {"too_many_stacks", "too many distinct stacks for one report; take a "
                                             "shorter time, or lower -F or --max-frames"},
    [STACK_CUT_RUNTIME_FRAMES] = {"runtime_frames",
                                  "a runtime's own frames were not copied, or were changing"},
};

const char *stack_end_key(enum stack_end end)
{
    return ends[end].key;
}

const char *stack_end_text(enum stack_end end)
{
    return ends[end].text;
}

const char *thread_role(const struct thread *thread)
{
    size_t length = strlen(thread->process_name);
    if (!length || strncmp(thread->name, thread->process_name, length) != 0)
        return NULL;
    return strncmp(thread->name + length, ": ", 2) == 0 ? thread->name + length + 2 : NULL;
}
