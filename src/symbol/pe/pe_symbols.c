#include "symbol/pe/pe_symbols.h"

#include "format/pe/pe_thunks.h"
#include "symbol/pe/aot_names.h"
#include "symbol/pe/image_names.h"
#include "symbol/pe/pdb_folding.h"
#include "symbol/pe/pe_extents.h"
#include "symbol/pe/store/store.h"

struct pe_symbols {
    struct symbol_provider provider;
    const struct module *module;
    const struct symbol_search *search;
    const struct pe_file *image; /* through find_image */
    bool has_searched_image;
    bool is_loaded;
    bool is_pdb_damaged;
    struct stored_file image_file;
    struct stored_file pdb_file;
    struct pdb_names pdb_names;
    struct image_names image_names; /* only without a sound PDB */
    struct function_starts starts;
    struct aot_methods aot;
    bool has_tried_aot;
    struct pe_range thunks; /* set by find_image */
    struct arena result;
};

/* The loader does not map COFF symbols, and a copy from memory may be of the headers alone. */
static bool is_complete(const struct pe_file *image)
{
    return image && (image->layout == PE_LAYOUT_FILE ||
                     (!image->symbol_count && image->size >= image->stamp.size));
}

/* It may take a download, so it waits until a PDB's functions are not enough. */
static const struct pe_file *find_image(struct pe_symbols *self)
{
    if (self->has_searched_image)
        return self->image;
    self->has_searched_image = true;
    if (!is_complete(self->image) &&
        store_find_image(self->module, self->search, &self->image_file))
        self->image = self->image_file.image;
    if (self->image)
        self->thunks = pe_thunks_find_table(self->image);
    return self->image;
}

static bool load_pdb(struct pe_symbols *self, const struct module *module)
{
    if (!module->build_id.size || !store_find_pdb(module, self->search, &self->pdb_file))
        return false;
    if (pdb_names_init(&self->pdb_names, self->pdb_file.pdb, module->stamp.size))
        return true;
    if (find_image(self)) {
        pdb_sections_copy(&self->pdb_names.sections, self->image);
        return true;
    }
    log_warning(self->search->log,
                "%s: ignoring %s: only the image can tell where its sections lie", module->path,
                self->pdb_file.path);
    stored_file_deinit(&self->pdb_file);
    return false;
}

static void log_without_pdb(const struct pe_symbols *self, const struct module *module)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (self->image_names.has_table)
        buffer_append_text(&text, "names from its symbol table");
    else if (self->image_names.has_exports)
        buffer_append_text(&text, "names from its exports");
    else
        buffer_append_text(&text, self->image ? "it has no symbols" : "its file was not found");
    if (module->build_id.size && module->debug_path) {
        buffer_format(&text, "; it needs %s with the id ", module->debug_path);
        buffer_append_text(&text, build_id_store_key(&module->build_id).text);
    } else if (self->image) {
        buffer_append_text(&text, "; it was linked without a PDB");
    }
    log_info(self->search->log, "%s: %s", module->path, buffer_string(&text));
}

static void load(struct pe_symbols *self)
{
    self->is_loaded = true;
    /* A trace may know an image by its stamp alone. */
    struct module module = *self->module;
    if (!module.build_id.size && find_image(self)) {
        module.build_id = self->image->build_id;
        module.debug_path = self->image->pdb_path;
    }
    if (load_pdb(self, &module)) {
        log_info(self->search->log, "%s: names from %s", module.path, self->pdb_file.path);
        if (pdb_file_is_partial(self->pdb_file.pdb))
            log_warning(self->search->log,
                        "%s: %s was linked with /DEBUG:FASTLINK, so it lacks static functions and "
                        "inlined calls: "
                        "convert it with mspdbcmf where it was built, or link with /DEBUG:FULL",
                        module.path, self->pdb_file.path);
        return;
    }
    self->is_pdb_damaged = self->pdb_file.was_damaged;
    if (find_image(self))
        image_names_init(&self->image_names, self->image, &self->starts);
    log_without_pdb(self, &module);
}

/* A PDB's streams are read as they are needed, so damage in them shows only then. */
static void check_for_damage(struct pe_symbols *self)
{
    if (self->is_pdb_damaged || !pdb_names_is_damaged(&self->pdb_names))
        return;
    self->is_pdb_damaged = true;
    log_warning(self->search->log,
                "%s: %s is damaged, so some names are missing: " STORE_REPLACE_DAMAGED,
                self->module->path, self->pdb_file.path);
    if (find_image(self))
        image_names_init(&self->image_names, self->image, &self->starts);
}

static void set_name(struct pe_symbols *self, const char *function, uint32_t start,
                     struct frame_name *name)
{
    struct location location = {arena_copy(&self->result, function, strlen(function)), "", 0, NULL};
    *name = (struct frame_name){
        .locations = arena_copy(&self->result, &location, sizeof(location)),
        .count = 1,
        .start = start,
    };
}

/* Its names are spelled as in .NET's source, and those of a PDB are mangled. It is not worth a
 * download of the image. */
static bool find_aot_method(struct pe_symbols *self, uint32_t address, struct frame_name *name)
{
    if (!self->has_tried_aot && is_complete(self->image)) {
        self->has_tried_aot = true;
        const char *note = pe_aot_load(&self->aot, self->image);
        if (note)
            log_info(self->search->log, "%s: %s", self->module->path, note);
    }
    uint32_t start;
    const char *method = pe_aot_find(&self->aot, self->image, address, &self->result, &start);
    if (!method)
        return false;
    if (self->pdb_file.pdb &&
        pdb_names_find_function(&self->pdb_names, address, &self->result, name)) {
        struct location *locations =
            arena_copy(&self->result, name->locations, name->count * sizeof(*locations));
        locations[name->count - 1].function = method;
        name->locations = locations;
    } else {
        set_name(self, method, start, name);
    }
    return true;
}

static bool find_name(struct pe_symbols *self, uint32_t address, struct frame_name *name)
{
    struct arena *arena = &self->result;
    if (self->pdb_file.pdb) {
        bool has_record = pdb_names_find_function(&self->pdb_names, address, arena, name);
        bool is_found = has_record || pdb_names_find_public(&self->pdb_names, find_image(self),
                                                            address, arena, name);
        if (is_found)
            pdb_folding_apply(&self->pdb_names, has_record, arena, name);
        check_for_damage(self);
        if (is_found)
            return true;
    }
    uint32_t start;
    const char *function = image_names_find(&self->image_names, address, arena, &start);
    if (function)
        set_name(self, function, start, name);
    return function;
}

/* A thunk of the incremental link table is named like an entry of the PLT. */
static bool find_thunk(struct pe_symbols *self, uint32_t address, struct frame_name *name)
{
    uint32_t start, target;
    if (!(self->pdb_file.pdb && pdb_names_find_thunk(&self->pdb_names, address, &start, &target)) &&
        !(find_image(self) && pe_thunks_find(self->image, self->thunks, address, &start, &target)))
        return false;
    struct frame_name callee = {0};
    if (!find_name(self, target, &callee) || callee.start != target)
        return false;
    AUTO_FREE char *text = heap_format("%s@ilt", callee.locations[callee.count - 1].function);
    set_name(self, text, start, name);
    return true;
}

/* The start lets reports give an unnamed function one row. */
static void describe_unnamed(struct pe_symbols *self, uint32_t address, struct frame_name *name)
{
    const struct pdb_file *pdb = self->pdb_file.pdb;
    name->cause = self->is_pdb_damaged              ? UNNAMED_DAMAGED_PDB
                  : pdb && pdb_file_is_partial(pdb) ? UNNAMED_PARTIAL_PDB
                                                    : UNNAMED_NO_SYMBOL;
    name->has_debug_file = pdb;
    uint32_t entry = pe_extent_find(self->image, address).entry;
    const struct inferred_function *function =
        entry ? NULL : function_starts_find(&self->starts, self->image, address);
    if (entry || function)
        name->start = function ? function->address : entry;
}

/* A lock inside a larger variable goes by its offset there. */
static bool find_variable(struct pe_symbols *self, uint32_t address, struct frame_name *name)
{
    struct arena *arena = &self->result;
    uint32_t offset = 0;
    const char *variable =
        self->pdb_file.pdb ? pdb_names_find_variable(&self->pdb_names, address, arena, &offset)
                           : image_names_find_variable(&self->image_names, address, arena, &offset);
    if (!variable)
        return false;
    AUTO_FREE char *text = offset ? heap_format("%s+0x%x", variable, offset) : NULL;
    struct location location = {text ? arena_copy(arena, text, strlen(text)) : variable, "", 0,
                                NULL};
    name->locations = arena_copy(arena, &location, sizeof(location));
    name->count = 1;
    return true;
}

static void lookup(struct symbol_provider *provider, uint64_t offset, struct frame_name *name)
{
    struct pe_symbols *self = CONTAINER_OF(provider, struct pe_symbols, provider);
    if (!self->is_loaded)
        load(self);
    arena_deinit(&self->result);
    *name = (struct frame_name){.start = offset};
    uint32_t address = (uint32_t)MIN(offset, UINT32_MAX);
    if (!find_variable(self, address, name) && !find_aot_method(self, address, name) &&
        !find_name(self, address, name) && !find_thunk(self, address, name))
        describe_unnamed(self, address, name);
}

static void destroy(struct symbol_provider *provider)
{
    struct pe_symbols *self = CONTAINER_OF(provider, struct pe_symbols, provider);
    pdb_names_deinit(&self->pdb_names);
    image_names_deinit(&self->image_names);
    aot_methods_deinit(&self->aot);
    function_starts_deinit(&self->starts);
    stored_file_deinit(&self->pdb_file);
    stored_file_deinit(&self->image_file);
    arena_deinit(&self->result);
    free(self);
}

struct symbol_provider *pe_symbols_create(const struct module *module, const struct pe_file *image,
                                          const struct symbol_search *search)
{
    struct pe_symbols *self = heap_allocate(1, sizeof(*self));
    self->provider = (struct symbol_provider){.lookup = lookup, .destroy = destroy};
    self->module = module;
    self->image = image;
    self->search = search;
    return &self->provider;
}
