#include "collect/nt/images.h"

#include <ctype.h>

#include "collect/nt/extension_symbols.h"
#include "symbol/constant_symbols.h"
#include "symbol/jit_symbols.h"
#include "symbol/pe/pe_symbols.h"
#include "symbol/pe/store/store.h"
#include "unwind/pe/pe_walker.h"
#include "unwind/tableless.h"

enum {
    MAX_IDLE_SWEEPS = 10,
};

struct image {
    struct loaded_module entry;
    struct frame_data_source frame_data;
    const struct symbol_search *search;
    struct image_copy copy;
    struct pe_file *file;
    struct stored_file pdb; /* the walker's; the symbols have their own, for their own thread */
    char *warning;
    struct module announced; /* the entry's, before its file was read */
    unsigned idle_sweeps;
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
        *image = (struct image){.entry.module = *module, .search = images->search};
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
    return store_find_pdb(&image->entry.module, image->search, &image->pdb) ? image->pdb.pdb : NULL;
}

static void on_approximate(struct frame_data_source *source)
{
    struct image *image = CONTAINER_OF(source, struct image, frame_data);
    log_warning(
        image->search->log,
        "stacks through %s are approximate, and may skip callers: it is 32-bit code without "
        "frame data; %s",
        module_name(&image->entry.module),
        module_is_ngen(&image->entry.module) ? "NGen writes none"
        : image->pdb.pdb                     ? "its PDB has none for some functions"
                         : "its PDB would fix them, if it is there while recording");
}

static struct error *load(struct images *images, struct image *image, struct image_site site)
{
    struct module *module = &image->entry.module;
    struct error *error = images->loader->load(images->loader, module, site, &image->copy);
    if (image->copy.path)
        module->path = image->copy.path;
    TRY(error);
    struct pe_file file;
    TRY(pe_file_parse(image->copy.bytes.bytes, image->copy.bytes.size,
                      image->copy.is_from_memory ? PE_LAYOUT_MEMORY : PE_LAYOUT_FILE, &file));
    image->file = heap_allocate(1, sizeof(file));
    *image->file = file;
    module->stamp = file.stamp;
    module->build_id = file.build_id;
    module->debug_path = file.pdb_path;
    return NULL;
}

void images_open(struct images *images, struct loaded_module *entry, struct image_site site)
{
    struct image *image = CONTAINER_OF(entry, struct image, entry);
    image->idle_sweeps = 0;
    if (entry->symbols)
        return;
    struct error *error = images->loader ? load(images, image, site) : NULL;
    if (error) {
        error_wrap(error, "cannot read %s", entry->module.path);
        entry->warning = image->warning = error_flatten(error);
        error_free(error);
    }
    image->frame_data = (struct frame_data_source){open_frame_data, on_approximate};
    entry->walker = image->file ? pe_walker_create(image->file, &image->frame_data)
                                : tableless_missing_file_walker();
    struct image_loader *loader = images->loader;
    struct symbol_provider *symbols =
        loader ? loader->create_symbols(loader, &entry->module, image->file, images->search)
               : pe_symbols_create(&entry->module, image->file, images->search);
    entry->symbols = extension_symbols_create(symbols, entry->module.stamp.size);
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

struct loaded_module *images_nameless(struct images *images, enum module_kind kind,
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
        .entry.module = image->announced, .search = image->search, .announced = image->announced};
}

void images_sweep(struct images *images, uint64_t oldest_open_file)
{
    array_each (slot, &images->by_identity) {
        struct image *image = *slot;
        if (image->frame_data.open && image->idle_sweeps++ >= MAX_IDLE_SWEEPS &&
            image->entry.next_file <= oldest_open_file)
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
