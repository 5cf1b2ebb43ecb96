#include "vtune/grammar.h"

#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "cli/console.h"

/* Intel's guide has one in some examples, and so scripts that were pasted from it do. */
#define EN_DASH "\xe2\x80\x93"

/* How well a typed name fits a flag's. */
enum fit {
    FIT_NONE,
    FIT_FIRST_WORDS,
    FIT_EACH_WORD,
    FIT_EXACT,
};

struct found_flag {
    const struct vtune_flag *flag;
    const struct vtune_flag *rival; /* one that fits as well */
    enum fit fit;
    bool is_negated;
};

struct flag_use {
    const struct vtune_flag *flag;
    struct option_use option;
};

typedef ARRAY(struct flag_use) flag_uses;

const char *vtune_flag_name(const char *word)
{
    if (strncmp(word, EN_DASH, strlen(EN_DASH)) == 0)
        return word + strlen(EN_DASH);
    return word[0] == '-' ? word + 1 + (word[1] == '-') : NULL;
}

static enum fit fit_of(const char *typed, const struct vtune_flag *flag)
{
    const char *name = flag->name;
    if (strcmp(typed, name) == 0 || (flag->letter && typed[0] == flag->letter && !typed[1]))
        return FIT_EXACT;
    for (;; typed++, name++) {
        size_t length = strcspn(typed, "-");
        if (!length || strncmp(typed, name, length) != 0)
            return FIT_NONE;
        typed += length;
        name += strcspn(name, "-");
        if (!*typed)
            return *name ? FIT_FIRST_WORDS : FIT_EACH_WORD;
        if (!*name)
            return FIT_NONE;
    }
}

static struct found_flag look_up(const char *name)
{
    AUTO_FREE char *typed = heap_format("%.*s", (int)strcspn(name, "="), name);
    struct found_flag best = {.is_negated = strncmp(typed, "no-", 3) == 0};
    for (const struct vtune_flag *flag = vtune_flags; flag < vtune_flags + vtune_flag_count;
         flag++) {
        if (best.is_negated && (flag->placeholder || !flag->actions))
            continue;
        enum fit fit = fit_of(typed + (best.is_negated ? 3 : 0), flag);
        if (fit > best.fit)
            best = (struct found_flag){flag, NULL, fit, best.is_negated};
        else if (fit && fit == best.fit)
            best.rival = flag;
    }
    return best;
}

bool vtune_flag_is_action(const char *word)
{
    const char *name = vtune_flag_name(word);
    struct found_flag found = name ? look_up(name) : (struct found_flag){0};
    return found.flag && !found.rival && !found.flag->actions;
}

static struct error *unknown_flag(const char *name)
{
    AUTO_FREE char *typed = heap_format("%.*s", (int)strcspn(name, "="), name);
    struct suggestion suggestion = {.typed = typed};
    for (size_t index = 0; index < vtune_flag_count; index++)
        suggestion_offer(&suggestion, vtune_flags[index].name);
    struct error *error = error_usage("unknown flag -%s", typed);
    return suggestion.best ? error_add(error, "did you mean -%s?", suggestion.best) : error;
}

static struct error *read_switch(struct option_use *option, bool is_negated)
{
    static const char *const values[] = {"false", "true"};
    size_t is_on = 1;
    TRY(option->value ? option_choice(option, values, COUNT_OF(values), &is_on) : NULL);
    option->value = values[is_on != is_negated];
    return NULL;
}

/* Reads the flag at `*next`, and steps over it and its value. */
static struct error *read_flag(const char *name, char ***next, flag_uses *uses)
{
    struct found_flag found = look_up(name);
    const struct vtune_flag *flag = found.flag;
    if (!flag)
        return unknown_flag(name);
    if (found.rival)
        return error_usage("%s could be -%s or -%s", **next, flag->name, found.rival->name);
    const char *equals = strchr(name, '=');
    struct option_use option = {.id = (int)flag->id, .value = equals ? equals + 1 : NULL};
    snprintf(option.flag, sizeof(option.flag), "-%s", flag->name);
    const char *following = *++*next;
    /* Left empty, a script's variable would otherwise make the next flag this one's value. */
    bool is_value =
        following && (following[0] != '-' || !following[1] || flag->id == VTUNE_IGNORED);
    if (flag->placeholder && !equals && following && options_is_windows_help(following)) {
        array_push(uses, (struct flag_use){flag, option});
        return NULL;
    }
    if (flag->placeholder && !equals && is_value && strcmp(following, "--") != 0)
        option.value = *(*next)++;
    if (flag->placeholder && (!option.value || !*option.value))
        return error_usage("%s needs a value: %s %s", option.flag, option.flag, flag->placeholder);
    TRY(flag->placeholder ? NULL : read_switch(&option, found.is_negated));
    array_push(uses, (struct flag_use){flag, option});
    return NULL;
}

/* Intel's guide asks for the values of a flag without a dash, as in `column=?`. */
static const char *name_in(const char *word)
{
    if (options_is_windows_help(word))
        return "help";
    const char *equals = strchr(word, '=');
    return vtune_flag_name(word) ?: equals && strcmp(equals, "=?") == 0 ? word : NULL;
}

static struct error *read_flags(char **argv, struct vtune_line *line, flag_uses *uses)
{
    for (line->rest = argv; *line->rest && name_in(*line->rest);) {
        if (strcmp(*line->rest, "--") == 0) {
            line->rest++;
            break;
        }
        TRY(read_flag(name_in(*line->rest), &line->rest, uses));
    }
    return NULL;
}

/* -help wins over any other action. */
static struct error *find_action(const flag_uses *uses, const struct flag_use **action)
{
    const struct flag_use *second = NULL;
    array_each (use, uses) {
        if (use->flag->id == VTUNE_HELP) {
            *action = use;
            return NULL;
        }
        if (!use->flag->actions)
            *(*action ? &second : action) = use;
    }
    if (second)
        return error_add(
            error_usage("%s and %s are two actions", (*action)->option.flag, second->option.flag),
            "run one after the other");
    return NULL;
}

static bool is_harmless(const struct flag_use *use)
{
    return use->flag->harmless && strcmp(use->option.value, use->flag->harmless) == 0;
}

static struct error *check_use(const struct flag_use *use, const struct flag_use *action)
{
    const struct vtune_flag *flag = use->flag;
    if (flag->id == VTUNE_REFUSED && !is_harmless(use))
        return error_add(error_usage("-%s is not supported", flag->name), "%s", flag->text);
    if (use != action && action->flag->id <= VTUNE_LAST_ACTION &&
        !(flag->actions & 1U << action->flag->id))
        return error_usage("-%s does not go with %s", flag->name, action->option.flag);
    return NULL;
}

struct error *vtune_line_parse(char **argv, struct vtune_line *line)
{
    *line = (struct vtune_line){0};
    AUTO_ARRAY flag_uses uses = {0};
    const struct flag_use *action = NULL;
    TRY(read_flags(argv, line, &uses));
    TRY(find_action(&uses, &action));
    if (!action)
        return error_usage("expected an action, such as -collect, before '%s'",
                           *line->rest ?: "--");
    line->action = action->flag->id;
    array_each (use, &uses) {
        TRY(line->action == VTUNE_HELP ? NULL : check_use(use, action));
        array_push(&line->options, use->option);
    }
    if (*line->rest && line->action != VTUNE_HELP && !(VTUNE_FOR_COLLECT & 1U << line->action))
        return error_add(error_usage("unexpected argument '%s'", *line->rest),
                         "a result goes after -r");
    array_each (use, &uses) {
        if (use->flag->id == VTUNE_IGNORED || is_harmless(use))
            vtune_notice(line, "%s has no effect: %s", use->option.flag,
                         is_harmless(use) ? "that is the default" : use->flag->text);
    }
    return NULL;
}

void vtune_line_deinit(struct vtune_line *line)
{
    array_deinit(&line->options);
}

const struct option_use *vtune_line_find(const struct vtune_line *line, enum vtune_id id)
{
    const struct option_use *last = NULL;
    array_each (option, &line->options)
        last = option->id == (int)id ? option : last;
    return last;
}

bool vtune_line_is_on(const struct vtune_line *line, enum vtune_id id, bool otherwise)
{
    const struct option_use *option = vtune_line_find(line, id);
    return option ? strcmp(option->value, "true") == 0 : otherwise;
}

void vtune_notice(const struct vtune_line *line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = heap_format_list(format, arguments);
    va_end(arguments);
    if (!vtune_line_is_on(line, VTUNE_QUIET, false))
        console_note("%s", message);
}

void vtune_split(const char *list, struct arena *arena, vtune_words *words)
{
    while (*(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ",");
        while (list[length - 1] == ' ')
            length--;
        array_push(words, arena_copy(arena, list, length));
        list += length;
    }
}

bool vtune_line_asks_about(const struct vtune_line *line, enum vtune_id id)
{
    const struct option_use *option = vtune_line_find(line, id);
    return option && strcmp(option->value, "?") == 0;
}
