#include "symbol/elf/elf_symbols.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "format/elf/elf_data.h"
#include "format/elf/elf_extents.h"
#include "format/elf/elf_plt.h"
#include "symbol/elf/aot_names.h"
#include "symbol/elf/debug_info.h"
#include "symbol/elf/demangle.h"
#include "symbol/elf/folding.h"
#include "symbol/elf/symbol_table.h"
#include "symbol/spelling.h"

/* Lookups touch pages all over the files, and the kernel maps their neighbours too. */
enum {
    LOOKUPS_BETWEEN_RELEASES = 64,
    MAX_LOCK_BYTES = 56, /* a pthread_rwlock_t */
};

/* All that was read from the files. It is dropped whole when one of them is overwritten. */
struct tables {
    bool is_loaded;
    bool is_go;
    bool has_every_function; /* there is a table of more than the exports */
    struct elf_file *embedded;
    struct symbol_table symbols;
    struct symbol_table variables; /* read when the first is asked for */
    struct elf_plt plt;
    struct elf_extents extents;
    struct aot_methods aot;
    struct debug_info *dwarf;
    struct folding folding;
};

struct elf_symbols {
    struct symbol_provider provider;
    const struct elf_origin *origin;
    const struct symbol_search *search;
    struct elf_file *binary; /* NULL if it was lost from the start */
    bool is_binary_lost;
    struct debug_file debug;
    bool has_searched;
    bool was_suspended;        /* then the log already says where its names come from */
    struct text_keeper keeper; /* copies into the result */
    struct tables tables;
    unsigned lookup_count;
    struct arena result;
};

static void log_unreadable(const struct elf_symbols *self, const char *what, struct error *error)
{
    if (!error)
        return;
    AUTO_FREE char *reason = error_flatten(error);
    if (!self->was_suspended)
        log_warning(self->search->log, "%s: cannot read its %s: %s", self->origin->path, what,
                    reason);
    error_free(error);
}

static void note_source(struct buffer *sources, const char *what, const char *path)
{
    buffer_format(sources, "%s%s%s", sources->size ? ", " : "", what, path);
}

static void load_binary(struct elf_symbols *self, struct buffer *sources)
{
    struct tables *tables = &self->tables;
    elf_plt_init(&tables->plt, self->binary);
    tables->extents.file = self->binary;
    const char *note = elf_aot_load(&tables->aot, self->binary);
    if (note)
        log_info(self->search->log, "%s: %s", self->origin->path, note);
    if (tables->aot.methods.count)
        note_source(sources, "its .NET metadata", "");
    if (symbol_table_add_dynamic(&tables->symbols, self->binary))
        note_source(sources, "its exported symbols", "");
    if (symbol_table_add_static(&tables->symbols, self->binary)) {
        tables->has_every_function = true;
        note_source(sources, "its symbol table", "");
    }
}

static void load_other_symbols(struct elf_symbols *self, struct buffer *sources)
{
    struct tables *tables = &self->tables;
    if (self->debug.file && symbol_table_add_static(&tables->symbols, self->debug.file)) {
        tables->has_every_function = true;
        note_source(sources, "the symbol table in ", self->debug.path);
    }
    if (tables->has_every_function || self->is_binary_lost)
        return;
    log_unreadable(self, "MiniDebugInfo",
                   elf_symtab_open_embedded(self->binary, &tables->embedded));
    if (tables->embedded && symbol_table_add_static(&tables->symbols, tables->embedded)) {
        tables->has_every_function = true;
        note_source(sources, "its MiniDebugInfo", "");
    }
}

static void load_dwarf(struct elf_symbols *self, const struct elf_file *file,
                       struct buffer *sources)
{
    bool is_own = file == self->binary;
    const char *path = is_own ? self->origin->path : self->debug.path;
    if (!elf_data_has_dwarf(file))
        return;
    log_unreadable(self, "DWARF",
                   debug_info_open(file, path, self->origin, self->search, &self->tables.dwarf));
    if (self->tables.dwarf && !is_own && strstr(buffer_string(sources), path))
        note_source(sources, "the DWARF in that file", "");
    else if (self->tables.dwarf)
        note_source(sources, is_own ? "its DWARF" : "the DWARF in ", is_own ? "" : path);
}

static bool is_go(const struct elf_file *file)
{
    return elf_file_section(file, ".note.go.buildid", NULL) ||
           elf_file_section(file, ".go.buildinfo", NULL);
}

static void load(struct elf_symbols *self)
{
    self->tables.is_loaded = true;
    if (!self->has_searched && (self->is_binary_lost || !elf_data_has_dwarf(self->binary))) {
        self->has_searched = true;
        self->debug = debug_file_find(self->binary, self->origin, self->search);
    }
    if (self->is_binary_lost && !self->debug.file)
        return;
    const struct elf_file *richest = self->debug.file ? self->debug.file : self->binary;
    self->tables.is_go = is_go(richest);

    struct buffer sources = {0};
    if (!self->is_binary_lost)
        load_binary(self, &sources);
    load_other_symbols(self, &sources);
    symbol_table_finish(&self->tables.symbols);
    log_unreadable(self, "symbol table", self->tables.symbols.shortage);
    self->tables.symbols.shortage = NULL;
    load_dwarf(self, richest, &sources);
    const struct elf_file *code = self->is_binary_lost ? richest : self->binary;
    self->tables.folding =
        (struct folding){.symbols = &self->tables.symbols,
                         .dwarf = self->tables.dwarf,
                         .code = code,
                         .linker = folding_linker_of(richest) ?: folding_linker_of(code)};
    if (!self->was_suspended)
        log_info(self->search->log, "%s: %s%s", self->origin->path,
                 sources.size ? "names from " : "it has no symbols, and no debug file was found",
                 buffer_string(&sources));
    buffer_deinit(&sources);
    self->lookup_count = 0;
}

static void unload(struct tables *tables)
{
    folding_deinit(&tables->folding);
    debug_info_close(tables->dwarf);
    elf_extents_deinit(&tables->extents);
    aot_methods_deinit(&tables->aot);
    elf_plt_deinit(&tables->plt);
    symbol_table_deinit(&tables->symbols);
    symbol_table_deinit(&tables->variables);
    elf_file_close(tables->embedded);
    *tables = (struct tables){0};
}

/* Returns whether any file has been overwritten since the last call. */
static bool drop_overwritten(struct elf_symbols *self)
{
    bool binary_changed = !self->is_binary_lost && !elf_file_resume(self->binary);
    bool debug_changed = self->debug.file && !elf_file_is_intact(self->debug.file);
    if (binary_changed || debug_changed)
        unload(&self->tables);
    if (binary_changed) {
        self->is_binary_lost = true;
        log_warning(self->search->log,
                    "%s: it was overwritten in place, so only a debug file can name it from now on",
                    self->origin->path);
    }
    if (debug_changed) {
        log_warning(self->search->log, "%s: its debug file %s was overwritten in place",
                    self->origin->path, self->debug.path);
        debug_file_deinit(&self->debug);
    }
    return binary_changed || debug_changed;
}

static const char *name_of(struct elf_symbols *self, const char *symbol)
{
    /* In Go, "main.init.0" and "main.cold" are whole names. */
    if (self->tables.is_go && !demangle_is_mangled(symbol))
        return arena_copy(&self->result, symbol, strnlen(symbol, SPELLING_MAX_LENGTH));
    return demangle(&self->result, symbol);
}

static bool find_extent(struct tables *tables, uint64_t offset, uint64_t *start)
{
    return tables->extents.file && elf_extents_find(&tables->extents, offset, start);
}

static const char *find_plt_entry(struct elf_symbols *self, uint64_t offset, uint64_t *start)
{
    const struct elf_plt_target *target = elf_plt_find(&self->tables.plt, offset, start);
    if (!target)
        return NULL;
    const char *symbol = target->name;
    if (!*symbol) {
        const struct symbol *resolver = symbol_table_find(&self->tables.symbols, target->resolver);
        if (!resolver || resolver->start != target->resolver)
            return NULL;
        symbol = resolver->name;
    }
    AUTO_FREE char *name = heap_format("%s@plt", name_of(self, symbol));
    return arena_copy(&self->result, name, strlen(name));
}

/* A symbol without a size may be followed by functions whose own symbols were stripped. */
static bool label_reaches(struct tables *tables, const struct symbol *label, uint64_t offset)
{
    uint64_t start;
    if (find_extent(tables, offset, &start))
        return start <= label->start;
    return offset == label->start ||
           (tables->has_every_function && !find_extent(tables, label->start, &start));
}

/* Fills `locations` and returns how many, or 0 if the function that holds the code is unknown. */
static uint32_t find_locations(struct elf_symbols *self, uint64_t offset,
                               struct location *locations, uint64_t *start)
{
    struct tables *tables = &self->tables;
    locations[0] = (struct location){.function = find_plt_entry(self, offset, start), .file = ""};
    if (locations[0].function)
        return 1;
    uint32_t count = 1;
    if (tables->dwarf)
        count = debug_info_find(tables->dwarf, offset, &self->result, locations, start);
    /* The symbol goes before DWARF's name, so that a debug file does not rename a function. */
    struct location *outermost = &locations[count - 1];
    const struct symbol *symbol = symbol_table_find(&tables->symbols, offset);
    if (symbol &&
        (symbol->has_size || (!outermost->function && label_reaches(tables, symbol, offset)))) {
        outermost->function = name_of(self, symbol->name);
        *start = symbol->start;
    }
    /* NativeAOT's symbols are mangled beyond repair. */
    outermost->function = elf_aot_find(&tables->aot, &tables->extents, offset, &self->result, start)
                              ?: outermost->function;
    return outermost->function ? count : 0;
}

static bool is_in_data(const struct elf_symbols *self, uint64_t offset)
{
    const struct elf_file *file = self->is_binary_lost ? self->debug.file : self->binary;
    return file && elf_file_has_variable_at(file, offset);
}

/* A lock inside a larger variable goes by its offset there. */
static uint32_t find_variable(struct elf_symbols *self, uint64_t offset, struct location *location)
{
    struct symbol_table *table = &self->tables.variables;
    if (!table->is_of_variables) {
        table->is_of_variables = true;
        if (!self->is_binary_lost && !symbol_table_add_static(table, self->binary))
            symbol_table_add_dynamic(table, self->binary);
        if (self->debug.file)
            symbol_table_add_static(table, self->debug.file);
        symbol_table_finish(table);
    }
    const struct symbol *symbol = symbol_table_find(table, offset);
    if (!symbol)
        return 0;
    *location = (struct location){.function = name_of(self, symbol->name), .file = ""};
    if (symbol->size > MAX_LOCK_BYTES && offset > symbol->start) {
        AUTO_FREE char *name =
            heap_format("%s+0x%" PRIx64, location->function, offset - symbol->start);
        location->function = arena_copy(&self->result, name, strlen(name));
    }
    return 1;
}

static void add_folding(struct elf_symbols *self, uint64_t offset, struct frame_name *name)
{
    struct tables *tables = &self->tables;
    if (tables->dwarf)
        name->callee = debug_info_find_callee(tables->dwarf, offset, &self->result);
    const struct symbol *symbol = symbol_table_find(&tables->symbols, offset);
    if (symbol && symbol->start == name->start)
        folding_apply(&tables->folding, symbol, offset, &self->result, name);
}

static void resolve(struct elf_symbols *self, uint64_t offset, struct frame_name *name)
{
    if (!self->tables.is_loaded)
        load(self);
    arena_deinit(&self->result);
    struct location locations[FRAME_MAX_LOCATIONS];
    *name = (struct frame_name){.start = offset};
    bool is_variable = is_in_data(self, offset);
    name->count = is_variable ? find_variable(self, offset, locations)
                              : find_locations(self, offset, locations, &name->start);
    if (name->count) {
        name->locations = arena_copy(&self->result, locations, name->count * sizeof(*locations));
        if (!is_variable)
            add_folding(self, offset, name);
        return;
    }
    name->cause = self->is_binary_lost ? UNNAMED_NO_FILE : UNNAMED_NO_SYMBOL;
    name->has_debug_file = self->debug.file;
    if (!find_extent(&self->tables, offset, &name->start))
        name->start = offset;
}

static const char *keep_text(struct text_keeper *keeper, const char *text)
{
    struct elf_symbols *self = CONTAINER_OF(keeper, struct elf_symbols, keeper);
    return text ? arena_copy(&self->result, text, strlen(text)) : NULL;
}

static void suspend(struct elf_symbols *self, struct frame_name *name)
{
    struct arena old = self->result;
    self->result = (struct arena){0};
    *name = frame_name_copy(*name, &self->result, &self->keeper);
    arena_deinit(&old);
    unload(&self->tables);
    self->was_suspended = true;
    self->binary->suspensions_left--;
    elf_file_suspend(self->binary, self->binary->pin);
}

static void lookup(struct symbol_provider *provider, uint64_t offset, struct frame_name *name)
{
    struct elf_symbols *self = CONTAINER_OF(provider, struct elf_symbols, provider);
    drop_overwritten(self);
    do
        resolve(self, offset, name);
    while (drop_overwritten(self));
    if (!self->is_binary_lost && !self->debug.file && self->binary->suspensions_left) {
        suspend(self, name);
    } else if (self->lookup_count++ % LOOKUPS_BETWEEN_RELEASES == 0) {
        if (self->binary)
            elf_data_release_pages(self->binary);
        if (self->debug.file)
            elf_data_release_pages(self->debug.file);
    }
}

static void destroy(struct symbol_provider *provider)
{
    struct elf_symbols *self = CONTAINER_OF(provider, struct elf_symbols, provider);
    unload(&self->tables);
    debug_file_deinit(&self->debug);
    elf_file_close(self->binary);
    arena_deinit(&self->result);
    free(self);
}

struct symbol_provider *elf_symbols_create(struct elf_file *binary, const struct elf_origin *origin,
                                           const struct symbol_search *search)
{
    struct elf_symbols *self = heap_allocate(1, sizeof(*self));
    self->provider = (struct symbol_provider){.lookup = lookup, .destroy = destroy};
    self->keeper.keep = keep_text;
    self->origin = origin;
    self->search = search;
    self->binary = binary;
    return &self->provider;
}

struct symbol_provider *elf_symbols_create_from_debug(struct debug_file debug,
                                                      const struct elf_origin *origin,
                                                      const struct symbol_search *search)
{
    struct symbol_provider *provider = elf_symbols_create(NULL, origin, search);
    struct elf_symbols *self = CONTAINER_OF(provider, struct elf_symbols, provider);
    self->debug = debug;
    self->has_searched = self->is_binary_lost = true;
    return provider;
}
