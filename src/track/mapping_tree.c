/* A treap: a search tree by address, and a heap by random priority, which keeps its depth
 * logarithmic in any order of insertion. That also bounds the recursion. */
#include "track/mapping_tree.h"

#include "base/map.h"

struct mapping_node {
    struct mapping mapping;
    struct mapping_node *left;
    struct mapping_node *right;
    uint32_t references;
    uint32_t priority;
    size_t count; /* of the subtree */
};

static struct mapping_node *retain(struct mapping_node *node)
{
    if (node)
        node->references++;
    return node;
}

static size_t count_of(const struct mapping_node *node)
{
    return node ? node->count : 0;
}

static struct mapping_node *recount(struct mapping_node *node)
{
    node->count = count_of(node->left) + 1 + count_of(node->right);
    return node;
}

/* The functions below take over a reference to each tree that they are given. */

/* A node that may be changed: this one, or a copy if it is shared. */
static struct mapping_node *unshare(struct mapping_node *node)
{
    if (node->references == 1)
        return node;
    struct mapping_node *copy = heap_allocate(1, sizeof(*copy));
    *copy = (struct mapping_node){node->mapping,  retain(node->left), retain(node->right), 1,
                                  node->priority, node->count};
    node->references--;
    return copy;
}

/* NOLINTBEGIN(misc-no-recursion): see the top of the file. */
static void release(struct mapping_node *node)
{
    if (!node || --node->references)
        return;
    release(node->left);
    release(node->right);
    free(node);
}

/* Into the mappings that start below the address, and the rest. */
static void split(struct mapping_node *node, uint64_t address, struct mapping_node **below,
                  struct mapping_node **rest)
{
    if (!node) {
        *below = *rest = NULL;
        return;
    }
    node = unshare(node);
    if (node->mapping.start < address) {
        split(node->right, address, &node->right, rest);
        *below = recount(node);
    } else {
        split(node->left, address, below, &node->left);
        *rest = recount(node);
    }
}

/* All of `low` lies below all of `high`. */
static struct mapping_node *join(struct mapping_node *low, struct mapping_node *high)
{
    if (!low || !high)
        return low ?: high;
    if (low->priority > high->priority) {
        low = unshare(low);
        low->right = join(low->right, high);
        return recount(low);
    }
    high = unshare(high);
    high->left = join(low, high->left);
    return recount(high);
}
/* NOLINTEND(misc-no-recursion) */

/* Nothing is added for an empty range. */
static struct mapping_node *append(struct mapping_node *low, struct mapping mapping)
{
    if (mapping.start >= mapping.end)
        return low;
    struct mapping_node *node = heap_allocate(1, sizeof(*node));
    /* Our own randomised address is the seed, so no target can choose a deep tree. */
    uint64_t priority = map_mix(map_mix((uintptr_t)node) ^ mapping.start);
    *node = (struct mapping_node){mapping, .references = 1, (uint32_t)priority, 1};
    return join(low, node);
}

static void replace(struct mapping_tree *tree, uint64_t start, uint64_t end, struct mapping added)
{
    if (start >= end)
        return;
    const struct mapping *first = mapping_tree_find(*tree, start);
    const struct mapping *last = mapping_tree_find(*tree, end - 1);
    struct mapping head = first ? *first : (struct mapping){.start = start};
    struct mapping tail = last ? *last : (struct mapping){0};
    head.end = start;
    tail.start = end;
    struct mapping_node *below, *inside, *above;
    split(tree->root, head.start, &below, &inside);
    split(inside, end, &inside, &above);
    release(inside);
    tree->root = join(append(append(append(below, head), added), tail), above);
}

void mapping_tree_add(struct mapping_tree *tree, struct mapping mapping)
{
    replace(tree, mapping.start, mapping.end, mapping);
}

void mapping_tree_remove(struct mapping_tree *tree, uint64_t start, uint64_t end)
{
    replace(tree, start, end, (struct mapping){0});
}

const struct mapping *mapping_tree_find(struct mapping_tree tree, uint64_t address)
{
    const struct mapping_node *node = tree.root;
    while (node && (address < node->mapping.start || address >= node->mapping.end))
        node = address < node->mapping.start ? node->left : node->right;
    return node ? &node->mapping : NULL;
}

const struct mapping *mapping_tree_find_below(struct mapping_tree tree, uint64_t address)
{
    const struct mapping *found = NULL;
    for (const struct mapping_node *node = tree.root; node;) {
        bool is_below = node->mapping.end <= address;
        found = is_below ? &node->mapping : found;
        node = is_below ? node->right : node->left;
    }
    return found;
}

const struct mapping *mapping_tree_find_from(struct mapping_tree tree, uint64_t address)
{
    const struct mapping *found = NULL;
    for (const struct mapping_node *node = tree.root; node;) {
        bool is_below = node->mapping.end <= address;
        found = is_below ? found : &node->mapping;
        node = is_below ? node->right : node->left;
    }
    return found;
}

size_t mapping_tree_count(struct mapping_tree tree)
{
    return count_of(tree.root);
}

struct mapping_tree mapping_tree_copy(struct mapping_tree tree)
{
    return (struct mapping_tree){retain(tree.root)};
}

void mapping_tree_release(struct mapping_tree *tree)
{
    release(tree->root);
    tree->root = NULL;
}
