#include "vtune/result_folder.h"

#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "base/glob.h"
#include "os/folder.h"
#include "os/os.h"
#include "recording/reader.h"

#define ANALYSIS_MARK "{at}"
#define DIGITS "0123456789"

enum {
    MAX_DIGITS = 9,
    MAX_RACES = 1000, /* that are lost to other collections for a number */
};

struct pattern {
    char *path;
    const char *name; /* its last part */
};

static void pattern_deinit(struct pattern *pattern)
{
    free(pattern->path);
}

static struct pattern pattern_of(const struct vtune_line *line)
{
    const struct option_use *given = vtune_line_find(line, VTUNE_RESULT_DIR);
    const struct option_use *base = vtune_line_find(line, VTUNE_USER_DATA_DIR);
    const char *text = given ? given->value : "r@@@" ANALYSIS_MARK;
    char *path = base && !folder_is_full_path(text) ? heap_format("%s/%s", base->value, text)
                                                    : heap_string(text);
    size_t length = strlen(path);
    while (length > 1 && strchr(folder_separators, path[length - 1]))
        path[--length] = 0;
    while (length && !strchr(folder_separators, path[length - 1]))
        length--;
    return (struct pattern){path, path + length};
}

static int parent_length(const struct pattern *pattern)
{
    return (int)(pattern->name - pattern->path);
}

static bool starts_with_mark(const char *text)
{
    return strncmp(text, ANALYSIS_MARK, strlen(ANALYSIS_MARK)) == 0;
}

/* The number in a name that fits the pattern, or 0 if it has none; -1 if the name does not fit. */
static long number_in(const char *pattern, const char *name)
{
    long number = 0;
    while (*pattern) {
        size_t length = *pattern == *name;
        if (*pattern == '@') {
            pattern += strspn(pattern, "@");
            length = strspn(name, DIGITS);
            length = MIN(length - MIN(length, strspn(pattern, DIGITS)), MAX_DIGITS);
            number = 0;
            for (size_t index = 0; index < length; index++)
                number = number * 10 + (name[index] - '0');
        } else if (starts_with_mark(pattern)) {
            length = strspn(name, "abcdefghijklmnopqrstuvwxyz");
            pattern += strlen(ANALYSIS_MARK);
        } else {
            pattern++;
        }
        if (!length)
            return -1;
        name += length;
    }
    return *name ? -1 : number;
}

char *result_folder_channel(const char *folder)
{
    return heap_format("%s/control", folder);
}

static bool holds_result(const char *folder)
{
    AUTO_FREE char *recording = heap_format("%s/" RECORDING_IN_FOLDER, folder);
    AUTO_FREE char *channel = result_folder_channel(folder);
    return os_file_exists(recording) || os_file_exists(channel);
}

/* Gives the highest number, or -1. With `latest`, only results count, and it gets that one. */
static long find_highest(const struct pattern *pattern, char **latest)
{
    AUTO_FREE char *parent = heap_format("%.*s.", parent_length(pattern), pattern->path);
    AUTO_ARRAY folder_names names = folder_list(parent);
    long highest = -1;
    array_each (entry, &names) {
        AUTO_FREE char *name = *entry;
        AUTO_FREE char *path = heap_format("%.*s%s", parent_length(pattern), pattern->path, name);
        long number = number_in(pattern->name, name);
        if (number <= highest || (latest && !holds_result(path)))
            continue;
        highest = number;
        if (latest) {
            free(*latest);
            *latest = heap_string(path);
        }
    }
    return highest;
}

static char *expand(const struct pattern *pattern, long number, const char *analysis)
{
    struct buffer path = {0};
    buffer_append(&path, pattern->path, (size_t)parent_length(pattern));
    for (const char *next = pattern->name; *next;) {
        if (*next == '@') {
            buffer_format(&path, "%0*ld", (int)strspn(next, "@"), number);
            next += strspn(next, "@");
        } else if (starts_with_mark(next)) {
            buffer_append_text(&path, analysis);
            next += strlen(ANALYSIS_MARK);
        } else {
            buffer_append_byte(&path, (uint8_t)*next++);
        }
    }
    return buffer_string(&path);
}

/* A failure shows when the folder itself is made. */
static void create_parents(const struct pattern *pattern)
{
    for (int length = 1; length < parent_length(pattern); length++) {
        AUTO_FREE char *parent = heap_format("%.*s", length, pattern->path);
        if (strchr(folder_separators, pattern->path[length]) && !os_file_exists(parent))
            error_free(folder_create(parent));
    }
}

static struct error *check_existing(const char *folder)
{
    if (!os_is_folder(folder))
        return error_new("it is there, and is not a folder");
    TRY(folder_check_trust(folder));
    return holds_result(folder) ? error_new("it already holds a result") : NULL;
}

struct error *result_folder_create(const struct vtune_line *line, const char *analysis,
                                   char **folder, bool *is_new)
{
    CLEANUP(pattern_deinit) struct pattern pattern = pattern_of(line);
    create_parents(&pattern);
    bool is_numbered = strchr(pattern.name, '@');
    long number = is_numbered ? find_highest(&pattern, NULL) + 1 : 0;
    struct error *error = NULL;
    for (long tries = is_numbered ? MAX_RACES : 1; tries--; number++) {
        error_free(error);
        free(*folder);
        *folder = expand(&pattern, number, analysis);
        error = folder_create(*folder);
        if (!error || error->code != EEXIST)
            break;
    }
    *is_new = !error;
    if (error && error->code == EEXIST && !is_numbered) {
        error_free(error);
        error = check_existing(*folder);
    }
    return error ? error_add(error_wrap(error, "cannot collect into %s", *folder),
                             "give -result-dir a new name in a folder that you may write to; "
                             "@@@ in it stands for the next free number")
                 : NULL;
}

/* VTune keeps a file such as r000hs.vtune in a result, and takes it in the folder's place. */
static bool is_project_file(const struct pattern *pattern)
{
    AUTO_FREE char *parent = heap_format("%.*s", parent_length(pattern), pattern->path);
    return *parent && holds_result(parent) &&
           (glob_matches("*.vtune", pattern->name, true) ||
            glob_matches("*.amplxe", pattern->name, true));
}

struct error *result_folder_find(const struct vtune_line *line, char **folder)
{
    size_t count = 0;
    array_each (option, &line->options)
        count += option->id == VTUNE_RESULT_DIR;
    if (count > 1)
        return error_add(error_usage("-result-dir was given twice"),
                         "to compare two results: stackout diff BEFORE AFTER");
    CLEANUP(pattern_deinit) struct pattern pattern = pattern_of(line);
    if (os_file_exists(pattern.path))
        *folder = heap_string(pattern.path);
    else if (is_project_file(&pattern))
        *folder = heap_format("%.*s", parent_length(&pattern) - 1, pattern.path);
    else
        find_highest(&pattern, folder);
    if (!*folder)
        return error_add(error_new("there is no result %s", pattern.path),
                         "name one with -r, or make one with -collect");
    if (!os_is_folder(*folder) || holds_result(*folder))
        return NULL;
    return error_add(error_new("%s holds no " RECORDING_IN_FOLDER " that you may see", *folder),
                     "stackout cannot read VTune's own results: collect it again with stackout");
}
