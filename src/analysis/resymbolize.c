#include "analysis/resymbolize.h"

#include <inttypes.h>

#include "analysis/resymbolize_elf.h"
#include "analysis/symbol_advice.h"
#include "base/intern.h"
#include "symbol/pe/pe_symbols.h"
#include "symbol/pe/store/store.h"

enum {
    MAX_NEEDS = 5,
};

/* One build of one module. A recording may list it several times. */
struct build {
    const struct module *module;
    ARRAY(struct recorded_frame *) frames;
    size_t improved;
    size_t unnamed;
    enum symbol_advice advice; /* for those */
};

typedef ARRAY(struct build) build_list;

static uint32_t number_of_build(struct intern_table *known, const struct module *module)
{
    CLEANUP(buffer_deinit) struct buffer identity = {0};
    buffer_append(&identity, &module->stamp, sizeof(module->stamp));
    buffer_append_u32(&identity, module->debug_crc);
    buffer_append(&identity, module->path, strlen(module->path) + 1);
    buffer_append(&identity, module->build_id.bytes, module->build_id.size);
    return intern_bytes(known, identity.bytes, identity.size);
}

static build_list list_builds(struct recording *recording)
{
    CLEANUP(intern_deinit) struct intern_table known = {0};
    AUTO_FREE uint32_t *numbers = heap_allocate(recording->modules.count, sizeof(*numbers));
    build_list builds = {0};
    for (size_t index = 1; index < recording->frames.count; index++) {
        struct recorded_frame *frame = &recording->frames.items[index];
        const struct module *module = &recording->modules.items[frame->frame.module];
        /* Addresses in Linux's kernel and in generated code are not those of any file. */
        if (module->kind != MODULE_NATIVE && !module_is_pe(module))
            continue;
        uint32_t *number = &numbers[frame->frame.module];
        if (!*number)
            *number = number_of_build(&known, module);
        if (!builds.count || *number > builds.count)
            array_push(&builds, (struct build){.module = module});
        array_push(&builds.items[*number - 1].frames, frame);
    }
    return builds;
}

/* No name, a function alone, or a function with a line. */
static int richness(const struct frame_name *name)
{
    bool has_line = name->count && name->locations[0].line;
    for (uint32_t index = 0; name->shared && index < name->shared->count; index++)
        has_line |= name->shared->functions[index].locations[0].line != 0;
    return name->count ? 1 + has_line : 0;
}

static uint32_t count_sharers(const struct frame_name *name)
{
    return name->shared ? name->shared->total : 0;
}

static bool is_better(const struct frame_name *new, const struct frame_name *old)
{
    if (richness(new) != richness(old))
        return richness(new) > richness(old);
    if (new->shared || old->shared)
        return count_sharers(new) > count_sharers(old);
    if (new->count != old->count)
        return new->count > old->count;
    /* An export has no size, so it may have lent its name to the functions after it. */
    return richness(new) == 1 && new->start > old->start;
}

/* A frame that stays unnamed may still learn where its function starts, or why it has no name. */
static bool refine_unnamed(struct recorded_frame *frame, const struct frame_name *new)
{
    struct frame_name *old = &frame->name;
    if (old->count || old->cause == UNNAMED_NO_MAPPING)
        return false;
    bool has_start = old->start == frame->frame.offset && new->start != old->start;
    bool has_cause =
        new->has_debug_file
            ? !old->has_debug_file || new->cause != old->cause
            : new->cause == UNNAMED_DAMAGED_PDB &&new->cause != old->cause && !old->has_debug_file;
    if (has_start)
        old->start = new->start;
    if (has_cause) {
        old->cause = new->cause;
        old->has_debug_file = new->has_debug_file;
    }
    return has_start || has_cause;
}

struct copier {
    struct text_keeper keeper;
    struct arena *storage;
    struct intern_table texts;
    ARRAY(const char *) copies; /* by a text's number */
};

static const char *copy_text(struct text_keeper *keeper, const char *text)
{
    struct copier *copier = CONTAINER_OF(keeper, struct copier, keeper);
    uint32_t number = intern_string(&copier->texts, text);
    if (number > copier->copies.count)
        array_push(&copier->copies, arena_copy(copier->storage, text, strlen(text)));
    return number ? copier->copies.items[number - 1] : "";
}

static void resymbolize_build(struct build *build, struct symbol_provider *symbols,
                              struct recording *recording, frame_numbers *changed)
{
    struct copier copier = {.keeper = {copy_text}, .storage = &recording->storage};
    array_each (entry, &build->frames) {
        struct recorded_frame *frame = *entry;
        struct frame_name name;
        symbols->lookup(symbols, frame->frame.offset, &name);
        /* DWARF spells a runtime's functions in another way than its own tables do. */
        bool is_final = build->module->runtime && richness(&frame->name) > 1;
        bool is_improved = !is_final && is_better(&name, &frame->name);
        if (is_improved) {
            name.kind = frame->name.kind;
            frame->name = frame_name_copy(name, copier.storage, &copier.keeper);
            build->improved++;
        }
        bool gains_callee = name.callee && !frame->name.callee && !frame->name.shared;
        if (gains_callee)
            frame->name.callee = copy_text(&copier.keeper, name.callee);
        if ((is_improved || refine_unnamed(frame, &name) || gains_callee) && changed)
            array_push(changed, (uint32_t)(frame - recording->frames.items));
    }
    intern_deinit(&copier.texts);
    array_deinit(&copier.copies);
}

static struct symbol_provider *open_symbols(const struct module *module,
                                            struct resymbolize_elf *elf,
                                            const struct symbol_search *search)
{
    if (module_is_pe(module))
        return pe_symbols_create(module, NULL, search);
    return module->build_id.size || module->debug_path ? resymbolize_elf_open(elf, module) : NULL;
}

static char *describe_need(const struct module *module)
{
    if (module_is_pe(module))
        return store_describe_need(module);
    if (!module->build_id.size)
        return module->debug_path ? heap_string(module->debug_path) : NULL;
    return heap_format("a debug file with the build id %s", build_id_hex(&module->build_id).text);
}

static int compare_needs(const void *left, const void *right)
{
    const struct build *one = left;
    const struct build *other = right;
    return one->unnamed != other->unnamed ? COMPARE(other->unnamed, one->unnamed)
                                          : COMPARE(one->module, other->module);
}

static void report_need(const struct build *build, struct log *outcome)
{
    const char *name = module_name(build->module);
    AUTO_FREE char *need = describe_need(build->module);
    if (build->advice == SYMBOL_ADVICE_PARTIAL_PDB || build->advice == SYMBOL_ADVICE_DAMAGED_PDB)
        log_info(outcome, "%s still lacks names: its PDB is %s", name,
                 build->advice == SYMBOL_ADVICE_PARTIAL_PDB ? "from /DEBUG:FASTLINK" : "damaged");
    else if (!need)
        log_info(outcome, "%s still lacks names: the recording has no id to find its debug file by",
                 name);
    else
        log_info(outcome, "%s still lacks names: it needs %s%s", name, need,
                 build->advice == SYMBOL_ADVICE_NGEN
                     ? ", which ngen createpdb makes on the recorded machine"
                     : "");
}

static void report_needs(build_list *builds, const struct symbol_search *search,
                         struct log *outcome)
{
    array_sort(builds, compare_needs);
    size_t count = 0;
    bool lacks_microsofts = false;
    array_each (build, builds) {
        lacks_microsofts |= build->advice == SYMBOL_ADVICE_MICROSOFT;
        if (build->advice && ++count <= MAX_NEEDS)
            report_need(build, outcome);
    }
    if (count > MAX_NEEDS)
        log_info(outcome, "and so do %" PRIu64 " more", (uint64_t)count - MAX_NEEDS);
    if (lacks_microsofts && !search->server_count)
        log_info(outcome, "for Microsoft's own modules, add --symbol-server microsoft");
}

void resymbolize_apply(struct recording *recording, const struct symbol_search *search,
                       struct log *outcome, frame_numbers *changed)
{
    AUTO_ARRAY build_list builds = list_builds(recording);
    struct resymbolize_elf *elf = resymbolize_elf_create(search);
    bool has_improved = false;
    array_each (build, &builds) {
        struct symbol_provider *symbols = open_symbols(build->module, elf, search);
        if (symbols) {
            resymbolize_build(build, symbols, recording, changed);
            symbols->destroy(symbols);
        }
        if (build->improved)
            log_info(outcome, "%s: new names for %" PRIu64 " of its %" PRIu64 " addresses",
                     module_name(build->module), (uint64_t)build->improved,
                     (uint64_t)build->frames.count);
        has_improved |= build->improved > 0;
        array_each (frame, &build->frames) {
            const struct frame_name *name = &(*frame)->name;
            if (name->count || name->cause == UNNAMED_NO_MAPPING)
                continue;
            build->unnamed++;
            build->advice = build->advice ?: symbol_advice_for(build->module, name);
        }
        array_deinit(&build->frames);
    }
    resymbolize_elf_destroy(elf);
    if (!has_improved)
        log_warning(outcome, "no names were added: no file matched, or none knew more than the "
                             "recording");
    report_needs(&builds, search, outcome);
}
