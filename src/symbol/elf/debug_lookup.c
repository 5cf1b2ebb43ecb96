#include "symbol/elf/debug_lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "format/elf/elf_data.h"
#include "os/linux/descriptor.h"
#include "symbol/elf/debug_server.h"

/* A sparse file costs its owner nothing, however long it would take us to read. */
#define MAX_CRC_BYTES (2ULL << 30)

static struct error *check_match(struct debug_lookup *lookup, const struct elf_file *file)
{
    if (lookup->accepts)
        return lookup->accepts(lookup, file) ? NULL : error_new("it is from another build");
    const struct build_id *wanted = &lookup->build_id, *id = &file->build_id;
    if (wanted->size && id->size) {
        if (wanted->size == id->size && memcmp(wanted->bytes, id->bytes, id->size) == 0)
            return NULL;
        return error_new("its build id is %s, not %s", build_id_hex(id).text,
                         build_id_hex(wanted).text);
    }
    if (!lookup->has_crc)
        return error_new("there is no build id or debug link to check it by");
    if (file->size > MAX_CRC_BYTES)
        return error_new("there is no build id to check it by, and it is too large for a CRC");
    if (elf_data_crc(file) != lookup->crc)
        return error_new("its CRC is not the one in the debug link");
    return NULL;
}

static struct error *open_match(struct debug_lookup *lookup, int fd, struct elf_file **file)
{
    if (fd == -EINVAL)
        return error_new("it is not a regular file");
    if (fd < 0)
        return error_system(-fd, "opening it");
    TRY(elf_file_open(fd, file));
    return check_match(lookup, *file);
}

/* Takes over a descriptor, or the negative errno of opening one. */
static void consider(struct debug_lookup *lookup, int opened, const char *path)
{
    AUTO_CLOSE int fd = opened;
    if (fd == -ENOENT || fd == -ENOTDIR || fd == -EISDIR)
        return;
    struct elf_file *file = NULL;
    struct error *error = open_match(lookup, fd, &file);
    if (error && lookup->log) {
        AUTO_FREE char *reason = error_flatten(error);
        log_warning(lookup->log, "%s: ignoring the debug file %s: %s", lookup->origin->path, path,
                    reason);
    }
    lookup->is_done = !error && (lookup->accepts || elf_data_has_dwarf(file) ||
                                 elf_file_section(file, ".debug_str", NULL));
    if (lookup->is_done || (!error && !lookup->found && elf_file_section(file, ".symtab", NULL))) {
        elf_file_close(lookup->found);
        free(lookup->found_path);
        lookup->found = file;
        lookup->found_path = heap_string(path);
    } else {
        elf_file_close(file);
    }
    error_free(error);
}

void debug_lookup_in_target(struct debug_lookup *lookup, const char *format, ...)
{
    if (lookup->is_done || lookup->origin->root < 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = heap_format_list(format, arguments);
    va_end(arguments);
    consider(lookup, descriptor_open_in_root(lookup->origin->root, path), path);
}

void debug_lookup_below(struct debug_lookup *lookup, const char *folder, const char *path)
{
    if (lookup->is_done)
        return;
    AUTO_CLOSE int root = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *whole =
        heap_format("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path + strspn(path, "/"));
    if (root >= 0)
        consider(lookup, descriptor_open_in_root(root, path), whole);
}

void debug_lookup_in_folders(struct debug_lookup *lookup, const char *name)
{
    for (size_t index = 0; index < lookup->search->folder_count && !strchr(name, '/'); index++) {
        /* The links in this folder are the user's own, so they may lead anywhere. */
        AUTO_FREE char *folder = realpath(lookup->search->folders[index], NULL);
        AUTO_FREE char *path = folder ? heap_format("%s/%s", folder, name) : NULL;
        if (path)
            debug_lookup_below(lookup, "/", path);
    }
}

/* Only for paths in which all that comes from the target is hexadecimal digits. */
PRINTF_LIKE(2, 3) static void try_own_path(struct debug_lookup *lookup, const char *format, ...)
{
    if (lookup->is_done || !lookup->build_id.size)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = heap_format_list(format, arguments);
    va_end(arguments);
    consider(lookup, descriptor_open_regular(path), path);
}

void debug_lookup_own_file(struct debug_lookup *lookup, const char *path)
{
    try_own_path(lookup, "%s", path);
}

void debug_lookup_id_in_folders(struct debug_lookup *lookup)
{
    struct build_id_text id = build_id_hex(&lookup->build_id);
    for (size_t index = 0; index < lookup->search->folder_count; index++) {
        const char *folder = lookup->search->folders[index];
        try_own_path(lookup, "%s/.build-id/%.2s/%s.debug", folder, id.text, id.text + 2);
        try_own_path(lookup, "%s/%.2s/%s.debug", folder, id.text, id.text + 2);
        try_own_path(lookup, "%s/%s/debuginfo", folder, id.text);
        try_own_path(lookup, "%s/%s.debug", folder, id.text);
    }
}

void debug_lookup_id_in_target(struct debug_lookup *lookup)
{
    struct build_id_text id = build_id_hex(&lookup->build_id);
    if (lookup->build_id.size)
        debug_lookup_in_target(lookup, SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id.text,
                               id.text + 2);
}

void debug_lookup_id_on_host(struct debug_lookup *lookup)
{
    struct build_id_text id = build_id_hex(&lookup->build_id);
    try_own_path(lookup, SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id.text, id.text + 2);
}

void debug_lookup_id_on_servers(struct debug_lookup *lookup)
{
    if (lookup->is_done || !lookup->search->use_network || !lookup->build_id.size)
        return;
    int fd;
    AUTO_FREE char *path = NULL;
    struct error *error = debug_server_fetch(&lookup->build_id, &fd, &path);
    if (!error) {
        consider(lookup, fd, path);
        return;
    }
    AUTO_FREE char *reason = error_flatten(error);
    log_format(lookup->search->log, error->code == ENOENT ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
               "%s: debuginfod gave no debug file for build id %s: %s", lookup->origin->path,
               build_id_hex(&lookup->build_id).text, reason);
    error_free(error);
}

const char *debug_lookup_name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int debug_lookup_folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) : 0;
}
