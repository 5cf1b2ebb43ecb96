#include "runtime/go/symbols.h"

#include "base/glob.h"
#include "format/go/go_table.h"
#include "symbol/spelling.h"

enum {
    LOOKUPS_BETWEEN_RELEASES = 64,
    MAX_FOLDER_LENGTH = 16,
};

/* The folders of Go's src, and the packages of its vendor folder. */
static const char standard_folders[] =
    "archive bufio bytes cmp compress container context crypto database debug embed encoding "
    "errors expvar flag fmt go hash html image index internal io iter log maps math mime net os "
    "path plugin reflect regexp runtime simd slices sort strconv strings structs sync syscall "
    "testing text time unicode unique unsafe vendor weak";

struct go_symbols {
    struct symbol_provider provider;
    struct symbol_provider *native;
    struct binary_image *image;
    bool is_loaded;
    struct go_table table;
    unsigned lookup_count;
    struct arena result;
};

static bool is_standard(const char *name)
{
    size_t length = strcspn(name, "./");
    /* The runtime's assembly code has helpers outside any package, as do cgo's exports. */
    if (!name[length])
        return !glob_matches("_cgoexp_*", name, false);
    /* A dot in a path's first part marks a host's name, as in go.etcd.io/bbolt. */
    if (length >= MAX_FOLDER_LENGTH || (name[length] == '.' && name[strcspn(name, "/[")] == '/'))
        return false;
    char folder[MAX_FOLDER_LENGTH] = {0};
    return glob_matches_any(standard_folders, memcpy(folder, name, length), false);
}

/* As funcNameForPrint in Go's src/runtime/traceback.go, it gives type arguments as "[...]". */
static const char *spell(struct arena *arena, const char *name)
{
    const char *open = strchr(name, '['), *close = strrchr(name, ']');
    if (!open || close < open || strncmp(name, "type:", strlen("type:")) == 0 ||
        strncmp(name, "type..", strlen("type..")) == 0)
        return arena_copy(arena, name, strnlen(name, SPELLING_MAX_LENGTH));
    AUTO_FREE char *spelled =
        heap_format("%.*s[...%.*s", (int)MIN(open - name, SPELLING_MAX_LENGTH), name,
                    SPELLING_MAX_LENGTH, close);
    return arena_copy(arena, spelled, strnlen(spelled, SPELLING_MAX_LENGTH));
}

static struct location convert(struct arena *arena, const struct go_location *found)
{
    const char *function = spell(arena, found->function);
    return (struct location){
        function, arena_copy(arena, found->file, strnlen(found->file, SPELLING_MAX_LENGTH)),
        found->line, is_standard(function) ? GO_SYSTEM_MODULE : NULL};
}

static bool find_name(struct go_symbols *self, uint64_t offset, struct frame_name *name)
{
    struct go_function function;
    int32_t frame_size;
    if (!go_table_find(&self->table, offset, &function) ||
        !go_table_frame_size(&self->table, &function, offset, &frame_size) ||
        !*go_table_name(&self->table, &function))
        return false;
    struct go_location found[FRAME_MAX_LOCATIONS];
    size_t total = go_table_locate(&self->table, &function, offset, found, COUNT_OF(found));
    struct location *locations = arena_allocate(&self->result, total * sizeof(*locations));
    uint32_t count = 0;
    for (size_t index = 0; index < total; index++) {
        if (!found[index].is_wrapper || (!count && index + 1 == total))
            locations[count++] = convert(&self->result, &found[index]);
    }
    *name = (struct frame_name){locations, count, .start = function.start};
    return true;
}

static void lookup(struct symbol_provider *provider, uint64_t offset, struct frame_name *name)
{
    struct go_symbols *self = CONTAINER_OF(provider, struct go_symbols, provider);
    arena_deinit(&self->result);
    bool is_intact = self->image->open(self->image);
    /* The process's runtime reports a table that cannot be read. */
    if (is_intact && !self->is_loaded)
        error_free(go_table_init(&self->table, self->image));
    self->is_loaded |= is_intact;
    if (!is_intact || !find_name(self, offset, name) || !self->image->open(self->image))
        self->native->lookup(self->native, offset, name);
    else if (++self->lookup_count % LOOKUPS_BETWEEN_RELEASES == 0)
        self->image->release_pages(self->image);
}

static void destroy(struct symbol_provider *provider)
{
    struct go_symbols *self = CONTAINER_OF(provider, struct go_symbols, provider);
    self->native->destroy(self->native);
    arena_deinit(&self->result);
    free(self);
}

struct symbol_provider *go_symbols_create(struct binary_image *image,
                                          struct symbol_provider *native)
{
    struct go_symbols *self = heap_allocate(1, sizeof(*self));
    *self = (struct go_symbols){{lookup, destroy}, native, .image = image};
    return &self->provider;
}
