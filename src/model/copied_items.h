/* Reads what a copy plan gave for one sample (model/copy_plan.h). All of it is borrowed. The
 * items' bytes are the target's, and cannot be trusted. */
#pragma once

#include "base/cursor.h"
#include "model/copy_plan.h"

struct copied_item {
    unsigned tag;
    struct cursor bytes; /* none if they were unreadable */
};

/* The items of one runtime's part of a plan. A zeroed one is that of a sample without any. */
struct copied_items {
    struct cursor rest;
    bool is_present; /* the engine followed that part for this sample */
    bool is_cut;     /* it reached a limit before the part's end */
};

/* The part with that id, among all that a run gave. */
struct copied_items copied_items_of_part(struct cursor all, uint64_t id);

/* False after the last one. */
static inline bool copied_items_next(struct copied_items *items, struct copied_item *item)
{
    item->tag = cursor_u32(&items->rest);
    uint64_t size = cursor_u32(&items->rest);
    item->bytes = cursor_slice(&items->rest, size);
    cursor_bytes(&items->rest, -size % sizeof(uint64_t));
    return !items->rest.failed;
}

/* Takes the next item only if it has that tag. Otherwise it gives one without bytes. */
static inline struct copied_item copied_items_take(struct copied_items *items, unsigned tag)
{
    struct copied_items after = *items;
    struct copied_item item;
    if (!copied_items_next(&after, &item) || item.tag != tag)
        return (struct copied_item){tag, {.failed = true}};
    *items = after;
    return item;
}

/* An unsigned integer of at most eight bytes, or 0 if the item ends before it. */
static inline uint64_t copied_item_field(const struct copied_item *item, size_t offset, size_t size)
{
    struct cursor bytes = item->bytes;
    cursor_bytes(&bytes, offset);
    return cursor_unsigned(&bytes, size);
}
