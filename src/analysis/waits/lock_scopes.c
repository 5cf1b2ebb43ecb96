#include "analysis/waits/lock_scopes.h"

enum {
    MAX_SITES = 32, /* of each lock */
    MAX_DEPTH = 2048,
    MAX_STEPS = 1 << 24,
};

struct lock_site {
    uint32_t stack;
    bool is_acquisition;
};

struct lock_sites {
    ARRAY(struct lock_site) sites;
    bool is_partial;
};

/* A call, which may have been inlined. */
struct code_position {
    uint32_t function; /* in the catalog */
    uint32_t line;     /* 0 if unknown */
    uint64_t offset;   /* 0 in generated code, whose offsets are tokens */
};

struct code_order {
    int sign;        /* 0 if neither is known to come first */
    bool is_by_line; /* the compiler may have laid the code out in another order */
};

static void add_site(struct lock_sites *sites, struct lock_site site)
{
    array_each (known, &sites->sites) {
        if (known->stack == site.stack)
            return;
    }
    sites->is_partial |= sites->sites.count == MAX_SITES;
    if (site.stack && !sites->is_partial)
        array_push(&sites->sites, site);
}

static void list_sites(struct lock_scopes *scopes)
{
    const struct waits *waits = scopes->waits;
    scopes->sites = heap_allocate(waits->locks.count, sizeof(*scopes->sites));
    for (const struct wait_item *item = waits->items; item < waits->items + waits->item_count;
         item++) {
        if (!item->lock)
            continue;
        add_site(&scopes->sites[item->lock], (struct lock_site){item->key->stack, true});
        if (!item->has_owner && !item->is_polled)
            add_site(&scopes->sites[item->lock],
                     (struct lock_site){item->attributes->waker.stack, false});
    }
}

/* Leaf first. It is empty for a stack that is too deep. */
static void read_path(struct lock_scopes *scopes, size_t side, uint32_t node)
{
    const struct profile *profile = scopes->waits->profile;
    const struct recording *recording = profile->recording;
    __auto_type path = &scopes->paths[side];
    for (path->count = 0; node && path->count < MAX_DEPTH;
         node = recording->stacks.items[node].parent) {
        uint32_t number = recording->stacks.items[node].frame;
        const struct recorded_frame *frame = &recording->frames.items[number];
        bool is_native = recording->modules.items[frame->frame.module].kind == MODULE_NATIVE;
        for (uint32_t call = 0; call < MAX(frame->name.count, 1); call++)
            array_push(path, (struct code_position){
                                 profile->catalog.frames[number].functions[call],
                                 frame->name.count ? frame->name.locations[call].line : 0,
                                 is_native ? frame->frame.offset : 0});
    }
    scopes->steps += path->count;
    path->count = node ? 0 : path->count;
}

/* By the outermost function that the two stacks leave at different places. */
static struct code_order compare_stacks(struct lock_scopes *scopes, uint32_t left, uint32_t right)
{
    struct code_order order = {0};
    if (scopes->steps >= MAX_STEPS)
        return order;
    read_path(scopes, 0, left);
    read_path(scopes, 1, right);
    for (size_t depth = 1; depth <= MIN(scopes->paths[0].count, scopes->paths[1].count); depth++) {
        const struct code_position *one = &scopes->paths[0].items[scopes->paths[0].count - depth];
        const struct code_position *other = &scopes->paths[1].items[scopes->paths[1].count - depth];
        if (one->function != other->function)
            break;
        if (one->line && other->line && one->line != other->line)
            return (struct code_order){COMPARE(one->line, other->line), true};
        if (!order.sign && one->offset && other->offset)
            order.sign = COMPARE(one->offset, other->offset);
    }
    return order;
}

/* The last site before the release, if the lock is taken there. Otherwise 0. */
static uint32_t find_acquisition(struct lock_scopes *scopes, uint32_t lock, uint32_t release)
{
    uint64_t known = map_get(&scopes->acquisitions, lock, release);
    if (known)
        return (uint32_t)(known - 1);
    const struct lock_site *last = NULL;
    array_each (site, &scopes->sites[lock].sites) {
        if (compare_stacks(scopes, site->stack, release).sign < 0 &&
            (!last || compare_stacks(scopes, last->stack, site->stack).sign < 0))
            last = site;
    }
    uint32_t stack = last && last->is_acquisition ? last->stack : 0;
    map_put(&scopes->acquisitions, lock, release, (uint64_t)stack + 1);
    return stack;
}

static enum lock_scope judge(struct lock_scopes *scopes, uint32_t lock, uint32_t release,
                             uint32_t stack)
{
    struct code_order to_release = compare_stacks(scopes, stack, release);
    if (to_release.sign >= 0)
        return to_release.is_by_line ? SCOPE_OUTSIDE : SCOPE_UNKNOWN;
    uint32_t acquisition = find_acquisition(scopes, lock, release);
    struct code_order to_acquisition = compare_stacks(scopes, stack, acquisition);
    if (to_acquisition.sign > 0)
        return SCOPE_INSIDE;
    return to_acquisition.is_by_line ? SCOPE_OUTSIDE : SCOPE_UNKNOWN;
}

enum lock_scope lock_scopes_find(struct lock_scopes *scopes, const struct wait_item *wait,
                                 uint32_t stack)
{
    uint32_t release = wait->attributes->waker.stack;
    if (!wait->lock || !release || !stack || scopes->steps >= MAX_STEPS)
        return SCOPE_UNKNOWN;
    if (!scopes->sites)
        list_sites(scopes);
    uint64_t stacks = (uint64_t)release << 32 | stack;
    enum lock_scope scope = (enum lock_scope)map_get(&scopes->answers, wait->lock, stacks);
    if (!scope) {
        scope = judge(scopes, wait->lock, release, stack);
        map_put(&scopes->answers, wait->lock, stacks, scope);
    }
    /* A holder that was only seen with the lock may have come there in a loop. */
    bool is_release = !wait->has_owner && !wait->is_polled;
    return scope == SCOPE_OUTSIDE && !is_release ? SCOPE_UNKNOWN : scope;
}

void lock_scopes_deinit(struct lock_scopes *scopes)
{
    for (size_t lock = 0; scopes->sites && lock < scopes->waits->locks.count; lock++)
        array_deinit(&scopes->sites[lock].sites);
    free(scopes->sites);
    map_deinit(&scopes->acquisitions);
    map_deinit(&scopes->answers);
    array_deinit(&scopes->paths[0]);
    array_deinit(&scopes->paths[1]);
}
