#include "symbol/pe/store/store.h"

#include "os/memory.h"
#include "symbol/pe/store/store_disk.h"
#include "symbol/pe/store/store_folder.h"
#include "symbol/pe/store/store_path.h"
#include "symbol/pe/store/store_server.h"

static void search_bundle(struct store_lookup *lookup)
{
    struct file_bundle *bundle = lookup->search->bundle;
    for (size_t index = 0; bundle && !store_lookup_is_done(lookup); index++) {
        struct stored_file file = {0};
        if (!bundle->read(bundle, lookup->name, index, &file.bytes)) {
            stored_file_deinit(&file);
            return;
        }
        file.path = heap_format("%s %s", lookup->name, bundle->origin ?: "in the archive");
        file.bytes.bytes = (uint8_t *)buffer_string(&file.bytes); /* even an empty file has some */
        store_lookup_consider(lookup, file);
    }
}

/* Opening a share would send our credentials to a machine that the target chose. */
static void try_given_path(struct store_lookup *lookup, const char *path)
{
    if (store_path_is_local(path))
        store_lookup_try(lookup, path);
    else if (!store_lookup_is_done(lookup))
        store_lookup_log(lookup, LOG_LEVEL_INFO,
                         "%s: not opening %s, which may be on another machine",
                         lookup->module->path, path);
}

/* Windows lets nobody overwrite a mapped file, which would fail an update of the service. */
static void replace_by_copy(struct store_lookup *lookup)
{
    struct stored_file *found = lookup->found;
    if (found->bytes.size) /* expanded from a cabinet */
        file_view_close(&found->view);
    if (!found->view.size)
        return;
    struct stored_file copy = {.path = heap_string(found->path)};
    struct error *error = memory_check_optional(found->view.size);
    if (!error) {
        buffer_append(&copy.bytes, found->view.bytes, found->view.size);
        error = store_lookup_check(lookup, &copy);
    }
    stored_file_deinit(error ? &copy : found);
    if (!error)
        *found = copy;
    error_free(error);
}

static void search_own_paths(struct store_lookup *lookup)
{
    const char *path = lookup->module->path, *recorded = lookup->module->debug_path;
    int folder_length = (int)(store_path_name(path) - path);
    const char *beside = store_lookup_format(lookup, "%.*s%s", folder_length, path, lookup->name);
    try_given_path(lookup, beside);
    if (store_path_is_local(beside))
        store_lookup_try(lookup, store_lookup_format(lookup, "%.*s%s", folder_length, path,
                                                     lookup->packed_name));
    /* A bare name would count from our own working folder. */
    if (lookup->is_pdb && recorded && store_path_name(recorded) != recorded)
        try_given_path(lookup, recorded);
    replace_by_copy(lookup);
}

static void search_machine(struct store_lookup *lookup)
{
    for (const char **place = store_path_places(&lookup->storage); *place; place++) {
        if (!store_path_is_remote(*place))
            store_folder_search(lookup, *place);
    }
    AUTO_FREE char *cache = store_disk_cache();
    if (cache)
        store_folder_search(lookup, cache);
}

static bool find(const struct module *module, const struct symbol_search *search, bool is_pdb,
                 struct stored_file *found)
{
    CLEANUP(store_lookup_deinit)
    struct store_lookup lookup = {.module = module, .search = search, .found = found};
    if (!store_lookup_init(&lookup, is_pdb))
        return false;
    search_bundle(&lookup);
    if (search->is_local)
        search_own_paths(&lookup);
    for (size_t index = 0; index < search->folder_count; index++)
        store_folder_search(&lookup, search->folders[index]);
    search_machine(&lookup);
    for (size_t index = 0; index < search->server_count; index++) {
        if (store_path_is_url(search->servers[index]))
            store_server_search(&lookup, search->servers[index]);
        else
            store_folder_search(&lookup, search->servers[index]);
    }
    return store_lookup_is_done(&lookup);
}

bool store_find_pdb(const struct module *module, const struct symbol_search *search,
                    struct stored_file *found)
{
    return find(module, search, true, found);
}

bool store_find_image(const struct module *module, const struct symbol_search *search,
                      struct stored_file *found)
{
    return find(module, search, false, found);
}

char *store_describe_need(const struct module *module)
{
    CLEANUP(store_lookup_deinit)
    struct store_lookup lookup = {
        .module = module, .search = &(struct symbol_search){0}, .found = &(struct stored_file){0}};
    if (!store_lookup_init(&lookup, true) && !store_lookup_init(&lookup, false))
        return NULL;
    return heap_format("%s with the id %s", lookup.name, lookup.key.text);
}
