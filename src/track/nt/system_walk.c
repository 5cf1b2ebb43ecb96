#include "track/nt/system_walk.h"

#include "base/glob.h"

enum {
    MAX_WALK_FRAMES =
        192, /* the most frames that ETW gives: see "StackWalk_Event class" in its manual */
};

enum role {
    ROLE_NOT_KNOWN_YET,
    ROLE_NONE,
    ROLE_32_BIT_NTDLL, /* on a 64-bit system */
    ROLE_NTDLL,
    ROLE_WOW64,
    ROLE_WOW64_CPU,
    ROLE_COUNT,
};

static enum role role_at(struct mapping_tree images, uint64_t address)
{
    static const char *const patterns[ROLE_COUNT] = {
        [ROLE_32_BIT_NTDLL] = "*\\SysWOW64\\ntdll.dll",
        [ROLE_NTDLL] = "*\\ntdll.dll",
        [ROLE_WOW64] = "*\\wow64.dll",
        [ROLE_WOW64_CPU] = "*\\wow64cpu.dll",
    };
    const struct mapping *mapping = mapping_tree_find(images, address);
    struct loaded_module *entry = mapping ? mapping->owner : NULL;
    if (!entry)
        return ROLE_NONE;
    for (enum role role = ROLE_32_BIT_NTDLL; !entry->role && role < ROLE_COUNT; role++)
        entry->role = glob_matches(patterns[role], entry->module.path, true) ? role : 0;
    entry->role = entry->role ?: ROLE_NONE;
    return entry->role;
}

static bool starts_emulation(enum role role)
{
    return role == ROLE_WOW64 || role == ROLE_NTDLL;
}

static bool starts_thread(enum role role)
{
    return role == ROLE_32_BIT_NTDLL || role == ROLE_NTDLL;
}

/* A 32-bit thread has a 64-bit stack too, and Windows gives all of that first. Its frames outside
 * wow64cpu.dll started the 32-bit code, and were not called by it. False if no 32-bit half follows.
 */
static bool join_halves(struct mapping_tree images, const struct event_stack *stack,
                        struct snapshot *snapshot)
{
    size_t first = stack->user_frame_count;
    while (first && role_at(images, stack->user_frames[first - 1]) != ROLE_WOW64_CPU)
        first--;
    size_t end = first;
    while (first && end < stack->user_frame_count &&
           starts_emulation(role_at(images, stack->user_frames[end])))
        end++;
    snapshot->skipped_from = first;
    snapshot->skipped_count = end - first;
    return end < stack->user_frame_count;
}

void system_walk_check(struct mapping_tree images, const struct event_stack *stack,
                       struct snapshot *snapshot)
{
    bool is_32_bit = snapshot->word_size == 4;
    size_t count = stack->user_frame_count;
    bool is_whole = !count && stack->kernel_frame_count < MAX_WALK_FRAMES;
    if (count && (!is_32_bit || join_halves(images, stack, snapshot)))
        is_whole = count > 1 && count < MAX_WALK_FRAMES &&
                   starts_thread(role_at(images, stack->user_frames[count - 1]));
    snapshot->walked_end = is_whole ? STACK_WHOLE : STACK_CUT_SYSTEM_WALK;
    snapshot->is_approximate = is_32_bit;
}
