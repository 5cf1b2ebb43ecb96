#include "collect/calls/linux/probe_set.h"

#include <string.h>

#include "arch/linux/breakpoint.h"
#include "collect/calls/linux/jump_cycle.h"
#include "format/elf/elf_code.h"

static void note_addresses(struct call_image *image, const struct probe_plan *plan, size_t number)
{
    for (size_t index = 0; index < plan->count; index++) {
        uint64_t site = plan->sites[index].address;
        map_put(&image->sites, site, 0, true);
        map_put(&image->trap_addresses, site, 0, number + 1);
        map_put(&image->trap_addresses, site + breakpoint_trap_offset(), 0, number + 1);
    }
    for (size_t index = 0; plan->count && index < COUNT_OF(plan->resumes); index++) {
        if (plan->resumes[index] && !map_get(&image->trap_addresses, plan->resumes[index], 0))
            map_put(&image->trap_addresses, plan->resumes[index], 0, number + 1);
    }
}

void probe_set_add(struct probe_set *probe_set, struct call_image *image, uint64_t address,
                   uint64_t size, const char *name, unsigned flags)
{
    /* Nothing calls a program's first instruction. */
    if (address == image->file->entry || map_get(&probe_set->known, (uintptr_t)image, address))
        return;
    map_put(&probe_set->known, (uintptr_t)image, address, true);
    if (probe_set->functions.count == PROBE_SET_LIMIT) {
        probe_set->excess++;
        return;
    }
    struct counted_function function = {.image = image,
                                        .address = address,
                                        .name = arena_copy(&probe_set->names, name, strlen(name)),
                                        .flags = flags};
    struct code_span span;
    const char *refusal = elf_code_around(image->file, address, &span)
                              ? probe_plan_make(&span.code, address, size, &function.plan)
                              : "its symbol points to no code";
    if (refusal) {
        log_warning(probe_set->log, CALL_LOG_PREFIX "%s: %s", name, refusal);
        function.plan.count = 0;
        function.flags |= CALL_REFUSED;
    } else if (jump_cycle_exists(image->file, address, size)) {
        function.flags |= CALL_IN_CYCLE;
    }
    note_addresses(image, &function.plan, probe_set->functions.count);
    array_push(&image->chosen, (uint32_t)probe_set->functions.count);
    array_push(&probe_set->functions, function);
}

void probe_set_note_inlining(struct probe_set *probe_set, struct call_image *image,
                             uint64_t deadline)
{
    if (!image->chosen.count)
        return;
    call_image_inlined(image, probe_set->images, deadline);
    array_each (number, &image->chosen) {
        struct counted_function *function = &probe_set->functions.items[*number];
        if (intern_find(&image->inlined, function->name))
            function->flags |= CALL_ALSO_INLINED;
    }
}

void probe_set_deinit(struct probe_set *probe_set)
{
    array_deinit(&probe_set->functions);
    map_deinit(&probe_set->known);
    arena_deinit(&probe_set->names);
}
