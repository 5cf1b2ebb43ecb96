#include "cli/options/wildcards.h"

#include <string.h>

#include "base/glob.h"
#include "os/os.h"

static void add_matches(const char *folder, const char *pattern, folder_names *paths)
{
    CLEANUP(folder_names_deinit) folder_names names = folder_list_sorted(folder);
    array_each (name, &names) {
        bool is_hidden = (**name == '.' && *pattern != '.') || strcmp(*name, ".") == 0 ||
                         strcmp(*name, "..") == 0;
        if (!is_hidden && glob_matches(pattern, *name, folder_ignores_case))
            array_push(paths, heap_format("%s%s", folder, *name));
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): each call has one folder less. */
bool wildcards_expand(const char *pattern, folder_names *paths)
{
    if (!strpbrk(pattern, "*?") || os_file_exists(pattern)) {
        array_push(paths, heap_string(pattern));
        return true;
    }
    size_t before = paths->count;
    size_t length = folder_part_length(pattern);
    if (!length) {
        add_matches("", pattern, paths);
        return paths->count > before;
    }
    AUTO_FREE char *parent = heap_format("%.*s", (int)length - 1, pattern);
    CLEANUP(folder_names_deinit) folder_names parents = {0};
    wildcards_expand(parent, &parents);
    array_each (match, &parents) {
        AUTO_FREE char *folder = heap_format("%s%c", *match, pattern[length - 1]);
        AUTO_FREE char *path = heap_format("%s%s", folder, pattern + length);
        if (strpbrk(pattern + length, "*?"))
            add_matches(folder, pattern + length, paths);
        else if (os_file_exists(path))
            array_push(paths, heap_string(path));
    }
    return paths->count > before;
}
