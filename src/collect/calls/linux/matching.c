#include "collect/calls/linux/matching.h"

#include <string.h>

#include "base/glob.h"
#include "base/suggest.h"
#include "collect/calls/linux/unnamed_functions.h"
#include "os/os.h"
#include "runtime/runtime_type.h"

#define EXPLANATION_TIMEOUT (3 * SECOND)

enum {
    MAX_NAMES_SHOWN = 5,
    MAX_EDIT_DISTANCE = 2, /* in the names that are offered first */
};

/* Some names for a message, each once. */
struct name_list {
    struct intern_table names;
    struct buffer text;
};

static void name_list_add(struct name_list *list, const char *name)
{
    size_t count = list->names.entries.count;
    if (intern_string(&list->names, name) > count && count <= MAX_NAMES_SHOWN)
        buffer_format(&list->text, "%s%s", count ? ", " : "",
                      count < MAX_NAMES_SHOWN ? name : "and more");
}

static void name_list_deinit(struct name_list *list)
{
    intern_deinit(&list->names);
    buffer_deinit(&list->text);
}

static bool is_wanted(struct matching *matching, const char *name, bool is_countable)
{
    bool wanted = false;
    for (size_t position = 0; position < matching->patterns->count; position++) {
        if (!glob_matches(matching->patterns->items[position], name, false))
            continue;
        wanted = true;
        if (is_countable)
            map_put(&matching->matched_patterns, position, 0, true);
    }
    return wanted;
}

static void note_resolvers(struct matching *matching, struct call_image *image)
{
    const struct function_list *list = call_image_functions(image, matching->probe_set->images);
    array_each (function, &list->functions) {
        if (function->role != FUNCTION_RESOLVER)
            continue;
        CLEANUP(arena_deinit) struct arena arena = {0};
        const char *name = function_list_name(list, function, &arena);
        if (is_wanted(matching, name, false)) {
            intern_string(&matching->resolved, name);
            intern_string(&image->resolved, name);
        }
    }
}

/* The C library keeps an old memcpy under that name, and the loader has a copy for itself. */
static const struct intern_table *ifunc_names_in(const struct matching *matching,
                                                 const struct call_image *image)
{
    bool is_loader = glob_matches("ld-*.so*", basename(image->path), false);
    return is_loader ? &matching->resolved : &image->resolved;
}

static void add_unnamed(struct matching *matching, struct call_image *image)
{
    for (size_t position = 0; position < matching->patterns->count; position++) {
        uint64_t address;
        if (!unnamed_functions_find(image, matching->patterns->items[position], &address) ||
            address == image->file->entry)
            continue;
        map_put(&matching->matched_patterns, position, 0, true);
        unnamed_functions_add(matching->probe_set, image, address);
    }
}

/* A split part is counted only where its function has no entry, which would call it. */
static void add_matches(struct matching *matching, struct call_image *image,
                        enum function_role role)
{
    struct intern_table *found = &image->matched;
    struct probe_set *probe_set = matching->probe_set;
    const struct function_list *list = call_image_functions(image, probe_set->images);
    const struct intern_table *ifunc_names = ifunc_names_in(matching, image);
    size_t whole_count = found->entries.count;
    array_each (function, &list->functions) {
        if (function->role != role)
            continue;
        CLEANUP(arena_deinit) struct arena arena = {0};
        const char *name = function_list_name(list, function, &arena);
        if (!intern_find(ifunc_names, name) &&
            is_wanted(matching, name, function->address != image->file->entry) &&
            intern_string(found, name) > whole_count)
            probe_set_add(probe_set, image, function->address, function->size, name,
                          role == FUNCTION_SPLIT_PART ? CALL_ALSO_INLINED : 0);
    }
}

void matching_update(struct matching *matching)
{
    const struct call_images *images = matching->probe_set->images;
    if (!matching->patterns->count)
        return;
    for (size_t index = matching->matched_count; index < images->all.count; index++)
        note_resolvers(matching, images->all.items[index]);
    while (matching->matched_count < images->all.count) {
        struct call_image *image = images->all.items[matching->matched_count++];
        add_matches(matching, image, FUNCTION_ENTRY);
        add_matches(matching, image, FUNCTION_SPLIT_PART);
        add_unnamed(matching, image);
    }
}

static void note_inlining(struct matching *matching, struct call_image *image, uint64_t deadline)
{
    probe_set_note_inlining(matching->probe_set, image, deadline);
    CLEANUP(name_list_deinit) struct name_list only_inlined = {0};
    array_each (name, &image->inlined.entries) {
        if (is_wanted(matching, name->bytes, false) && !intern_find(&image->matched, name->bytes))
            name_list_add(&only_inlined, name->bytes);
    }
    if (only_inlined.text.size)
        log_info(matching->probe_set->log,
                 CALL_LOG_PREFIX "what is inlined wherever it is used, and so never called: %s",
                 buffer_string(&only_inlined.text));
}

void matching_note_inlining(struct matching *matching, uint64_t timeout)
{
    uint64_t deadline = os_monotonic_time() + timeout;
    while (matching->noted_count < matching->matched_count)
        note_inlining(matching, matching->probe_set->images->all.items[matching->noted_count++],
                      deadline);
}

const char *matching_runtime(const struct call_images *images)
{
    array_each (slot, &images->all) {
        const struct runtime_type *type =
            runtime_type_by_library(module_name(&(struct module){.path = (*slot)->path}));
        if (type)
            return type->title;
    }
    return NULL;
}

struct misses {
    struct name_list inlined;
    struct name_list similar;
    struct name_list containing;
};

static void misses_deinit(struct misses *misses)
{
    name_list_deinit(&misses->inlined);
    name_list_deinit(&misses->similar);
    name_list_deinit(&misses->containing);
}

static void find_misses(struct call_images *images, const char *pattern, struct misses *misses)
{
    uint64_t deadline = os_monotonic_time() + EXPLANATION_TIMEOUT;
    AUTO_FREE char *wider = heap_format("*%s*", pattern);
    AUTO_FREE char *stem = heap_string(pattern + strspn(pattern, "*"));
    stem[strcspn(stem, "*(")] = '\0';
    array_each (slot, &images->all) {
        const struct function_list *list = call_image_functions(*slot, images);
        array_each (function, &list->functions) {
            CLEANUP(arena_deinit) struct arena arena = {0};
            const char *name = function_list_name(list, function, &arena);
            struct suggestion suggestion = {.typed = stem};
            suggestion_offer(&suggestion, name);
            if (function->role != FUNCTION_ENTRY)
                continue;
            if ((suggestion.best && suggestion.distance <= MAX_EDIT_DISTANCE) ||
                strcmp(function->symbol, pattern) == 0)
                name_list_add(&misses->similar, name);
            else if (suggestion.best || glob_matches(wider, name, true))
                name_list_add(&misses->containing, name);
        }
        const struct intern_table *inlined = call_image_inlined(*slot, images, deadline);
        array_each (name, &inlined->entries) {
            if (glob_matches(pattern, name->bytes, false))
                name_list_add(&misses->inlined, name->bytes);
        }
    }
    array_each (name, &misses->containing.names.entries)
        name_list_add(&misses->similar, name->bytes);
}

struct error *matching_explain(struct matching *matching, size_t position)
{
    const char *pattern = matching->patterns->items[position];
    CLEANUP(name_list_deinit) struct name_list resolved = {0};
    array_each (name, &matching->resolved.entries) {
        if (glob_matches(pattern, name->bytes, false))
            name_list_add(&resolved, name->bytes);
    }
    if (resolved.text.size)
        return error_add(error_new(CALL_LOG_PREFIX "%s: the loader picks one of several versions",
                                   buffer_string(&resolved.text)),
                         "name the version that a recording's --view bottom-up shows");
    if (map_get(&matching->matched_patterns, position, 0))
        return NULL;
    CLEANUP(misses_deinit) struct misses misses = {0};
    find_misses(matching->probe_set->images, pattern, &misses);
    if (misses.inlined.text.size)
        return error_add(error_new(CALL_LOG_PREFIX "%s: it is inlined wherever it is used, and so "
                                                   "never called",
                                   buffer_string(&misses.inlined.text)),
                         "count a function that uses it; samples still show its time");
    struct error *error = error_new(CALL_LOG_PREFIX "'%s': no function matches", pattern);
    const char *runtime = matching_runtime(matching->probe_set->images);
    if (runtime)
        error_add(error,
                  "%s methods cannot be counted, only native functions; for their sampled graph, "
                  "record without --analysis and report with --view calls",
                  runtime);
    if (misses.similar.text.size)
        return error_add(error, "did you mean: %s", buffer_string(&misses.similar.text));
    return runtime
               ? error
               : error_add(error, "give names as reports show them; a stripped binary needs its "
                                  "debug file (--symbols), and a library must be loaded");
}

void matching_deinit(struct matching *matching)
{
    map_deinit(&matching->matched_patterns);
    intern_deinit(&matching->resolved);
}
