#include "export/page/source.h"

#include <string.h>

#include "os/file_view.h"
#include "os/folder.h"
#include "runtime/runtime_type.h"

enum {
    MAX_MEGABYTES = 16,
    MAX_FOLDERS_IN_PATH = 32,
};

/* With / between its parts. A class file gives only its source's name, but the package says which
 * folder that is in. The caller frees it. */
static char *path_of(const struct page_names *names, const struct page_file *file)
{
    const char *name = intern_get(&names->strings, file->name);
    size_t package = 0;
    const struct runtime_type *type = runtime_type_by_number(file->function->module->runtime);
    if (type && type->has_source_folders_by_package && !strchr(name, '/')) {
        const char *method = file->function->name;
        for (size_t at = 0, class_start = 0; method[at]; at++) {
            if (method[at] == '.') {
                package = class_start;
                class_start = at + 1;
            }
        }
    }
    char *path = heap_format("%.*s%s", (int)package, file->function->name, name);
    for (size_t at = 0; path[at]; at++) {
        if (path[at] == '\\' || (at < package && path[at] == '.'))
            path[at] = '/';
    }
    return path;
}

/* Where a recorded file was found. */
struct match {
    const char *folder; /* NULL if it was not */
    const char *end;    /* of the recorded path, which leads there from the folder */
    uint32_t place;     /* the same for all that lead to one file */
    size_t likeness;
};

/* Gives the last name before `*end` but for ".", and moves `*end` to its start. */
static size_t take_last_name(const char *path, size_t *end)
{
    size_t length = 0;
    while (*end && (!length || (length == 1 && path[*end] == '.'))) {
        while (*end && strchr(folder_separators, path[*end - 1]))
            --*end;
        for (length = 0; *end && !strchr(folder_separators, path[*end - 1]); length++)
            --*end;
    }
    return length;
}

/* How many names at the end of two paths agree. */
static size_t likeness_of(const char *one, const char *other)
{
    size_t at = strlen(one), other_at = strlen(other);
    for (size_t likeness = 0;; likeness++) {
        size_t length = take_last_name(one, &at);
        if (!length || length != take_last_name(other, &other_at) ||
            memcmp(one + at, other + other_at, length) != 0)
            return likeness;
    }
}

/* The program was built somewhere else, so this takes the longest end of the path that exists. A
 * name alone is too little for system code, whose malloc.c is not the user's. */
static struct match find(const char *path, bool is_system, const page_folders *folders)
{
    size_t left = 0;
    for (const char *at = path; *at; at++)
        left += *at == '/';
    for (const char *end = path; left || !is_system; end = strchr(end, '/') + 1, left--) {
        for (size_t index = 0; index < folders->count && left <= MAX_FOLDERS_IN_PATH; index++) {
            CLEANUP(file_view_close) struct file_view view = {0};
            if (*end != '/' && file_view_open_within(folders->items[index], end, &view))
                return (struct match){.folder = folders->items[index], .end = end};
        }
        if (!left)
            break;
    }
    return (struct match){0};
}

/* Gives a match for each file, with its text in `texts`. Of app/util.c and zip/util.c, only one is
 * the util.c in a folder: the one whose path is most like its own. The caller frees the result. */
static struct match *find_all(const struct page_names *names, const page_folders *folders,
                              struct intern_table *texts)
{
    struct match *matches = heap_allocate(names->files.count, sizeof(*matches));
    AUTO_FREE size_t *best = heap_allocate(names->files.count + 1, sizeof(*best));
    CLEANUP(intern_deinit) struct intern_table places = {0};
    for (size_t index = 0; folders->count && index < names->files.count; index++) {
        const struct page_file *file = &names->files.items[index];
        AUTO_FREE char *path = path_of(names, file);
        struct match match = find(intern_get(texts, intern_string(texts, path)),
                                  file->function->module->system, folders);
        if (!match.folder)
            continue;
        AUTO_FREE char *joined = heap_format("%s/%s", match.folder, match.end);
        AUTO_FREE char *place = folder_full_path(joined);
        match.place = intern_string(&places, place);
        match.likeness = likeness_of(path, place);
        best[match.place] = MAX(best[match.place], match.likeness);
        matches[index] = match;
    }
    for (size_t index = 0; index < names->files.count; index++) {
        if (matches[index].likeness < best[matches[index].place])
            matches[index].folder = NULL;
    }
    return matches;
}

size_t page_source_write(struct page_names *names, const page_folders *folders, struct log *log,
                         struct buffer *tables)
{
    struct page_table files = {.name = "sources", {"file", "found", "size"}};
    struct page_table text = {.name = "text", {"byte"}};
    CLEANUP(intern_deinit) struct intern_table paths = {0};
    AUTO_FREE struct match *matches = find_all(names, folders, &paths);
    for (size_t index = 0; index < names->files.count; index++) {
        const struct page_file *file = &names->files.items[index];
        const char *found = matches[index].end;
        CLEANUP(file_view_close) struct file_view view = {0};
        if (!matches[index].folder || !file_view_open_within(matches[index].folder, found, &view))
            continue;
        if (view.size > (MAX_MEGABYTES << 20) - text.rows) {
            log_warning(log, "left out %s: a page holds at most %d MB of source", found,
                        MAX_MEGABYTES);
            continue;
        }
        PAGE_ADD(&files, file->name, page_string(names, found), view.size);
        for (size_t at = 0; at < view.size; at++)
            PAGE_ADD(&text, view.bytes[at]);
    }
    page_table_finish(&files, tables);
    page_table_finish(&text, tables);
    return files.rows;
}
