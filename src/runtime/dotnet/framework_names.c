#include "runtime/dotnet/framework_names.h"

#include "format/clr/clr_event.h"

static void apply_to_module(struct framework_names *self, const struct clr_event *event)
{
    free(map_get_pointer(&self->assemblies, event->module_id, 0));
    if (event->phase == CLR_ENDED)
        map_remove(&self->assemblies, event->module_id, 0);
    else
        map_put_pointer(&self->assemblies, event->module_id, 0, heap_string(event->name));
}

static void apply(struct framework_names *self, const struct clr_event *event, uint64_t time)
{
    if (event->subject == CLR_MODULE && (*event->name || event->phase == CLR_ENDED))
        apply_to_module(self, event);
    if (event->subject != CLR_METHOD || !*event->name)
        return;
    time = event->phase == CLR_FOUND ? 0 : time;
    const char *assembly = map_get_pointer(&self->assemblies, event->module_id, 0);
    struct jit_record code = {event->start, event->end,         time, time, event->name,
                              assembly,     .kind = event->kind};
    (event->phase == CLR_ENDED ? jit_map_remove : jit_map_add)(&self->names, code);
}

/* A rundown lists the modules after their methods, so those of its events go first. */
static void apply_all(struct framework_names *self, bool are_modules_of_rundown)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (struct cursor rest = cursor_over(self->events.bytes, self->events.size); rest.left;) {
        struct feed_event queued;
        memcpy(&queued, rest.next, sizeof(queued));
        cursor_bytes(&rest, sizeof(queued));
        struct cursor payload = cursor_slice(&rest, queued.size);
        struct clr_event event;
        if (clr_event_read(queued.is_rundown, queued.id, payload, &text, &event) &&
            (event.phase == CLR_FOUND && event.subject == CLR_MODULE) == are_modules_of_rundown)
            apply(self, &event, queued.time);
    }
}

void framework_names_update(struct framework_names *self, bool is_last)
{
    struct jit_map *names = &self->names;
    if (self->feed && is_last)
        self->feed->finish(self->feed);
    names->known_until = self->feed ? self->feed->take(self->feed, &self->events) : UINT64_MAX;
    if (!names->known_until && !is_last)
        return;
    names->known_from = names->known_from ?: names->known_until ?: UINT64_MAX;
    apply_all(self, true);
    apply_all(self, false);
    buffer_deinit(&self->events);
    jit_map_resolve(names, is_last);
    /* Events may come late too, so the samples' own times do not tell what is obsolete. */
    jit_map_advance_to_now(names);
    if (jit_map_needs_sweep(names))
        jit_map_sweep(names, NULL);
}

void framework_names_deinit(struct framework_names *self)
{
    if (self->feed)
        self->feed->destroy(self->feed);
    jit_map_deinit(&self->names);
    buffer_deinit(&self->events);
    map_each (entry, &self->assemblies)
        free(entry->pointer);
    map_deinit(&self->assemblies);
}
