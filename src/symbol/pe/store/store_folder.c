/* The layouts are in Microsoft's "Using SymStore" and "Symbol path for Windows debuggers". */
#include "symbol/pe/store/store_folder.h"

#include <strings.h>

#include "base/text.h"
#include "os/folder.h"
#include "os/os.h"
#include "symbol/pe/store/store_path.h"

#define POINTER_NAME "file.ptr"

enum {
    MAX_PARTS = 4,
    MAX_POINTER_SIZE = 4096,
};

/* `symstore add /p` leaves a file where it is, and notes "PATH:" and its path. */
static struct error *follow_pointer(struct store_lookup *lookup, const char *path)
{
    AUTO_FCLOSE FILE *file = NULL;
    TRY(os_file_open(path, &file));
    char line[MAX_POINTER_SIZE] = "";
    if (!fgets(line, sizeof(line), file) || strncmp(line, "PATH:", strlen("PATH:")) != 0)
        return error_new("it points to no file");
    line[strcspn(line, "\r\n")] = 0;
    const char *target = line + strlen("PATH:");
    if (!store_path_is_local(target) || !os_file_exists(target))
        return error_new("it points to %s, which is not on this machine: give that file's folder "
                         "with --symbols",
                         target);
    store_lookup_try(lookup, target);
    return NULL;
}

static void try_file(struct store_lookup *lookup, const char *path, const char *name)
{
    if (strcmp(name, POINTER_NAME) != 0) {
        store_lookup_try(lookup, path);
        return;
    }
    struct error *error = os_file_exists(path) ? follow_pointer(lookup, path) : NULL;
    if (error)
        store_lookup_reject(lookup, path, error);
}

/* Empty where the file system itself ignores letter case. */
static folder_names list_for_matching(const char *folder)
{
    return folder_ignores_case ? (folder_names){0} : folder_list(folder);
}

/* Follows the path's parts down from a folder, in each letter case that the folder has them in. */
/* NOLINTNEXTLINE(misc-no-recursion): it is at most MAX_PARTS deep. */
static void descend(struct store_lookup *lookup, const char *folder, const folder_names *names,
                    const char *const *parts)
{
    AUTO_ARRAY ARRAY(const char *) matches = {0};
    array_push(&matches, *parts);
    array_each (name, names) {
        if (strcasecmp(*name, *parts) == 0 && strcmp(*name, *parts) != 0)
            array_push(&matches, *name);
    }
    for (size_t index = 0; index < matches.count && !store_lookup_is_done(lookup); index++) {
        AUTO_FREE char *path = store_path_join(folder, matches.items[index]);
        if (!parts[1]) {
            try_file(lookup, path, *parts);
        } else if (os_is_folder(path)) {
            CLEANUP(folder_names_deinit) folder_names below = list_for_matching(path);
            descend(lookup, path, &below, parts + 1);
        }
    }
}

/* A store with an index2.txt has a level of folders above, named by two letters. */
static const char *tier_of(struct store_lookup *lookup)
{
    const char *name = lookup->name;
    return *name == '.' ? NULL : store_lookup_format(lookup, "%.*s", (int)text_fit(name, 2), name);
}

static const char *extension_of(const struct module *module)
{
    const char *dot = strrchr(store_path_name(module->path), '.');
    return dot && store_path_is_plain_name(dot + 1) ? dot + 1 : "dll";
}

void store_folder_search(struct store_lookup *lookup, const char *folder)
{
    if (store_lookup_is_done(lookup))
        return;
    const char *name = lookup->name, *key = lookup->key.text, *tier = tier_of(lookup);
    const char *extension = extension_of(lookup->module);
    /* The places that go by the key come first, so that other builds need no mention. */
    const char *const layouts[][MAX_PARTS + 1] = {
        {name, key, name},
        {name, key, lookup->packed_name},
        {name, key, POINTER_NAME},
        {tier, name, key, name},
        {tier, name, key, lookup->packed_name},
        {tier, name, key, POINTER_NAME},
        {name},
        {lookup->packed_name},
        {extension, name},
        {"symbols", extension, name},
    };
    CLEANUP(folder_names_deinit) folder_names names = list_for_matching(folder);
    for (size_t index = 0; index < COUNT_OF(layouts); index++) {
        if (layouts[index][0])
            descend(lookup, folder, &names, layouts[index]);
    }
}
