/* The summary's lines on whole stacks, named frames and guessed frames. */
#include <stdio.h>
#include <string.h>

#include "base/glob.h"
#include "cli/summary_parts.h"
#include "report/summary/phrases.h"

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
        snprintf(shares.text, sizeof(shares.text), PHRASE_BOTH_SHARES, of_cpu.text, of_waits.text);
    else
        snprintf(shares.text, sizeof(shares.text), "%s",
                 all_waits.samples ? of_waits.text : of_cpu.text);
    return shares;
}

#define SHARES(both, part, whole) \
    shares_of((both)->cpu.part, (both)->cpu.whole, (both)->waits.part, (both)->waits.whole)

static void add_stacks(const struct view *view, const struct qualities *both)
{
    summary_add_line(view, LABEL_WHOLE_STACKS, "%s",
                     SHARES(both, stacks_by_end[STACK_WHOLE], stacks).text);
    for (enum stack_end end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++) {
        struct shares cut = SHARES(both, stacks_by_end[end], stacks);
        if (cut.count)
            summary_add_line(view, LABEL_CUT, PHRASE_CAUSE, cut.text, number_count(cut.count).text,
                             stack_end_text(end));
    }
}

static void add_unnamed_modules(const struct view *view, const struct quality *quality,
                                const char *label)
{
    CLEANUP(buffer_deinit) struct buffer list = {0};
    size_t count = quality->unnamed_modules.count;
    for (size_t index = 0; index < MIN(count, SUMMARY_MAX_MODULES); index++) {
        const struct unnamed_module *entry = &quality->unnamed_modules.items[index];
        buffer_format(&list, "%s%s (%s)", index ? ", " : "", entry->module->name,
                      number_share(entry->frames.weight, quality->frames.weight).text);
    }
    if (count > SUMMARY_MAX_MODULES)
        buffer_format(&list, PHRASE_MORE, number_count(count - SUMMARY_MAX_MODULES).text);
    if (count)
        summary_add_line(view, label, "%s", buffer_string(&list));
}

/* NULL for none. A server that this command has asked is not suggested again. */
static const char *advice_on_names(const struct input *input, enum symbol_advice advice)
{
    return advice == SYMBOL_ADVICE_MICROSOFT && input->symbols.servers.count
               ? NULL
               : symbol_advice_text(advice);
}

/* One line for each kind of advice, which names the heaviest modules that it is for. */
static void add_advice(const struct view *view, const struct qualities *both)
{
    const struct catalog *catalog = &view->input->profile.catalog;
    AUTO_FREE bool *is_listed = heap_allocate(catalog->modules.count, sizeof(*is_listed));
    struct buffer names[SYMBOL_ADVICE_COUNT] = {0};
    size_t counts[SYMBOL_ADVICE_COUNT] = {0};
    AUTO_ARRAY ARRAY(enum symbol_advice) order = {0};
    const struct quality *qualities[] = {&both->cpu, &both->waits};
    for (size_t index = 0; index < COUNT_OF(qualities); index++) {
        array_each (entry, &qualities[index]->unnamed_modules) {
            enum symbol_advice advice = entry->module->advice;
            bool *was_listed = &is_listed[entry->module - catalog->modules.items];
            if (*was_listed || !advice_on_names(view->input, advice))
                continue;
            *was_listed = true;
            if (!counts[advice])
                array_push(&order, advice);
            if (counts[advice]++ < SUMMARY_MAX_MODULES)
                buffer_format(&names[advice], "%s%s", counts[advice] > 1 ? ", " : "",
                              entry->module->name);
        }
    }
    array_each (advice, &order) {
        if (counts[*advice] > SUMMARY_MAX_MODULES)
            buffer_format(&names[*advice], PHRASE_MORE,
                          number_count(counts[*advice] - SUMMARY_MAX_MODULES).text);
        summary_add_line(view, "", PHRASE_ADVICE, buffer_string(&names[*advice]),
                         advice_on_names(view->input, *advice));
        buffer_deinit(&names[*advice]);
    }
}

/* A frame is guessed when the code that it called has no table. stackout.exe is x64, so each 32-bit
 * stack that it walks itself starts in SysWOW64. */
static bool has_guesses_in_32_bit_images(const struct recording *recording)
{
    AUTO_FREE bool *is_wow64 = heap_allocate(recording->modules.count, sizeof(*is_wow64));
    for (size_t index = 1; index < recording->modules.count; index++)
        is_wow64[index] =
            glob_matches("*\\SysWOW64\\*", recording->modules.items[index].path, true);
    AUTO_FREE bool *is_32_bit = heap_allocate(recording->stacks.count, sizeof(*is_32_bit));
    const struct stack_node *nodes = recording->stacks.items;
    for (size_t node = 1; node < recording->stacks.count; node++) {
        uint32_t parent = nodes[node].parent,
                 module = recording->frames.items[nodes[node].frame].frame.module;
        is_32_bit[node] = is_32_bit[parent] || is_wow64[module];
        if (is_32_bit[node] && recording->frames.items[nodes[parent].frame].frame.guessed &&
            module_is_pe(&recording->modules.items[module]))
            return true;
    }
    return false;
}

#define APPROXIMATE "those stacks are approximate: a caller may be missing"

static const char *advice_on_guesses(const struct recording *recording)
{
    /* Windows' own walk is marked as guessed only in 32-bit processes. */
    if (strcmp(recording->header.engine, "etw") == 0)
        return APPROXIMATE
            ". ETW follows frame pointers in 32-bit code; --engine suspend uses its PDBs";
    if (has_guesses_in_32_bit_images(recording))
        return APPROXIMATE
            ". For 32-bit code, PDBs mend that, but only if they are there while recording";
    return APPROXIMATE;
}

static void add_frames(const struct view *view, const struct qualities *both)
{
    summary_add_line(view, LABEL_NAMED_FRAMES, "%s", SHARES(both, named_frames, frames).text);
    for (enum unnamed_cause cause = 0; cause < UNNAMED_CAUSE_COUNT; cause++) {
        struct shares unnamed = SHARES(both, unnamed_by_cause[cause], frames);
        if (unnamed.count)
            summary_add_line(view, LABEL_UNNAMED, PHRASE_CAUSE, unnamed.text,
                             number_count(unnamed.count).text, unnamed_cause_text(cause));
    }
    add_unnamed_modules(view, &both->cpu, LABEL_UNNAMED_IN);
    add_unnamed_modules(view, &both->waits,
                        both->cpu.stacks.samples ? LABEL_UNNAMED_IN_WAITS : LABEL_UNNAMED_IN);
    add_advice(view, both);
}

static void add_guesses(const struct view *view, const struct qualities *both)
{
    const struct recording *recording = view->input->profile.recording;
    struct shares frames = SHARES(both, guessed_frames, frames);
    struct shares stacks = SHARES(both, guessed_stacks, stacks);
    if (!frames.count) {
        summary_add_line(view, LABEL_GUESSED_FRAMES, PHRASE_NO_GUESSES);
        return;
    }
    bool has_both = both->cpu.stacks.samples && both->waits.stacks.samples;
    summary_add_line(view, LABEL_GUESSED_FRAMES, has_both ? PHRASE_GUESSES_IN_BOTH : PHRASE_GUESSES,
                     frames.text, stacks.text);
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
    json_open(json, "adviceOnNames", '[');
    for (enum symbol_advice advice = 0; advice < SYMBOL_ADVICE_COUNT; advice++)
        json_string(json, NULL, advice_on_names(input, advice));
    json_close(json, ']');
    json_string(json, "adviceOnGuesses", advice_on_guesses(&input->tally.recording));
}
