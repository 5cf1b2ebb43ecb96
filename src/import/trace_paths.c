#include "import/trace_paths.h"

#include <string.h>
#include <strings.h>

#include "base/glob.h"
#include "os/os.h"

/* Each list ends with NULL. */
static const char *const part_endings[] = {".etl", ".kernel*.etl", ".clr*.etl", ".user*.etl", NULL};

/* WPR writes the first and the last, PerfView the first two, and Visual Studio the third. */
static const char *const folder_endings[] = {".etl.ngenpdb", ".ngenpdb", ".etl.ngenpdbs",
                                             ".etl.embeddedpdbs", NULL};

static bool is_one_of(const char *ending, const char *const *patterns)
{
    while (*patterns && !glob_matches(*patterns, ending, true))
        patterns++;
    return *patterns;
}

bool trace_paths_is_pdb_folder(const char *path)
{
    for (const char *dot = path + folder_part_length(path); (dot = strchr(dot, '.')); dot++) {
        if (is_one_of(dot, folder_endings))
            return os_is_folder(path);
    }
    return false;
}

char *trace_paths_stem(const char *path)
{
    char *stem = heap_string(path + folder_part_length(path));
    if (glob_matches("?*.zip", stem, true))
        *strrchr(stem, '.') = '\0';
    if (!glob_matches("?*.etl", stem, true))
        return stem;
    char *extension = strrchr(stem, '.');
    char *part = extension - 1;
    while (part > stem && *part != '.')
        part--;
    *(part > stem && is_one_of(part, part_endings) ? part : extension) = '\0';
    return stem;
}

static void add_beside(const char *path, const char *const *endings, bool wants_folders,
                       folder_names *found)
{
    AUTO_FREE char *stem = trace_paths_stem(path);
    AUTO_FREE char *folder = heap_format("%.*s", (int)folder_part_length(path), path);
    CLEANUP(folder_names_deinit) folder_names names = folder_list_sorted(folder);
    array_each (name, &names) {
        if (strncasecmp(*name, stem, strlen(stem)) != 0 ||
            !is_one_of(*name + strlen(stem), endings))
            continue;
        AUTO_FREE char *full = heap_format("%s%s", folder, *name);
        if (wants_folders ? os_is_folder(full) : os_file_status(full, &(struct file_status){0}))
            array_push(found, heap_string(full));
    }
}

void trace_paths_add_parts(const char *path, folder_names *parts)
{
    add_beside(path, part_endings, false, parts);
}

void trace_paths_add_pdb_folders(const char *path, folder_names *folders)
{
    add_beside(path, folder_endings, true, folders);
}
