#include "runtime/python/module_names.h"

#include <string.h>

#include "base/glob.h"
#include "base/heap.h"

/* What follows the last folder that matches one of the patterns, or NULL. */
static char *below_folder(char *path, const char *patterns)
{
    char *found = NULL;
    for (char *folder = path, *end; (end = strchr(folder, '/')); folder = end + 1) {
        *end = '\0';
        found = glob_matches_any(patterns, folder, false) ? end + 1 : found;
        *end = '/';
    }
    return found;
}

static char *below_standard_library(char *path, const char *home)
{
    if (!*home)
        return glob_matches("*/lib*/python3.*/*", path, false) ? below_folder(path, "python3.*")
                                                               : NULL;
    AUTO_FREE char *library = heap_format("*/%s/lib/*", home);
    return below_folder(path, glob_matches(library, path, true) ? "lib Lib" : "python3*.zip");
}

static void remove_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text);
    if (length > strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0)
        text[length - strlen(suffix)] = '\0';
}

static void replace_all(char *text, char from, char to)
{
    while ((text = strchr(text, from)))
        *text = to;
}

static char *dotted(const char *prefix, char *path)
{
    remove_suffix(path, ".py");
    remove_suffix(path, "/__init__");
    replace_all(path, '/', '.');
    return heap_format("%s%s", prefix, path);
}

char *python_module_name(const char *file, const char *home)
{
    AUTO_FREE char *path = heap_string(file);
    if (glob_matches("<frozen *>", path, false)) {
        remove_suffix(path, ">");
        return dotted(PYTHON_STANDARD_LIBRARY, strchr(path, ' ') + 1);
    }
    replace_all(path, '\\', '/');
    char *installed = below_folder(path, "site-packages dist-packages");
    if (installed)
        return dotted(PYTHON_SITE_PACKAGES, installed);
    char *standard = below_standard_library(path, home);
    return standard ? dotted(PYTHON_STANDARD_LIBRARY, standard)
                    : heap_string(*file ? file : "<unknown>");
}
