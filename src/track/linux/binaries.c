#include "track/linux/binaries.h"

#include <errno.h>
#include <string.h>

#include "format/elf/elf_data.h"
#include "format/elf/elf_image.h"
#include "format/elf/elf_symtab.h"
#include "os/linux/descriptor.h"
#include "runtime/runtime_type.h"
#include "symbol/constant_symbols.h"
#include "symbol/elf/elf_symbols.h"
#include "track/compiled_runtime.h"
#include "track/linux/debug_frame.h"
#include "unwind/elf/elf_walker.h"
#include "unwind/tableless.h"

enum {
    MAX_IDLE_SWEEPS = 2, /* so that a binary outlasts the restart of its service */
    /* Past this many binaries, a small one is suspended again after each of its first uses. So the
     * many that are sampled at only a few addresses take little memory. */
    MANY_BINARIES = 256,
    MAX_SMALL_BYTES = 1 << 20,
    SUSPENSIONS = 16,
    MAX_HOST_SYMBOLS = 2048, /* so that the tables of large libraries are not read */
};

struct binary {
    struct loaded_module entry;
    struct debug_frame_source debug_source;
    struct debug_frame debug_frame;
    bool has_loaded_debug_frame;
    struct load debug_frame_load;
    struct loader *loader;
    const struct symbol_search *search;
    struct elf_origin origin;
    struct elf_file *file; /* the walker's; the symbols have their own, for their own thread */
    struct elf_image walker_image; /* these two are for a runtime that is compiled into it */
    struct elf_image symbols_image;
    struct pinned_file pin;
    size_t mapping_count; /* in our own address space, before any frame lies in it */
    char *path;
    char *warning;
    char *debug_link;
};

/* The place for the binary of that identity, which holds NULL until one is made. */
static struct binary **slot_for(struct binaries *binaries, const void *identity, size_t size)
{
    uint32_t number = intern_bytes(&binaries->identities, identity, size);
    if (number > binaries->by_identity.count)
        array_push(&binaries->by_identity, NULL);
    return &binaries->by_identity.items[number - 1];
}

static struct binary **slot_for_label(struct binaries *binaries, const char *kind,
                                      const char *label)
{
    AUTO_FREE char *identity = heap_format("%s %s", kind, label);
    return slot_for(binaries, identity, strlen(identity));
}

static struct binary *binary_create(enum module_kind kind, const char *path)
{
    struct binary *binary = heap_allocate(1, sizeof(*binary));
    binary->path = heap_string(path);
    proc_trim_path(binary->path);
    binary->entry.module = (struct module){.kind = kind, .path = binary->path};
    return binary;
}

static struct binary *generated_code(struct binaries *binaries, const char *path)
{
    struct binary **slot = slot_for_label(binaries, "generated", path);
    if (!*slot) {
        *slot = binary_create(MODULE_JIT, path);
        (*slot)->entry.is_sysv_jit = true;
        (*slot)->entry.walker = tableless_frame_pointer_walker();
        (*slot)->entry.symbols = constant_symbols_create_unnamed(UNNAMED_JIT);
    }
    return *slot;
}

/* Takes over the error. */
static struct binary *missing_file(struct binaries *binaries, const char *path, struct error *error)
{
    struct binary **slot = slot_for_label(binaries, "missing", path);
    if (!*slot) {
        struct binary *binary = *slot = binary_create(MODULE_NATIVE, path);
        binary->entry.walker = tableless_missing_file_walker();
        binary->entry.symbols = constant_symbols_create_unnamed(UNNAMED_NO_FILE);
        error_wrap(error, "cannot read %s, so stacks are cut there", binary->path);
        binary->entry.warning = binary->warning = error_flatten(error);
    }
    error_free(error);
    return *slot;
}

static void read_debug_frame(struct load *load)
{
    struct binary *binary = CONTAINER_OF(load, struct binary, debug_frame_load);
    binary->debug_frame = debug_frame_load(binary->file, &binary->origin, binary->search);
}

static void install_debug_frame(struct load *load)
{
    CONTAINER_OF(load, struct binary, debug_frame_load)->has_loaded_debug_frame = true;
}

static bool get_debug_frame(struct debug_frame_source *source, Dwarf_CFI **table)
{
    struct binary *binary = CONTAINER_OF(source, struct binary, debug_source);
    if (binary->has_loaded_debug_frame)
        *table = dwarf_getcfi(binary->debug_frame.dwarf);
    else
        loader_request(binary->loader, &binary->debug_frame_load);
    return binary->has_loaded_debug_frame;
}

/* Most binaries are never sampled, so each is suspended until a frame lies in it. Half of the
 * mappings that we may have are left for those that are resumed, and for the heap. */
static struct error *suspend(struct binaries *binaries, struct binary *binary, int fd,
                             struct elf_file *for_symbols)
{
    binaries->max_mappings = binaries->max_mappings ?: pinned_file_max_mappings() / 2;
    bool may_map = binaries->mapping_count < binaries->max_mappings;
    if (pinned_file_init(&binary->pin, fd, may_map)) {
        elf_file_suspend(binary->file, &binary->pin);
        elf_file_suspend(for_symbols, &binary->pin);
        binary->mapping_count = binary->pin.page != NULL;
        if (binaries->by_identity.count > MANY_BINARIES && for_symbols->size <= MAX_SMALL_BYTES &&
            !binary->entry.module.runtime)
            binary->file->suspensions_left = for_symbols->suspensions_left = SUSPENSIONS;
    } else if (may_map) {
        elf_data_release_pages(binary->file);
        elf_data_release_pages(for_symbols);
        binary->mapping_count = 2;
    } else {
        return error_add(error_new("too many other binaries are open"),
                         "raise the hard limit of ulimit -n, or vm.max_map_count");
    }
    binaries->mapping_count += binary->mapping_count;
    return NULL;
}

static void binary_destroy(struct binaries *binaries, struct binary *binary)
{
    if (!binary)
        return;
    binary->entry.walker->destroy(binary->entry.walker);
    binary->entry.symbols->destroy(binary->entry.symbols);
    debug_frame_deinit(&binary->debug_frame);
    elf_file_close(binary->file);
    free(binary->path);
    free(binary->warning);
    free(binary->debug_link);
    binaries->mapping_count -= binary->mapping_count;
    pinned_file_deinit(&binary->pin);
    free(binary);
}

/* The number of the runtime whose `host_symbol` it exports, or 0. */
static uint32_t hosted_runtime(const struct elf_file *file)
{
    struct elf_symtab table = elf_symtab_dynamic(file);
    for (size_t number = 0; table.count <= MAX_HOST_SYMBOLS && number < table.count; number++) {
        struct elf_symbol symbol = elf_symtab_get(&table, number);
        const char *name = symbol.section ? cursor_string(&symbol.name) : "";
        runtime_each (type) {
            if (type->host_symbol && strcmp(name, type->host_symbol) == 0)
                return type->module.runtime;
        }
    }
    return 0;
}

/* Borrows `fd`. */
static struct error *open_elf(struct binaries *binaries, int fd, const char *path, int root,
                              struct binary **opened)
{
    struct elf_file *for_walker;
    struct elf_file *for_symbols;
    TRY(elf_file_open(fd, &for_walker));
    struct error *error = elf_file_open(fd, &for_symbols);
    if (error) {
        elf_file_close(for_walker);
        return error;
    }
    struct binary *binary = binary_create(MODULE_NATIVE, path);
    binary->debug_source.get = get_debug_frame;
    binary->debug_frame_load = (struct load){&binary->entry, read_debug_frame, install_debug_frame};
    binary->loader = binaries->loader;
    binary->search = binaries->search;
    binary->origin = (struct elf_origin){root, binary->path};
    binary->file = for_walker;
    binary->entry.module.build_id = for_walker->build_id;
    binary->entry.module.host_of = hosted_runtime(for_walker);
    binary->debug_link = debug_file_link(for_walker, &binary->entry.module.debug_crc);
    binary->entry.module.debug_path = binary->debug_link;
    binary->entry.walker = elf_walker_create(for_walker, &binary->debug_source);
    binary->entry.symbols = elf_symbols_create(for_symbols, &binary->origin, binaries->search);
    binary->walker_image = elf_image_over(for_walker);
    binary->symbols_image = elf_image_over(for_symbols);
    compiled_runtime_adopt(&binary->entry, &binary->walker_image.image,
                           &binary->symbols_image.image);
    error = suspend(binaries, binary, fd, for_symbols);
    if (error)
        binary_destroy(binaries, binary);
    else
        *opened = binary;
    return error;
}

/* The kernel has one for each word size. */
static struct binary *vdso(struct binaries *binaries, const struct mapping_event *event,
                           uint32_t tid)
{
    bool wide = event->start > UINT32_MAX;
    struct binary **slot = slot_for_label(binaries, wide ? "64" : "32", event->path);
    if (*slot)
        return *slot;
    AUTO_CLOSE int fd = -1;
    struct error *error = binaries->host->open_vdso(binaries->host, event, tid, &fd);
    if (!error)
        error = open_elf(binaries, fd, event->path, -1, slot);
    return error ? missing_file(binaries, event->path, error) : *slot;
}

static struct error *explain_open(int code)
{
    if (code != ESTALE && code != ENOENT)
        return error_system(code, "opening it");
    struct error *error = error_new("it was replaced or deleted before it could be opened");
    return geteuid() == 0 ? error : error_add(error, "with sudo, the old file is still in reach");
}

/* Runtimes map shared memory twice, to write code through one view and run it through the other. */
static bool is_shared_memory(const char *path)
{
    return strncmp(path, "/memfd:", strlen("/memfd:")) == 0 ||
           strncmp(path, "/dev/zero", strlen("/dev/zero")) == 0 ||
           strncmp(path, "/anon_hugepage", strlen("/anon_hugepage")) == 0;
}

static struct binary *mapped_file(struct binaries *binaries, const struct mapping_event *event,
                                  struct mapping_context *context)
{
    struct linux_host *host = binaries->host;
    int root = host->find_root(host, context->tid);
    if (root >= 0)
        context->root = root;
    struct file_identity identity;
    AUTO_CLOSE int fd = host->open_binary(host, event, context, &identity);
    if (fd == -ENOEXEC || (fd < 0 && is_shared_memory(event->path)))
        return generated_code(binaries, event->path);
    if (fd < 0)
        return missing_file(binaries, event->path, explain_open(-fd));
    struct binary **slot = slot_for(binaries, &identity, sizeof(identity));
    struct error *error = *slot ? NULL : open_elf(binaries, fd, event->path, context->root, slot);
    return error ? missing_file(binaries, event->path, error) : *slot;
}

static bool maps_no_segment(const struct elf_file *file, const struct mapping_event *event)
{
    /* As the assemblies of a single-file .NET program are. */
    bool is_appended = file->code_segments.count && event->file_offset >= file->segments_end;
    /* A copy of a binary's first segment starts with its headers. */
    bool is_fragment = file->segments_end > file->size && strstr(event->path, " (deleted)");
    return is_appended || is_fragment;
}

struct mapping binaries_resolve(struct binaries *binaries, const struct mapping_event *event,
                                struct mapping_context *context)
{
    struct mapping mapping = {.start = event->start, .end = event->end};
    struct binary *binary;
    if (event->inode) {
        binary = mapped_file(binaries, event, context);
        if (binary->file && maps_no_segment(binary->file, event))
            binary = generated_code(binaries, event->path);
        mapping.bias = event->file_offset - event->start;
    } else if (strcmp(event->path, "[vdso]") == 0) {
        binary = vdso(binaries, event, context->tid);
        mapping.bias = -event->start;
    } else {
        binary = generated_code(binaries, "[jit]");
    }
    uint64_t to_address = 0;
    if (binary->file)
        elf_file_code_bias(binary->file, event->start + mapping.bias, event->end - event->start,
                           &to_address);
    mapping.bias += to_address;
    binary->entry.idle_sweeps = 0;
    mapping.owner = &binary->entry;
    return mapping;
}

struct elf_file *binaries_file_of(const struct loaded_module *entry)
{
    return CONTAINER_OF(entry, struct binary, entry)->file;
}

bool binaries_has_variable_at(const struct loaded_module *entry, uint64_t offset)
{
    const struct elf_file *file = binaries_file_of(entry);
    return file && elf_file_has_variable_at(file, offset);
}

void binaries_sweep(struct binaries *binaries, uint64_t closed_files, struct map *roots)
{
    CLEANUP(intern_deinit) struct intern_table old = binaries->identities;
    binaries->identities = (struct intern_table){0};
    binaries->by_identity.count = 0;
    for (size_t index = 0; index < old.entries.count; index++) {
        struct binary *binary = binaries->by_identity.items[index];
        if (!binary || loaded_module_expires(&binary->entry, MAX_IDLE_SWEEPS, closed_files)) {
            binary_destroy(binaries, binary);
            continue;
        }
        struct interned identity = old.entries.items[index];
        *slot_for(binaries, identity.bytes, identity.size) = binary;
        map_put(roots, (uint64_t)binary->origin.root, 0, true);
    }
}

void binaries_deinit(struct binaries *binaries)
{
    array_each (slot, &binaries->by_identity)
        binary_destroy(binaries, *slot);
    array_deinit(&binaries->by_identity);
    intern_deinit(&binaries->identities);
}
