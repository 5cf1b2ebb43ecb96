#include "model/copied_items.h"

struct copied_items copied_items_of_part(struct cursor all, uint64_t id)
{
    struct copied_items reader = {.rest = all};
    struct copied_items part = {0};
    struct copied_item item;
    for (size_t left = all.left; copied_items_next(&reader, &item); left = reader.rest.left) {
        if (part.is_present && (item.tag == ITEM_BEGIN || item.tag == ITEM_END)) {
            part.rest.left -= left;
            part.is_cut = false;
            break;
        }
        if (item.tag == ITEM_BEGIN && cursor_u64(&item.bytes) == id)
            part = (struct copied_items){reader.rest, .is_present = true, .is_cut = true};
    }
    return part;
}
