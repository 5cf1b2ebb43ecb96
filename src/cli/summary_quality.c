/* The summary's lines on whole stacks, named frames and guessed frames. */
#include <stdio.h>
#include <string.h>

#include "cli/summary_parts.h"

enum {
    MAX_MODULES = 3,
};

/* They stay apart, since threads that wait would outweigh any number of cut CPU samples. */
struct qualities {
    struct quality cpu;
    struct quality waits;
};

struct shares {
    uint64_t count;
    char text[96]; /* "5.0%", or with both kinds "5.0% of CPU time, 0.1% of wait time" */
};

static struct shares shares_of(struct cost cpu, struct cost all_cpu, struct cost waits,
                               struct cost all_waits)
{
    struct shares shares = {.count = cpu.samples + waits.samples};
    struct number of_cpu = number_share(cpu.weight, all_cpu.weight);
    struct number of_waits = number_share(waits.weight, all_waits.weight);
    if (all_cpu.samples && all_waits.samples)
        snprintf(shares.text, sizeof(shares.text), "%s of CPU time, %s of wait time", of_cpu.text,
                 of_waits.text);
    else
        snprintf(shares.text, sizeof(shares.text), "%s",
                 all_waits.samples ? of_waits.text : of_cpu.text);
    return shares;
}

#define SHARES(both, part, whole) \
    shares_of((both)->cpu.part, (both)->cpu.whole, (both)->waits.part, (both)->waits.whole)

static void add_stacks(const struct view *view, const struct qualities *both)
{
    summary_add_line(view, "Whole stacks", "%s",
                     SHARES(both, stacks_by_end[STACK_WHOLE], stacks).text);
    for (enum stack_end end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++) {
        struct shares cut = SHARES(both, stacks_by_end[end], stacks);
        if (cut.count)
            summary_add_line(view, "  cut", "%s (%s): %s", cut.text, number_count(cut.count).text,
                             stack_end_text(end));
    }
}

static void add_unnamed_modules(const struct view *view, const struct quality *quality,
                                const char *label)
{
    CLEANUP(buffer_deinit) struct buffer list = {0};
    size_t count = quality->unnamed_modules.count;
    for (size_t index = 0; index < LESSER(count, MAX_MODULES); index++) {
        const struct unnamed_module *entry = &quality->unnamed_modules.items[index];
        buffer_format(&list, "%s%s (%s)", index ? ", " : "", entry->module->name,
                      number_share(entry->frames.weight, quality->frames.weight).text);
    }
    if (count > MAX_MODULES)
        buffer_format(&list, " and %s more", number_count(count - MAX_MODULES).text);
    if (count)
        summary_add_line(view, label, "%s", buffer_string(&list));
}

static bool has_unnamed_system_files(const struct quality *quality)
{
    array_each (entry, &quality->unnamed_modules) {
        if (entry->module->system && entry->module->path[0] != '[')
            return true;
    }
    return false;
}

/* For unnamed frames in the system's own files; or NULL. */
static const char *advice_on_names(const struct input *input)
{
    return !input->symbols.servers.count && recording_is_from_windows(&input->tally.recording)
               ? "for Windows' own modules, report with --symbol-server microsoft"
               : NULL;
}

#define APPROXIMATE "those stacks are approximate: a caller may be missing"

static const char *advice_on_guesses(const struct recording *recording)
{
    if (strcmp(recording->header.engine, "etw") == 0)
        return APPROXIMATE
            ". ETW follows frame pointers in 32-bit code; --engine suspend uses its PDBs";
    if (recording_is_from_windows(recording))
        return APPROXIMATE
            ". For 32-bit code, PDBs mend that, but only if they are there while recording";
    return APPROXIMATE;
}

static void add_frames(const struct view *view, const struct qualities *both)
{
    summary_add_line(view, "Named frames", "%s", SHARES(both, named_frames, frames).text);
    for (enum unnamed_cause cause = 0; cause < UNNAMED_CAUSE_COUNT; cause++) {
        struct shares unnamed = SHARES(both, unnamed_by_cause[cause], frames);
        if (unnamed.count)
            summary_add_line(view, "  unnamed", "%s (%s): %s", unnamed.text,
                             number_count(unnamed.count).text, unnamed_cause_text(cause));
    }
    add_unnamed_modules(view, &both->cpu, "  unnamed in");
    add_unnamed_modules(view, &both->waits,
                        both->cpu.stacks.samples ? "  of waits, in" : "  unnamed in");
    const char *advice = advice_on_names(view->input);
    if (advice && (has_unnamed_system_files(&both->cpu) || has_unnamed_system_files(&both->waits)))
        summary_add_line(view, "", "%s", advice);
}

static void add_guesses(const struct view *view, const struct qualities *both)
{
    const struct recording *recording = view->input->profile.recording;
    struct shares frames = SHARES(both, guessed_frames, frames);
    struct shares stacks = SHARES(both, guessed_stacks, stacks);
    if (!frames.count) {
        summary_add_line(view, "Guessed frames", "none");
        return;
    }
    bool has_both = both->cpu.stacks.samples && both->waits.stacks.samples;
    summary_add_line(view, "Guessed frames", "%s%s%s%s: found without an unwind table", frames.text,
                     has_both ? "; the stacks that hold them have " : ", in ", stacks.text,
                     has_both ? "" : " of stacks");
    summary_add_line(view, "", "%s", advice_on_guesses(recording));
}

void summary_quality_lines(const struct view *view)
{
    const struct profile *profile = &view->input->profile;
    AUTO_ARRAY tally_entries waits = waits_entries(&view->input->waits, true);
    if (!profile->total.samples && !waits.count)
        return;
    struct qualities both;
    quality_init(&both.cpu, profile, &profile->selection.entries);
    quality_init(&both.waits, profile, &waits);
    add_stacks(view, &both);
    add_frames(view, &both);
    add_guesses(view, &both);
    quality_deinit(&both.cpu);
    quality_deinit(&both.waits);
}

void summary_quality_write_terms(const struct input *input, struct json *json)
{
    json_open(json, "stackEnds", '[');
    for (enum stack_end end = 0; end < STACK_END_COUNT; end++)
        json_string(json, NULL, stack_end_text(end));
    json_close(json, ']');
    json_open(json, "unnamedCauses", '[');
    for (enum unnamed_cause cause = 0; cause < UNNAMED_CAUSE_COUNT; cause++)
        json_string(json, NULL, unnamed_cause_text(cause));
    json_close(json, ']');
    json_string(json, "adviceOnNames", advice_on_names(input));
    json_string(json, "adviceOnGuesses", advice_on_guesses(&input->tally.recording));
}
