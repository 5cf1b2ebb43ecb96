#include "collect/walk/sample_code.h"

#include "track/tracker.h"

/* As in loaded_module.plain_number. */
static uint64_t pack_number(uint64_t file, uint32_t number)
{
    return file << 32 | number;
}

/* For a module that the mappings alone lead to, with no question to the host or to a runtime. */
static struct loaded_module *find_plain_module(struct sample_code *code, uint64_t address,
                                               struct frame *frame)
{
    const struct mapping *mapping = code->recent;
    if (!mapping || address - mapping->start >= mapping->end - mapping->start) {
        mapping = mapping_tree_find(code->snapshot->code, address);
        const struct loaded_module *module = mapping ? mapping->owner : NULL;
        uint64_t packed = module ? module->plain_number : 0;
        if (!module || packed != pack_number(code->file, (uint32_t)packed))
            return NULL;
        code->recent = mapping;
        code->recent_number = (uint32_t)packed;
    }
    *frame = (struct frame){.offset = address + mapping->bias, .module = code->recent_number};
    return mapping->owner;
}

static struct frame_walker *find_code(struct code_map *map, uint64_t address, struct frame *frame)
{
    struct sample_code *code = CONTAINER_OF(map, struct sample_code, map);
    struct snapshot *snapshot = code->snapshot;
    struct loaded_module *module = snapshot->runtimes || snapshot->awaits_load
                                       ? NULL
                                       : find_plain_module(code, address, frame);
    if (module && !module->is_loading)
        return module->walker;
    struct frame_walker *walker;
    struct code_location location = snapshot_find_code(snapshot, address, &walker);
    *frame = frame_at(code->modules, location);
    /* A module that hints at a runtime has given the snapshot some by now. */
    if (location.module && walker && walker->known_rule && snapshot->may_use_runtimes &&
        !snapshot->runtimes)
        location.module->plain_number = pack_number(code->file, frame->module);
    return walker;
}

static struct frame_walker *find_code_read_only(struct code_map *map, uint64_t address,
                                                struct frame *frame)
{
    struct sample_code *code = CONTAINER_OF(map, struct sample_code, map);
    struct loaded_module *module = find_plain_module(code, address, frame);
    if (module)
        return module->walker;
    *frame = (struct frame){0};
    map->needs_owner |= mapping_tree_find(code->snapshot->code, address) != NULL;
    return NULL;
}

struct sample_code sample_code_of(struct module_table *modules, struct snapshot *snapshot)
{
    struct code_map map = {.find = find_code};
    if (snapshot->binary_plan_id)
        map.copied = copied_items_of_part(snapshot->copied, snapshot->binary_plan_id);
    return (struct sample_code){map, modules, snapshot, .file = module_table_file(modules)};
}

struct sample_code sample_code_read_only(struct snapshot *snapshot, uint64_t file)
{
    return (struct sample_code){
        {find_code_read_only, .is_read_only = true}, NULL, snapshot, .file = file};
}

size_t sample_code_kernel_frames(struct sample_code *code, const struct event_stack *stack,
                                 struct frame frames[static MAX_KERNEL_FRAMES])
{
    size_t count = 0;
    for (size_t index = 0; index < MIN(stack->kernel_frame_count, MAX_KERNEL_FRAMES); index++) {
        struct frame *frame = &frames[count];
        uint64_t address = stack->kernel_frames[index] - (index > 0);
        *frame = frame_at(code->modules, snapshot_find_kernel_code(code->snapshot, address));
        /* Frames whose addresses are hidden all look alike, and one stands for them. */
        if (count == 0 || frame->offset || frame[-1].offset)
            count++;
    }
    return count;
}

struct unwound sample_code_walked_frames(struct sample_code *code, const struct event_stack *stack,
                                         struct frame *frames, size_t capacity)
{
    struct snapshot *snapshot = code->snapshot;
    size_t available = stack->user_frame_count - snapshot->skipped_count;
    size_t count = MIN(available, capacity);
    for (size_t index = 0; index < count; index++) {
        size_t from = index < snapshot->skipped_from ? index : index + snapshot->skipped_count;
        uint64_t address = stack->user_frames[from] - (index > 0);
        struct frame_walker *unused;
        frames[index] = frame_at(code->modules, snapshot_find_code(snapshot, address, &unused));
        frames[index].guessed = snapshot->is_approximate && index > 0;
        /* A walk that must be repeated goes on, to ask for all of its modules at once. */
        if (!frames[index].module && !snapshot->awaits_load)
            return (struct unwound){.count = index, .end = STACK_CUT_NO_MAPPING};
    }
    return (struct unwound){
        .count = count, .end = count < available ? STACK_CUT_FRAME_LIMIT : snapshot->walked_end};
}
