#include "recording/stack_tree.h"

/* A cache that reaches its limit is cleared, and its entries are written again under new numbers
 * when they recur. A map's limit is the most that it holds before it would double. In the
 * budget's final stages no frame or node is evicted, and the budget bounds them. */
enum {
    MAX_CACHED_FRAMES = 96 << 10,
    MAX_CACHED_NODES = 640 << 10,
    MAX_CACHED_CHAINS = 96 << 10,
    MAX_CACHED_STACKS = 24 << 10,
};

/* Up to this many new nodes, their inlined calls are counted only once they are written. */
enum {
    MAX_UNWEIGHED_NODES = 256,
};

void stack_tree_deinit(struct stack_tree *tree)
{
    map_deinit(&tree->frames);
    array_deinit(&tree->offsets);
    node_cache_deinit(&tree->nodes);
    map_deinit(&tree->stacks);
    array_deinit(&tree->path);
    array_deinit(&tree->inner_nodes);
    stack_budget_deinit(&tree->budget);
}

/* With the offset, this tells frames apart. It fits in 32 bits, as modules are limited. */
static uint64_t frame_key(const struct frame *frame)
{
    return (uint64_t)frame->module << 1 | frame->guessed;
}

static void put_frame(struct stack_tree *tree, const struct frame *frame)
{
    struct section *section = &tree->encoder->sections[SECTION_FRAMES];
    if (frame->module != section->state.module)
        section->state = (struct section_state){.module = frame->module};
    section_put(section, frame->module);
    section_put_delta(section, frame->offset);
    section_put_attribute(section, ATTRIBUTE_FRAME_GUESSED, frame->guessed, false);
    encoder_end_attributes(tree->encoder, section, COST_FRAME);
}

struct stack_budget *stack_tree_budget(struct stack_tree *tree)
{
    tree->budget.table_cost = tree->encoder->table_cost;
    return &tree->budget;
}

static bool must_evict(struct stack_tree *tree, size_t count, size_t limit)
{
    return count >= limit && !stack_budget_allowance(stack_tree_budget(tree), 0).is_final;
}

static uint32_t find_frame(const struct stack_tree *tree, const struct frame *frame)
{
    return (uint32_t)map_get(&tree->frames, frame_key(frame), frame->offset);
}

static uint32_t intern_frame(struct stack_tree *tree, const struct frame *frame,
                             struct frame_listener *listener)
{
    uint32_t number = find_frame(tree, frame);
    if (number)
        return number;
    if (must_evict(tree, tree->frames.count, MAX_CACHED_FRAMES)) {
        map_deinit(&tree->frames);
        tree->offsets.count = 0;
    }
    number = ++tree->frame_count;
    map_put(&tree->frames, frame_key(frame), frame->offset, number);
    array_push(&tree->offsets, frame->offset);
    stack_budget_add_frame(&tree->budget);
    put_frame(tree, frame);
    if (listener)
        listener->on_new_frame(listener, number, frame);
    return number;
}

static uint32_t add_node(struct stack_tree *tree, uint32_t parent, const struct frame *frame,
                         struct frame_listener *listener)
{
    if (must_evict(tree, tree->nodes.chained.count, MAX_CACHED_NODES) ||
        must_evict(tree, tree->nodes.heads.count, MAX_CACHED_CHAINS))
        node_cache_clear(&tree->nodes);
    uint32_t frame_number = intern_frame(tree, frame, listener);
    uint32_t number = node_cache_add(&tree->nodes, parent, frame_number);
    stack_budget_add_node(&tree->budget, frame_number);

    struct section *section = &tree->encoder->sections[SECTION_NODES];
    section_put(section, parent ? number - parent : 0);
    section_put_reference(section, frame_number);
    encoder_end_record(tree->encoder, COST_NODE);
    return number;
}

/* A stack on its way into the tree: the first `left` frames still have to go below `node`. */
struct descent {
    uint32_t node;
    const struct frame *frames;
    size_t left;
    uint32_t *nodes; /* or NULL */
};

static void step_to(struct descent *descent, uint32_t node)
{
    descent->node = node;
    descent->left--;
    if (descent->nodes)
        descent->nodes[descent->left] = node;
}

static void follow_known_nodes(const struct stack_tree *tree, struct descent *descent)
{
    while (descent->left) {
        uint32_t frame = find_frame(tree, &descent->frames[descent->left - 1]);
        uint32_t node = frame ? node_cache_find(&tree->nodes, descent->node, frame) : 0;
        if (!node)
            return;
        step_to(descent, node);
    }
}

static uint32_t add_nodes(struct stack_tree *tree, struct descent *descent,
                          struct frame_listener *listener)
{
    while (descent->left)
        step_to(descent,
                add_node(tree, descent->node, &descent->frames[descent->left - 1], listener));
    return descent->node;
}

static uint64_t calls_to_add(const struct stack_tree *tree, const struct descent *descent)
{
    if (descent->left <= MAX_UNWEIGHED_NODES)
        return descent->left;
    uint64_t calls = 0;
    for (size_t index = 0; index < descent->left; index++)
        calls += stack_budget_locations(&tree->budget, find_frame(tree, &descent->frames[index]));
    return calls;
}

static uint64_t digest_of(const struct descent *descent)
{
    uint64_t digest = descent->node;
    for (const struct frame *frame = descent->frames; frame < descent->frames + descent->left;
         frame++)
        digest = map_mix(map_mix(digest ^ frame->offset) + frame_key(frame));
    return digest;
}

static uint32_t add_innermost(struct stack_tree *tree, const struct frame *frames, size_t count,
                              struct stack_allowance allowance, struct frame_listener *listener)
{
    struct descent descent = {.frames = frames, .left = MIN(count, allowance.kept_frames)};
    follow_known_nodes(tree, &descent);
    return descent.left && !allowance.adds_cut ? 0 : add_nodes(tree, &descent, listener);
}

static bool is_spent(struct stack_tree *tree)
{
    return stack_budget_allowance(stack_tree_budget(tree), 0).cuts_known;
}

struct interned_stack stack_tree_extend(struct stack_tree *tree, uint32_t parent, size_t depth,
                                        const struct frame *frames, size_t count, uint32_t *nodes,
                                        struct frame_listener *listener)
{
    if (depth + count > RECORDING_MAX_DEPTH)
        tree->encoder->failure = "a stack is deeper than a recording can hold";
    if (tree->encoder->failure || depth + count == 0)
        return (struct interned_stack){0};
    struct descent descent = {parent, frames, count, nodes};
    if (!is_spent(tree))
        follow_known_nodes(tree, &descent);
    if (!descent.left)
        return (struct interned_stack){descent.node, false};

    struct stack_budget *budget = stack_tree_budget(tree);
    uint64_t calls = calls_to_add(tree, &descent);
    struct stack_allowance allowance = stack_budget_allowance(budget, calls);
    if (descent.left <= allowance.new_nodes ||
        stack_budget_admits_repeat(budget, digest_of(&descent), calls))
        return (struct interned_stack){add_nodes(tree, &descent, listener), false};
    uint32_t node = add_innermost(tree, frames, count, allowance, listener);
    bool is_cut = !node || depth + count > allowance.kept_frames;
    if (!is_cut && nodes)
        nodes[0] = node; /* a stack of one frame */
    return (struct interned_stack){node, is_cut};
}

static bool frames_equal(const struct frame *one, const struct frame *other)
{
    return one->offset == other->offset && one->module == other->module &&
           one->guessed == other->guessed;
}

static struct interned_stack intern_path(struct stack_tree *tree, const struct frame *frames,
                                         size_t count, struct frame_listener *listener)
{
    array_reserve(&tree->path, count);
    struct path_step *path = tree->path.items;
    size_t comparable = MIN(count, tree->path.count);
    size_t depth = 0;
    while (depth < comparable && frames_equal(&path[depth].frame, &frames[count - 1 - depth]))
        depth++;
    array_reserve(&tree->inner_nodes, count - depth);
    uint32_t *nodes = tree->inner_nodes.items;
    struct interned_stack stack = stack_tree_extend(tree, depth ? path[depth - 1].node : 0, depth,
                                                    frames, count - depth, nodes, listener);
    /* A stack that is a prefix of the last leaves its deeper steps valid, as recursion needs. */
    if (stack.is_cut || !stack.node || depth == count)
        return stack;
    tree->path.count = count;
    for (; depth < count; depth++)
        path[depth] = (struct path_step){frames[count - 1 - depth], nodes[count - 1 - depth]};
    return stack;
}

struct interned_stack stack_tree_add(struct stack_tree *tree, const struct frame *frames,
                                     size_t count, struct frame_listener *listener)
{
    if (!count)
        return (struct interned_stack){0};
    /* A digest of the whole stack finds it in one look-up, where walking its nodes would miss the
     * CPU's cache at each. The seeds are randomised addresses. */
    uint64_t digest[] = {(uintptr_t)tree, (uintptr_t)intern_path};
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        digest[0] = map_mix(map_mix(digest[0] ^ frame->offset) + frame_key(frame));
        digest[1] = map_mix(map_mix(digest[1] ^ frame_key(frame)) + frame->offset);
    }
    uint32_t node = (uint32_t)map_get(&tree->stacks, digest[0], digest[1]);
    if (node && !is_spent(tree))
        return (struct interned_stack){node, false};
    struct interned_stack stack = intern_path(tree, frames, count, listener);
    if (stack.is_cut || !stack.node)
        return stack;
    if (tree->stacks.count >= MAX_CACHED_STACKS)
        map_deinit(&tree->stacks);
    map_put(&tree->stacks, digest[0], digest[1], stack.node);
    return stack;
}

const uint64_t *stack_tree_frame_offset(const struct stack_tree *tree, uint32_t number)
{
    size_t age = tree->frame_count - number;
    return age < tree->offsets.count ? &tree->offsets.items[tree->offsets.count - 1 - age] : NULL;
}
