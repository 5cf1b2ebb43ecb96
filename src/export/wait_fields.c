#include "export/wait_fields.h"

#include <inttypes.h>

void wait_fields_write(struct json *json, const struct export_source *source,
                       const struct track_span *span)
{
    const struct wait_item *item = &source->waits->items[span->item];
    json_string(json, "kind", wait_kind_key(item->kind));
    if (item->idle)
        json_string(json, "idle", idle_cause_key(item->idle));
    const char *target = waits_target(source->waits, item);
    if (target)
        json_string(json, "target", target);
    if (item->attributes->waker.thread) {
        const struct thread *thread = waits_thread(source->waits, item->attributes->waker.thread);
        bool has_place = item->attributes->waker.stack;
        AUTO_FREE char *waker =
            heap_format("%s (%" PRIu32 ")%s%s", thread->name, thread->tid, has_place ? " in " : "",
                        has_place ? waits_function(source->waits, item->waker.function)->name : "");
        json_string(json, item->has_owner ? "owner" : "waker", waker);
    }
    if (span->weight != span->length)
        json_decimal(json, "weight", span->weight, TRACK_MILLISECOND_DECIMALS);
}
