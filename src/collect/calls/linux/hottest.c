#include "collect/calls/linux/hottest.h"

#include <string.h>

#include "collect/calls/linux/unnamed_functions.h"
#include "format/elf/elf_code.h"
#include "format/elf/elf_extents.h"

enum {
    HOT_FUNCTIONS = 50,
    /* Where probes are removed one at a time, each that turns hot prolongs the target's stall. */
    FEW_HOT_FUNCTIONS = 4,
    FEW_FUNCTIONS = 6, /* with their callers */
    MAX_STACKS = 1 << 16,
};

struct candidate {
    struct call_image *image;
    const struct listed_function *listed; /* NULL if it has no symbol */
    uint64_t address;
    uint64_t samples;
    bool is_chosen;
};

struct selection {
    struct probe_set *probe_set;
    struct call_image **images; /* by the number of a module */
    struct elf_extents *extents;
    ARRAY(struct candidate) candidates;
    struct map places; /* by image and address, counting from 1 */
};

void hottest_add(struct hottest *hottest, const struct module_table *modules,
                 const struct frame *frames, size_t count)
{
    struct hottest_stack stack = {0};
    size_t depth = 0;
    for (size_t index = 0; index < count && depth < HOTTEST_DEPTH; index++) {
        uint32_t module = frames[index].module;
        if (module && modules->numbered.items[module - 1]->module.kind != MODULE_KERNEL)
            stack.frames[depth++] = frames[index];
    }
    if (depth && hottest->stacks.count < MAX_STACKS)
        array_push(&hottest->stacks, stack);
}

static struct call_image *image_of(const struct call_images *images, const struct module *module)
{
    array_each (slot, &images->all) {
        const struct build_id *id = &(*slot)->file->build_id;
        if (id->size == module->build_id.size &&
            (id->size ? memcmp(id->bytes, module->build_id.bytes, id->size) == 0
                      : strcmp((*slot)->path, module->path) == 0))
            return *slot;
    }
    return NULL;
}

/* Without a symbol, only a call shows that some code is a function and not a part of one. */
static bool find_unnamed(struct selection *selection, const struct frame *frame, uint64_t *start)
{
    const struct frame *caller = frame + 1;
    struct call_image *image = selection->images[frame->module];
    struct code_span code;
    uint64_t target, entry;
    return caller->module == frame->module &&
           elf_extents_find(&selection->extents[frame->module], frame->offset, start) &&
           !elf_plt_find(&image->plt, frame->offset, &entry) &&
           elf_code_around(image->file, caller->offset, &code) &&
           code_follows_call(&code.code, caller->offset + 1, &target) && target == *start;
}

/* The place of the frame's function among the candidates, from 1, or 0. Its caller follows it. */
static size_t candidate_of(struct selection *selection, const struct frame *frame)
{
    struct candidate found = {.image = selection->images[frame->module]};
    if (!found.image)
        return 0;
    found.listed = function_list_find(
        call_image_functions(found.image, selection->probe_set->images), frame->offset);
    if (found.listed ? found.listed->role != FUNCTION_ENTRY
                     : !find_unnamed(selection, frame, &found.address))
        return 0;
    if (found.listed)
        found.address = found.listed->address;
    if (!map_get(&selection->places, (uintptr_t)found.image, found.address)) {
        array_push(&selection->candidates, found);
        map_put(&selection->places, (uintptr_t)found.image, found.address,
                selection->candidates.count);
    }
    return map_get(&selection->places, (uintptr_t)found.image, found.address);
}

static void add_candidate(struct probe_set *probe_set, const struct candidate *candidate)
{
    struct call_image *image = candidate->image;
    CLEANUP(arena_deinit) struct arena arena = {0};
    if (candidate->listed)
        probe_set_add(probe_set, image, candidate->address, candidate->listed->size,
                      function_list_name(&image->list, candidate->listed, &arena), 0);
    else
        unnamed_functions_add(probe_set, image, candidate->address);
}

static void select_functions(struct selection *selection, const struct hottest *hottest,
                             bool is_few)
{
    array_each (stack, &hottest->stacks) {
        size_t place = candidate_of(selection, &stack->frames[0]);
        if (place)
            selection->candidates.items[place - 1].samples++;
    }
    for (int round = 0; round < (is_few ? FEW_HOT_FUNCTIONS : HOT_FUNCTIONS); round++) {
        struct candidate *best = NULL;
        array_each (candidate, &selection->candidates) {
            if (!candidate->is_chosen && (!best || candidate->samples > best->samples))
                best = candidate;
        }
        if (!best)
            break;
        best->is_chosen = true;
        add_candidate(selection->probe_set, best);
    }
    CLEANUP(map_deinit) struct map added = {0};
    array_each (stack, &hottest->stacks) {
        if (is_few && selection->probe_set->functions.count >= FEW_FUNCTIONS)
            break;
        size_t place = candidate_of(selection, &stack->frames[0]);
        if (!place || !selection->candidates.items[place - 1].is_chosen ||
            !(place = candidate_of(selection, &stack->frames[1])) || map_get(&added, place, 0))
            continue;
        map_put(&added, place, 0, true);
        add_candidate(selection->probe_set, &selection->candidates.items[place - 1]);
    }
}

void hottest_choose(const struct hottest *hottest, const struct module_table *modules, bool is_few,
                    struct probe_set *probe_set)
{
    size_t count = modules->numbered.count + 1;
    AUTO_FREE struct call_image **images = heap_allocate(count, sizeof(struct call_image *));
    AUTO_FREE struct elf_extents *extents = heap_allocate(count, sizeof(*extents));
    for (size_t number = 1; number < count; number++) {
        images[number] = image_of(probe_set->images, &modules->numbered.items[number - 1]->module);
        extents[number].file = images[number] ? images[number]->file : NULL;
    }
    struct selection selection = {.probe_set = probe_set, .images = images, .extents = extents};
    array_reserve(&selection.candidates, HOT_FUNCTIONS);
    select_functions(&selection, hottest, is_few);
    for (size_t number = 1; number < count; number++)
        elf_extents_deinit(&extents[number]);
    array_deinit(&selection.candidates);
    map_deinit(&selection.places);
}

void hottest_deinit(struct hottest *hottest)
{
    array_deinit(&hottest->stacks);
}
