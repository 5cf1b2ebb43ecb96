#include "symbol/pe/store/store_lookup.h"

#include <errno.h>
#include <inttypes.h>

#include "os/os.h"
#include "symbol/pe/store/seen_set.h"
#include "symbol/pe/store/store_cabinet.h"
#include "symbol/pe/store/store_path.h"

enum {
    PDB_ID_SIZE = 20,
};

/* See dotnet/symstore's SSQP_Key_Conventions.md, "PE-timestamp-filesize". */
static struct build_id_text image_key(struct image_stamp stamp)
{
    struct build_id_text key;
    snprintf(key.text, sizeof(key.text), "%08" PRIX32 "%" PRIx32, stamp.time, stamp.size);
    return key;
}

static const char *name_of_pdb(struct store_lookup *lookup)
{
    const struct module *module = lookup->module;
    if (module->debug_path && *module->debug_path)
        return store_path_name(module->debug_path);
    const char *name = store_path_name(module->path), *dot = strrchr(name, '.');
    return store_lookup_format(lookup, "%.*s.pdb", (int)(dot ? dot - name : INT32_MAX), name);
}

bool store_lookup_init(struct store_lookup *lookup, bool is_pdb)
{
    const struct module *module = lookup->module;
    *lookup->found = (struct stored_file){0};
    if (is_pdb && module->build_id.size != PDB_ID_SIZE)
        return false;
    lookup->is_pdb = is_pdb;
    lookup->name = is_pdb ? name_of_pdb(lookup) : store_path_name(module->path);
    lookup->key = is_pdb ? build_id_store_key(&module->build_id) : image_key(module->stamp);
    if (!store_path_is_plain_name(lookup->name)) {
        store_lookup_log(lookup, LOG_LEVEL_WARNING,
                         "%s: not looking for '%s', which is no file's name", module->path,
                         lookup->name);
        return false;
    }
    lookup->packed_name =
        store_lookup_format(lookup, "%.*s_", (int)strlen(lookup->name) - 1, lookup->name);
    return true;
}

void store_lookup_deinit(struct store_lookup *lookup)
{
    arena_deinit(&lookup->storage);
}

static struct error *check_id(const struct build_id *id, const struct build_id *wanted)
{
    if (id->size == wanted->size && memcmp(id->bytes, wanted->bytes, id->size) == 0)
        return NULL;
    return error_new("it is from another build: its GUID and age are %s, not %s",
                     build_id_store_key(id).text, build_id_store_key(wanted).text);
}

/* The PDB's id goes first, since it outlasts stripping and new resources. */
static struct error *check_image(const struct store_lookup *lookup, const struct stored_file *file)
{
    const struct module *module = lookup->module;
    struct image_stamp stamp = file->image->stamp;
    if (module->build_id.size && file->image->build_id.size)
        return check_id(&file->image->build_id, &module->build_id);
    bool is_own = lookup->search->is_local && strcmp(file->path, module->path) == 0;
    if (!module->stamp.time && !is_own)
        return error_new("there is no time stamp or PDB id to check it by");
    if (stamp.size == module->stamp.size &&
        (stamp.time == module->stamp.time || !module->stamp.time))
        return NULL;
    return error_new("it is from another build: its time stamp and size are %s, not %s",
                     image_key(stamp).text, lookup->key.text);
}

struct error *store_lookup_check(const struct store_lookup *lookup, struct stored_file *file)
{
    struct cursor bytes = cursor_over(file->bytes.bytes, file->bytes.size);
    if (!bytes.next) {
        TRY(file_view_open(file->path, &file->view));
        bytes = cursor_over(file->view.bytes, file->view.size);
    }
    if (file->view.size && store_cabinet_has_magic(bytes)) {
        TRY(store_cabinet_expand(bytes, &file->bytes));
        bytes = cursor_over(file->bytes.bytes, file->bytes.size);
    }
    if (lookup->is_pdb) {
        TRY(pdb_file_open(bytes.next, bytes.left, &file->pdb));
        struct build_id id = pdb_file_build_id(file->pdb);
        return check_id(&id, &lookup->module->build_id);
    }
    file->image = heap_allocate(1, sizeof(*file->image));
    TRY(pe_file_parse(bytes.next, bytes.left, PE_LAYOUT_FILE, file->image));
    return check_image(lookup, file);
}

void store_lookup_consider(struct store_lookup *lookup, struct stored_file file)
{
    struct error *error = store_lookup_check(lookup, &file);
    if (!error) {
        *lookup->found = file;
        return;
    }
    if (error->code == EILSEQ) {
        lookup->found->was_damaged = true;
        error = error_add(error, STORE_REPLACE_DAMAGED);
    }
    store_lookup_reject(lookup, file.path, error);
    stored_file_deinit(&file);
}

void store_lookup_try(struct store_lookup *lookup, const char *path)
{
    if (!store_lookup_is_done(lookup) && os_file_exists(path) && !os_is_folder(path))
        store_lookup_consider(lookup, (struct stored_file){.path = heap_string(path)});
}

void store_lookup_reject(const struct store_lookup *lookup, const char *place, struct error *error)
{
    AUTO_FREE char *reason = error_flatten(error);
    store_lookup_log(lookup, LOG_LEVEL_WARNING, "%s: ignoring %s: %s", lookup->module->path, place,
                     reason);
    error_free(error);
}

void store_lookup_log(const struct store_lookup *lookup, enum log_level level, const char *format,
                      ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = heap_format_list(format, arguments);
    va_end(arguments);
    if (lookup->search->log && seen_set_add(lookup->search->seen, message))
        log_format(lookup->search->log, level, "%s", message);
}

const char *store_lookup_format(struct store_lookup *lookup, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = heap_format_list(format, arguments);
    va_end(arguments);
    return arena_copy(&lookup->storage, text, strlen(text));
}
