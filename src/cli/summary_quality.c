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

static bool lacks_names_of_windows(const struct view *view, const struct quality *quality)
{
    bool lacks_system_names = false;
    array_each (entry, &quality->unnamed_modules)
        lacks_system_names |= entry->module->system && entry->module->path[0] != '[';
    return lacks_system_names && !view->input->symbols.servers.count &&
           recording_is_from_windows(view->input->profile.recording);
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
    if (lacks_names_of_windows(view, &both->cpu) || lacks_names_of_windows(view, &both->waits))
        summary_add_line(view, "",
                         "for Windows' own modules, report with --symbol-server microsoft");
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
    const char *remedy = "";
    if (strcmp(recording->header.engine, "etw") == 0)
        remedy = ". ETW follows frame pointers in 32-bit code; --engine suspend uses its PDBs";
    else if (recording_is_from_windows(recording))
        remedy = ". For 32-bit code, PDBs mend that, but only if they are there while recording";
    summary_add_line(view, "", "those stacks are approximate: a caller may be missing%s", remedy);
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
