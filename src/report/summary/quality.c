/* The summary's part on whole stacks, named frames and guessed frames. */
#include <stdio.h>
#include <string.h>

#include "analysis/quality.h"
#include "analysis/system_code.h"
#include "base/glob.h"
#include "report/summary/cut_causes.h"
#include "report/summary/parts.h"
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

static bool has_few_cuts(const struct quality *quality)
{
    uint64_t all = quality->stacks.weight;
    return all - quality->stacks_by_end[STACK_WHOLE].weight <= all / SUMMARY_FLAWED_DIVISOR;
}

static bool has_few_guesses(const struct quality *quality)
{
    return quality->guessed_stacks.weight <= quality->stacks.weight / SUMMARY_FLAWED_DIVISOR;
}

/* The smaller of the two shares. */
static struct number worse_share(struct cost cpu, struct cost all_cpu, struct cost waits,
                                 struct cost all_waits)
{
    bool is_cpu = !all_waits.weight ||
                  (all_cpu.weight && (double)cpu.weight / (double)all_cpu.weight <=
                                         (double)waits.weight / (double)all_waits.weight);
    return is_cpu ? number_share(cpu.weight, all_cpu.weight)
                  : number_share(waits.weight, all_waits.weight);
}

#define WORSE_SHARE(both, part, whole) \
    worse_share((both)->cpu.part, (both)->cpu.whole, (both)->waits.part, (both)->waits.whole)

static void add_stacks(const struct report *report, const struct qualities *both)
{
    if (summary_abridges(report, has_few_cuts(&both->cpu) && has_few_cuts(&both->waits),
                         "%s whole stacks",
                         WORSE_SHARE(both, stacks_by_end[STACK_WHOLE], stacks).text))
        return;
    summary_add_line(report, LABEL_WHOLE_STACKS, "%s",
                     SHARES(both, stacks_by_end[STACK_WHOLE], stacks).text);
    for (enum stack_end end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++) {
        struct shares cut = SHARES(both, stacks_by_end[end], stacks);
        if (cut.count)
            summary_add_line(report, LABEL_CUT, PHRASE_CAUSE, cut.text,
                             number_count(cut.count).text,
                             cut_cause_of(&report->query->table.recording, end).text);
    }
}

static void add_unnamed_modules(const struct report *report, const struct quality *quality,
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
        summary_add_line(report, label, "%s", buffer_string(&list));
}

/* NULL for none. A server that this command has asked is not suggested again. */
static const char *advice_on_names(const struct query *query, enum symbol_advice advice)
{
    return advice == SYMBOL_ADVICE_MICROSOFT && query->search.server_count
               ? NULL
               : symbol_advice_text(advice);
}

/* One line for each kind of advice, which names the heaviest modules that it is for. */
static void add_advice(const struct report *report, const struct qualities *both)
{
    const struct catalog *catalog = &report->query->profile.catalog;
    AUTO_FREE bool *is_listed = heap_allocate(catalog->modules.count, sizeof(*is_listed));
    struct buffer names[SYMBOL_ADVICE_COUNT] = {0};
    size_t counts[SYMBOL_ADVICE_COUNT] = {0};
    AUTO_ARRAY ARRAY(enum symbol_advice) order = {0};
    const struct quality *qualities[] = {&both->cpu, &both->waits};
    for (size_t index = 0; index < COUNT_OF(qualities); index++) {
        array_each (entry, &qualities[index]->unnamed_modules) {
            enum symbol_advice advice = entry->module->advice;
            bool *was_listed = &is_listed[entry->module - catalog->modules.items];
            if (*was_listed || !advice_on_names(report->query, advice))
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
        summary_add_line(report, "", PHRASE_ADVICE, buffer_string(&names[*advice]),
                         advice_on_names(report->query, *advice));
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
            ". For 32-bit code, PDBs fix that, but only if they are there while recording";
    return APPROXIMATE;
}

/* Runtimes ship without symbols, and their own frames say little about the service. */
static bool has_enough_names(const struct quality *quality)
{
    uint64_t unnamed = quality->frames.weight - quality->named_frames.weight;
    array_each (entry, &quality->unnamed_modules) {
        if (system_code_runtime_of(&(struct module){.path = entry->module->path}))
            unnamed -= MIN(unnamed, entry->frames.weight);
    }
    return unnamed <= quality->frames.weight / SUMMARY_UNEXPLAINED_DIVISOR;
}

static void add_frames(const struct report *report, const struct qualities *both)
{
    if (summary_abridges(report, has_enough_names(&both->cpu) && has_enough_names(&both->waits),
                         "%s named frames", WORSE_SHARE(both, named_frames, frames).text))
        return;
    summary_add_line(report, LABEL_NAMED_FRAMES, "%s", SHARES(both, named_frames, frames).text);
    for (enum unnamed_cause cause = 0; cause < UNNAMED_CAUSE_COUNT; cause++) {
        struct shares unnamed = SHARES(both, unnamed_by_cause[cause], frames);
        if (unnamed.count)
            summary_add_line(report, LABEL_UNNAMED, PHRASE_CAUSE, unnamed.text,
                             number_count(unnamed.count).text, unnamed_cause_text(cause));
    }
    add_unnamed_modules(report, &both->cpu, LABEL_UNNAMED_IN);
    add_unnamed_modules(report, &both->waits,
                        both->cpu.stacks.samples ? LABEL_UNNAMED_IN_WAITS : LABEL_UNNAMED_IN);
    add_advice(report, both);
}

static void add_guesses(const struct report *report, const struct qualities *both)
{
    const struct recording *recording = report->query->profile.recording;
    if (summary_abridges(report, has_few_guesses(&both->cpu) && has_few_guesses(&both->waits), "%s",
                         ""))
        return;
    struct shares frames = SHARES(both, guessed_frames, frames);
    struct shares stacks = SHARES(both, guessed_stacks, stacks);
    if (!frames.count) {
        summary_add_line(report, LABEL_GUESSED_FRAMES, PHRASE_NO_GUESSES);
        return;
    }
    bool has_both = both->cpu.stacks.samples && both->waits.stacks.samples;
    summary_add_line(report, LABEL_GUESSED_FRAMES,
                     has_both ? PHRASE_GUESSES_IN_BOTH : PHRASE_GUESSES, frames.text, stacks.text);
    summary_add_line(report, "", "%s", advice_on_guesses(recording));
}

static void add_lines(const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    AUTO_ARRAY sample_groups waits = waits_groups(&report->query->waits, true);
    if (!profile->total.samples && !waits.count)
        return;
    struct qualities both;
    quality_init(&both.cpu, profile, &profile->selection.groups);
    quality_init(&both.waits, profile, &waits);
    add_stacks(report, &both);
    add_frames(report, &both);
    add_guesses(report, &both);
    quality_deinit(&both.cpu);
    quality_deinit(&both.waits);
}

static void write_page_terms(const struct query *query, struct json *json)
{
    json_open(json, "stackEnds", '[');
    for (enum stack_end end = 0; end < STACK_END_COUNT; end++)
        json_string(json, NULL, cut_cause_of(&query->table.recording, end).text);
    json_close(json, ']');
    json_open(json, "unnamedCauses", '[');
    for (enum unnamed_cause cause = 0; cause < UNNAMED_CAUSE_COUNT; cause++)
        json_string(json, NULL, unnamed_cause_text(cause));
    json_close(json, ']');
    json_open(json, "adviceOnNames", '[');
    for (enum symbol_advice advice = 0; advice < SYMBOL_ADVICE_COUNT; advice++)
        json_string(json, NULL, advice_on_names(query, advice));
    json_close(json, ']');
    json_string(json, "adviceOnGuesses", advice_on_guesses(&query->table.recording));
}

void summary_add_cut_stacks(struct facts *facts, const char *key, const struct quality *quality)
{
    facts_open_group(facts, key, '{');
    for (enum stack_end end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++) {
        if (quality->stacks_by_end[end].samples)
            facts_add_integer(facts, stack_end_key(end), quality->stacks_by_end[end].samples);
    }
    facts_close_group(facts, '}');
}

static void add_stack_facts(struct facts *facts, const struct quality *quality)
{
    struct cost whole = quality->stacks_by_end[STACK_WHOLE];
    facts_add_integer(facts, "whole_stacks", whole.samples);
    facts_add_number(facts, "whole_stacks_percent",
                     number_percent(whole.weight, quality->stacks.weight));
    summary_add_cut_stacks(facts, "cut_stacks", quality);
}

static void add_frame_facts(struct facts *facts, const struct quality *quality)
{
    facts_add_integer(facts, "frames", quality->frames.samples);
    facts_add_integer(facts, "named_frames", quality->named_frames.samples);
    facts_add_number(facts, "named_frames_percent",
                     number_percent(quality->named_frames.weight, quality->frames.weight));
    facts_open_group(facts, "unnamed_frames", '{');
    for (enum unnamed_cause cause = 0; cause < UNNAMED_CAUSE_COUNT; cause++) {
        if (quality->unnamed_by_cause[cause].samples)
            facts_add_integer(facts, unnamed_cause_key(cause),
                              quality->unnamed_by_cause[cause].samples);
    }
    facts_close_group(facts, '}');
    facts_open_group(facts, "unnamed_modules", '{');
    array_each (entry, &quality->unnamed_modules)
        facts_add_integer(facts, entry->module->path, entry->frames.samples);
    facts_close_group(facts, '}');
    facts_add_integer(facts, "guessed_frames", quality->guessed_frames.samples);
    facts_add_integer(facts, "guessed_stacks", quality->guessed_stacks.samples);
}

static void add_facts(struct facts *facts, const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, profile, &profile->selection.groups);
    add_stack_facts(facts, &quality);
    add_frame_facts(facts, &quality);
}

const struct summary_part summary_quality = {
    .lines = add_lines, .facts = add_facts, .page_terms = write_page_terms};
