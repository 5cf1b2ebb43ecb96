#include "cli/options/options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/suggest.h"
#include "base/wording.h"
#include "cli/console.h"
#include "cli/options/wildcards.h"

enum {
    HELP_COLUMN = 26,
    /* What getopt_long returns for an operand, and for the first long flag. */
    CODE_OPERAND = 1,
    CODE_FIRST_LONG = 256,
};

static const struct option_definition help_option = {
    .letter = 'h', .name = "help", .help = "show this help"};

/* Every command has one more flag than it lists. */
static const struct option_definition *definition_at(const struct command_syntax *syntax,
                                                     size_t index)
{
    return index < syntax->option_count ? &syntax->options[index] : &help_option;
}

static void print_option(const struct option_definition *option)
{
    if (!option->name) {
        printf("\n%s\n", option->help);
        return;
    }
    if (wording_omits_flag(option->name))
        return;
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    column += printf("--%s %s", option->name, option->placeholder ? option->placeholder : "");
    for (const char *line = option->help; *line; column = 0) {
        int length = (int)strcspn(line, "\n");
        printf("%*s%.*s\n", MAX(HELP_COLUMN - column, 1), "", length, line);
        line += length + (line[length] == '\n');
    }
}

_Noreturn static void exit_with_help(const struct command_syntax *syntax)
{
    printf("%s%s", syntax->introduction, definition_at(syntax, 0)->name ? "\nOptions:\n" : "");
    for (size_t index = 0; index <= syntax->option_count; index++)
        print_option(definition_at(syntax, index));
    if (syntax->examples)
        printf("\n%s", syntax->examples);
    exit(console_finish(NULL));
}

/* Returns getopt_long's table, which the caller frees, and fills in its string of letters. */
static struct option *describe(const struct command_syntax *syntax, struct buffer *letters)
{
    struct option *table = heap_allocate(syntax->option_count + 2, sizeof(*table));
    size_t count = 0;
    buffer_append_text(letters, "-:");
    for (size_t index = 0; index <= syntax->option_count; index++) {
        const struct option_definition *option = definition_at(syntax, index);
        if (option->name)
            table[count++] =
                (struct option){option->name, option->placeholder ? required_argument : no_argument,
                                NULL, CODE_FIRST_LONG + (int)index};
        if (option->letter)
            buffer_format(letters, "%c%s", option->letter, option->placeholder ? ":" : "");
    }
    return table;
}

static struct error *unknown_flag(const struct command_syntax *syntax, const char *flag)
{
    struct suggestion suggestion = {.typed = flag + strspn(flag, "-")};
    for (size_t index = 0; index <= syntax->option_count; index++) {
        const char *name = definition_at(syntax, index)->name;
        if (name && !wording_omits_flag(name))
            suggestion_offer(&suggestion, name);
    }
    struct error *error = error_usage("unknown flag %s", flag);
    return suggestion.best ? error_add(error, "did you mean --%s?", suggestion.best) : error;
}

/* Long flags are matched here, in full: getopt_long would take any abbreviation, and a flag added
 * later would then break someone's script. It would also read -output as -o utput. */
static const struct option_definition *find(const struct command_syntax *syntax, const char *flag,
                                            int letter)
{
    bool is_long = flag[1] == '-';
    const struct option_definition *by_letter = NULL;
    for (size_t index = 0; index <= syntax->option_count; index++) {
        const struct option_definition *option = definition_at(syntax, index);
        if (option->name && strcmp(option->name, flag + 1 + is_long) == 0)
            return is_long ? option : NULL;
        if (!is_long && option->letter && option->letter == letter)
            by_letter = option;
    }
    return by_letter;
}

/* Takes the flag for which getopt_long returned `code` while it read `argument`. */
static struct error *take_flag(const struct command_syntax *syntax, const char *argument, int code,
                               struct command_line *line)
{
    AUTO_FREE char *flag = heap_format("%.*s", (int)strcspn(argument, "="), argument);
    const struct option_definition *option = find(syntax, flag, code == ':' ? optopt : code);
    if (!option)
        return unknown_flag(syntax, flag);
    struct option_use use = {.id = option->id, .value = option->placeholder ? optarg : NULL};
    if (flag[1] == '-')
        snprintf(use.flag, sizeof(use.flag), "--%s", option->name);
    else
        snprintf(use.flag, sizeof(use.flag), "-%c", option->letter);
    if (code == '?')
        return error_usage("%s takes no value", use.flag);
    if (option == &help_option)
        exit_with_help(syntax);
    if (use.value == argument + 2 && *use.value == '=')
        use.value++;
    bool took_a_flag = use.value && !strchr(argument, '=') && strncmp(use.value, "--", 2) == 0;
    if (option->placeholder && (code == ':' || !use.value || !*use.value || took_a_flag))
        return error_usage("%s needs a value: %s %s", use.flag, use.flag, option->placeholder);
    for (size_t index = 0; !option->repeats && index < line->options.count; index++) {
        if (line->options.items[index].id == use.id)
            return error_usage("%s was given twice", use.flag);
    }
    array_push(&line->options, use);
    return NULL;
}

bool options_is_windows_help(const char *argument)
{
    return strcmp(argument, "/?") == 0 || strcmp(argument, "-?") == 0;
}

static struct error *expand_files(struct command_line *line)
{
    for (char **word = line->after_dashes; word && *word; word++)
        array_push(&line->operands, *word);
    line->after_dashes = NULL;
    array_each (word, &line->operands) {
        if (!wildcards_expand(*word, &line->files))
            return error_new("no file matches %s", *word);
    }
    line->operands.count = 0;
    array_each (file, &line->files)
        array_push(&line->operands, *file);
    return NULL;
}

struct error *options_parse(const struct command_syntax *syntax, int argc, char **argv,
                            struct command_line *line)
{
    *line = (struct command_line){0};
    CLEANUP(buffer_deinit) struct buffer letters = {0};
    AUTO_FREE struct option *table = describe(syntax, &letters);
    opterr = 0;
    for (optind = 1; optind < argc;) {
        const char *argument = argv[optind];
        if (strcmp(argument, "--") == 0) {
            line->after_dashes = argv + optind + 1;
            break;
        }
        if (options_is_windows_help(argument))
            exit_with_help(syntax);
        int code = getopt_long(argc, argv, buffer_string(&letters), table, NULL);
        if (code == CODE_OPERAND)
            array_push(&line->operands, argument);
        else
            TRY(take_flag(syntax, argument, code, line));
    }
    return syntax->takes_files ? expand_files(line) : NULL;
}

void command_line_deinit(struct command_line *line)
{
    array_deinit(&line->options);
    array_deinit(&line->operands);
    folder_names_deinit(&line->files);
}
