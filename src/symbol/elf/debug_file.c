/* The debug link's layout and the usual folders are in GDB's manual, "Debugging Information in
 * Separate Files". dwz(1) describes .gnu_debugaltlink. */
#include "symbol/elf/debug_file.h"

#include <limits.h>

#include "format/elf/elf_data.h"
#include "symbol/elf/debug_lookup.h"

static struct cursor link_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    if (!elf_file_section(file, name, &header) || header.sh_size > PATH_MAX + BUILD_ID_MAX_SIZE)
        return (struct cursor){.failed = true};
    return elf_data_stored(file, &header);
}

char *debug_file_link(const struct elf_file *binary, uint32_t *crc)
{
    struct cursor link = link_section(binary, ".gnu_debuglink");
    AUTO_FREE char *name = heap_string(cursor_string(&link));
    cursor_bytes(&link, 3 - strlen(name) % 4);
    *crc = cursor_u32(&link);
    return link.failed || !*name ? NULL : heap_string(name);
}

static char *read_debug_link(struct debug_lookup *lookup, const struct elf_file *binary)
{
    AUTO_FREE char *name = debug_file_link(binary, &lookup->crc);
    if (!name)
        return NULL;
    if (strchr(name, '/')) {
        if (lookup->log)
            log_warning(lookup->log, "%s: ignoring its debug link %s, which has a slash in it",
                        lookup->origin->path, name);
        return NULL;
    }
    lookup->has_crc = true;
    return heap_string(name);
}

static void look_up_locally(struct debug_lookup *lookup, const struct elf_file *binary)
{
    lookup->build_id = binary->build_id;
    const char *path = lookup->origin->path, *own_name = debug_lookup_name_of(path);
    AUTO_FREE char *name = elf_file_is_intact(binary) ? read_debug_link(lookup, binary) : NULL;
    if (!name && !lookup->build_id.size)
        return;
    if (!name)
        name = heap_format("%s.debug", own_name);
    int folder_length = debug_lookup_folder_length(path);
    AUTO_FREE char *beside = heap_format("%.*s/%s", folder_length, path, name);
    bool is_own_name = strcmp(name, own_name) == 0;

    debug_lookup_id_in_folders(lookup);
    debug_lookup_in_folders(lookup, name);
    if (!is_own_name) {
        debug_lookup_in_folders(lookup, own_name); /* a copy from before it was stripped */
        debug_lookup_in_target(lookup, "%s", beside);
    }
    debug_lookup_in_target(lookup, "%.*s/.debug/%s", folder_length, path, name);
    debug_lookup_id_in_target(lookup);
    debug_lookup_in_target(lookup, SYSTEM_DEBUG_FOLDER "%s", beside);
    /* Where /lib is a link to /usr/lib, packages still file their debug files under /lib. */
    if (strncmp(beside, "/usr/", 5) == 0)
        debug_lookup_in_target(lookup, SYSTEM_DEBUG_FOLDER "%s", beside + 4);
    debug_lookup_id_on_host(lookup);
    debug_lookup_below(lookup, SYSTEM_DEBUG_FOLDER, beside);
}

struct elf_file *debug_file_find_local(const struct elf_file *binary,
                                       const struct elf_origin *origin,
                                       const struct symbol_search *search)
{
    struct debug_lookup lookup = {.origin = origin, .search = search};
    look_up_locally(&lookup, binary);
    free(lookup.found_path);
    return lookup.found;
}

struct debug_file debug_file_find(const struct elf_file *binary, const struct elf_origin *origin,
                                  const struct symbol_search *search)
{
    struct debug_lookup lookup = {.origin = origin, .search = search, .log = search->log};
    look_up_locally(&lookup, binary);
    debug_lookup_id_on_servers(&lookup);
    return (struct debug_file){lookup.found, lookup.found_path};
}

struct debug_file debug_file_find_shared(const struct elf_file *file, const char *path,
                                         const struct elf_origin *origin,
                                         const struct symbol_search *search)
{
    struct cursor link = link_section(file, ".gnu_debugaltlink");
    AUTO_FREE char *target = heap_string(cursor_string(&link));
    if (!link.left || link.left > BUILD_ID_MAX_SIZE)
        return (struct debug_file){0};
    struct debug_lookup lookup = {.origin = origin, .search = search, .log = search->log};
    lookup.build_id.size = (uint8_t)link.left;
    memcpy(lookup.build_id.bytes, link.next, link.left);
    /* Packages keep these files in /usr/lib/debug/.dwz, however the link spells the way there. */
    const char *packaged = strstr(target, ".dwz/");

    debug_lookup_id_in_folders(&lookup);
    debug_lookup_in_folders(&lookup, debug_lookup_name_of(target));
    for (size_t index = 0; packaged && index < search->folder_count; index++)
        debug_lookup_below(&lookup, search->folders[index], packaged);
    if (target[0] == '/')
        debug_lookup_in_target(&lookup, "%s", target);
    else
        debug_lookup_in_target(&lookup, "%.*s/%s", debug_lookup_folder_length(path), path, target);
    debug_lookup_id_in_target(&lookup);
    if (packaged)
        debug_lookup_in_target(&lookup, SYSTEM_DEBUG_FOLDER "/%s", packaged);
    debug_lookup_id_on_host(&lookup);
    if (packaged)
        debug_lookup_below(&lookup, SYSTEM_DEBUG_FOLDER, packaged);
    debug_lookup_id_on_servers(&lookup);
    if (!lookup.found)
        log_warning(search->log, "%s: some inlined calls will be missing: its DWARF needs %s",
                    origin->path, target);
    return (struct debug_file){lookup.found, lookup.found_path};
}

void debug_file_deinit(struct debug_file *debug)
{
    elf_file_close(debug->file);
    free(debug->path);
    *debug = (struct debug_file){0};
}
