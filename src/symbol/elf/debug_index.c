#include "symbol/elf/debug_index.h"

#include "os/folder.h"
#include "os/linux/descriptor.h"
#include "symbol/elf/debug_lookup.h"

static uint32_t number_of(struct debug_index *index, const struct build_id *id)
{
    return intern_bytes(&index->ids, id->bytes, id->size);
}

static void add_file(struct debug_index *index, const char *path)
{
    AUTO_CLOSE int fd = descriptor_open_regular(path);
    struct elf_file *file = NULL;
    if (fd >= 0)
        error_free(elf_file_open(fd, &file));
    if (file && file->build_id.size) {
        uint32_t id = number_of(index, &file->build_id);
        array_push(&index->files,
                   (struct indexed_file){heap_string(path), map_get(&index->latest, id, 0)});
        map_put(&index->latest, id, 0, index->files.count);
    }
    elf_file_close(file);
}

static void add_folder(struct debug_index *index, const char *folder)
{
    CLEANUP(folder_names_deinit) folder_names names = folder_list(folder);
    array_each (name, &names) {
        AUTO_FREE char *path = heap_format("%s/%s", folder, *name);
        add_file(index, path);
    }
}

struct debug_file debug_index_find(struct debug_index *index, const struct module *module,
                                   const struct elf_origin *origin,
                                   const struct symbol_search *search)
{
    for (size_t at = 0; at < search->folder_count && !index->is_filled; at++)
        add_folder(index, search->folders[at]);
    index->is_filled = true;

    struct debug_lookup lookup = {.origin = origin,
                                  .search = search,
                                  .log = search->log,
                                  .build_id = module->build_id,
                                  .has_crc = module->debug_path,
                                  .crc = module->debug_crc};
    debug_lookup_id_in_folders(&lookup);
    for (size_t number = map_get(&index->latest, number_of(index, &module->build_id), 0); number;
         number = index->files.items[number - 1].previous)
        debug_lookup_own_file(&lookup, index->files.items[number - 1].path);

    /* These find a file without a build id, and tell the user of one from another build. */
    const char *own_name = debug_lookup_name_of(module->path);
    AUTO_FREE char *name =
        module->debug_path ? heap_string(module->debug_path) : heap_format("%s.debug", own_name);
    debug_lookup_in_folders(&lookup, name);
    if (strcmp(name, own_name) != 0)
        debug_lookup_in_folders(&lookup, own_name);
    debug_lookup_id_on_host(&lookup);
    debug_lookup_id_on_servers(&lookup);
    return (struct debug_file){lookup.found, lookup.found_path};
}

void debug_index_deinit(struct debug_index *index)
{
    array_each (file, &index->files)
        free(file->path);
    array_deinit(&index->files);
    map_deinit(&index->latest);
    intern_deinit(&index->ids);
}
