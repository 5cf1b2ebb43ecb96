#include "track/nt/images.h"

#include <ctype.h>

#include "format/pe/pe_binary.h"
#include "format/pe/pe_exports.h"
#include "runtime/runtime_type.h"
#include "symbol/constant_symbols.h"
#include "symbol/jit_symbols.h"
#include "symbol/pe/pe_symbols.h"
#include "symbol/pe/store/store.h"
#include "track/compiled_runtime.h"
#include "track/nt/extension_symbols.h"
#include "unwind/pe/pe_walker.h"
#include "unwind/tableless.h"

enum {
    MAX_IDLE_SWEEPS = 10,
};

struct image {
    struct loaded_module entry;
    struct frame_data_source frame_data;
    struct images *images;
    struct load load;
    struct image_site site; /* of the mapping from which it is read */
    struct error *error;    /* of that reading, until it is installed */
    bool has_searched_for_pdb;
    struct image_copy copy;
    struct pe_file *file;
    struct pe_binary binary; /* for a runtime that is compiled into it */
    struct stored_file pdb;  /* the walker's; the symbols have their own, for their own thread */
    char *warning;
    struct module announced; /* the entry's, before its file was read */
};

static const char *keep(struct images *images, const char *text)
{
    return text ? arena_copy(&images->identities.storage, text, strlen(text)) : NULL;
}

/* `role` keeps an image apart from the methods that were compiled for it. */
static struct image *find(struct images *images, char role, const struct module *module)
{
    CLEANUP(buffer_deinit) struct buffer identity = {0};
    buffer_format(&identity, "%c %d %x %x %u ", role, module->kind, module->stamp.time,
                  module->stamp.size, module->build_id.size);
    buffer_append(&identity, module->build_id.bytes, module->build_id.size);
    for (const char *at = module->path; *at; at++)
        buffer_append_byte(&identity, (uint8_t)tolower((unsigned char)*at));
    uint32_t number = intern_bytes(&images->identities, identity.bytes, identity.size);
    if (number > images->by_identity.count) {
        struct image *image = heap_allocate(1, sizeof(*image));
        *image = (struct image){.entry.module = *module, .images = images};
        image->entry.module.path = keep(images, module->path);
        image->entry.module.debug_path = keep(images, module->debug_path);
        image->announced = image->entry.module;
        array_push(&images->by_identity, image);
    }
    return images->by_identity.items[number - 1];
}

struct loaded_module *images_add(struct images *images, const struct module *module)
{
    return &find(images, 'i', module)->entry;
}

static struct pdb_file *open_frame_data(struct frame_data_source *source)
{
    struct image *image = CONTAINER_OF(source, struct image, frame_data);
    return image->pdb.pdb;
}

static void on_approximate(struct frame_data_source *source)
{
    struct image *image = CONTAINER_OF(source, struct image, frame_data);
    log_warning(
        image->images->search->log,
        "stacks through %s are approximate, and may skip callers: it is 32-bit code without "
        "frame data; %s",
        module_name(&image->entry.module),
        module_is_ngen(&image->entry.module) ? "NGen writes none"
        : image->pdb.pdb                     ? "its PDB has none for some functions"
                         : "its PDB would fix them, if it is there while recording");
}

static void read_image(struct load *load)
{
    struct image *image = CONTAINER_OF(load, struct image, load);
    struct image_source *source = image->images->source;
    image->error = source->read(source, &image->announced, image->site, &image->copy);
}

static struct error *parse_copy(struct image *image)
{
    struct pe_file file;
    TRY(pe_file_parse(image->copy.bytes.bytes, image->copy.bytes.size,
                      image->copy.is_from_memory ? PE_LAYOUT_MEMORY : PE_LAYOUT_FILE, &file));
    image->file = heap_allocate(1, sizeof(file));
    *image->file = file;
    struct module *module = &image->entry.module;
    module->stamp = file.stamp;
    module->build_id = file.build_id;
    module->debug_path = file.pdb_path;
    runtime_each (type) {
        if (type->host_symbol && pe_exports_find(&file, type->host_symbol))
            module->host_of = type->module.runtime;
    }
    return NULL;
}

static void create_walker_and_symbols(struct image *image)
{
    struct loaded_module *entry = &image->entry;
    image->frame_data = (struct frame_data_source){open_frame_data, on_approximate};
    entry->walker = image->file ? pe_walker_create(image->file, &image->frame_data)
                                : tableless_missing_file_walker();
    struct image_source *source = image->images->source;
    const struct symbol_search *search = image->images->search;
    struct symbol_provider *symbols =
        source ? source->create_symbols(source, &entry->module, image->file, search)
               : pe_symbols_create(&entry->module, image->file, search);
    entry->symbols = extension_symbols_create(symbols, entry->module.stamp.size);
    if (!image->file || entry->module.kind != MODULE_NATIVE)
        return;
    image->binary = pe_binary_over(image->file);
    compiled_runtime_adopt(entry, &image->binary.image, &image->binary.image);
    image->images->adopted_count += compiled_runtime_is_in(entry);
}

static void install_image(struct load *load)
{
    struct image *image = CONTAINER_OF(load, struct image, load);
    struct loaded_module *entry = &image->entry;
    entry->module.path = image->copy.path ?: entry->module.path;
    struct error *error = image->error ?: parse_copy(image);
    image->error = NULL;
    if (error) {
        error_wrap(error, "cannot read %s", entry->module.path);
        entry->warning = image->warning = error_flatten(error);
        error_free(error);
    }
    create_walker_and_symbols(image);
}

static void read_pdb(struct load *load)
{
    struct image *image = CONTAINER_OF(load, struct image, load);
    store_find_pdb(&image->entry.module, image->images->search, &image->pdb);
}

static void install_pdb(struct load *load)
{
    CONTAINER_OF(load, struct image, load)->has_searched_for_pdb = true;
}

void images_open(struct images *images, struct loaded_module *entry, struct image_site site,
                 bool is_unwound)
{
    struct image *image = CONTAINER_OF(entry, struct image, entry);
    entry->idle_sweeps = 0;
    if (entry->is_loading)
        return;
    if (!entry->symbols && !images->source) {
        create_walker_and_symbols(image);
    } else if (!entry->symbols) {
        image->site = site;
        image->load = (struct load){entry, read_image, install_image};
        loader_request(images->loader, &image->load);
    } else if (is_unwound && image->file && image->file->word_size == 4 &&
               !image->has_searched_for_pdb) {
        /* x86 code has its unwind table, the frame data, in its PDB. */
        image->load = (struct load){entry, read_pdb, install_pdb};
        loader_request(images->loader, &image->load);
    }
}

struct loaded_module *images_assembly(struct images *images, const struct module *module)
{
    struct loaded_module *entry = &find(images, 'a', module)->entry;
    if (!entry->symbols) {
        entry->walker = tableless_frame_pointer_walker();
        entry->symbols = jit_symbols_provider(jit_symbols_create());
    }
    return entry;
}

struct loaded_module *images_unnamed(struct images *images, enum module_kind kind,
                                     const char *label, enum unnamed_cause cause)
{
    struct loaded_module *entry =
        &find(images, 'n', &(struct module){.kind = kind, .path = label})->entry;
    if (!entry->symbols) {
        entry->walker = tableless_frame_pointer_walker();
        entry->symbols = constant_symbols_create_unnamed(cause);
    }
    return entry;
}

static void close_image(struct image *image)
{
    if (image->entry.symbols) {
        image->entry.walker->destroy(image->entry.walker);
        image->entry.symbols->destroy(image->entry.symbols);
    }
    stored_file_deinit(&image->pdb);
    buffer_deinit(&image->copy.bytes);
    free(image->copy.path);
    free(image->file);
    free(image->warning);
    *image = (struct image){
        .entry.module = image->announced, .images = image->images, .announced = image->announced};
}

void images_sweep(struct images *images, uint64_t closed_files)
{
    array_each (slot, &images->by_identity) {
        struct image *image = *slot;
        if (image->frame_data.open &&
            loaded_module_expires(&image->entry, MAX_IDLE_SWEEPS, closed_files))
            close_image(image);
    }
}

void images_deinit(struct images *images)
{
    array_each (slot, &images->by_identity) {
        close_image(*slot);
        free(*slot);
    }
    array_deinit(&images->by_identity);
    intern_deinit(&images->identities);
}
