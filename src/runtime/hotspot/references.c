/* Paths in comments are below OpenJDK's src/hotspot/share. */
#include "runtime/hotspot/references.h"

#include "model/copied_items.h"
#include "runtime/pages.h"

enum {
    MAX_ZHEAP_BYTES = 32 << 10,
    /* ZGenerationId, in gc/z/zGenerationId.hpp: */
    YOUNG_GENERATION = 0,
    OLD_GENERATION = 1,
    /* The low bits of a generational pointer, in gc/z/zAddress.hpp. It has one remap bit. A young
     * relocation moves the good one within its pair, and an old one to the other pair. */
    COLOUR_BITS = 16,
    REMEMBERED_MASK = 3 << 4,
    REMAP_MASK = 15 << OBJECTS_ZGC_REMAP_SHIFT,
    LOW_PAIR = 3 << OBJECTS_ZGC_REMAP_SHIFT,
    HIGH_PAIR = 12 << OBJECTS_ZGC_REMAP_SHIFT,
    EVEN_BITS = 5 << OBJECTS_ZGC_REMAP_SHIFT,
    ODD_BITS = 10 << OBJECTS_ZGC_REMAP_SHIFT,
    /* A ZForwardingEntry has a bit that says that it is in use, then the object's new offset in the
     * heap, and then its old index in its page. See gc/z/zForwardingEntry.hpp. */
    ENTRY_OFFSET_BITS = 45,
};

enum variable {
    COLOURS = REFERENCES_FIRST_SCRATCH,
    FORWARDING,
    INDEX,
    CURSOR,
    CURSOR_MASK,
    SCRATCH,
};

static uint64_t read_global(const struct vm *vm, struct vm_field globals, struct vm_field field,
                            size_t size)
{
    return live_peek(vm->process, vm_get(vm, vm_get_static(vm, globals), field), size);
}

/* The JVM does not export where its two generations lie in the ZHeap. Each starts with its id, its
 * pointers to the heap's allocator and page table, and its forwarding table: gc/z/zGeneration.hpp.
 */
static void find_generations(const struct vm *vm, uint64_t heap, struct zgc *zgc)
{
    const struct layout *layout = &vm->layout;
    uint64_t word = vm->word_size;
    CLEANUP(pages_deinit) struct pages pages = {.process = vm->process};
    for (uint64_t offset = 0; offset < MAX_ZHEAP_BYTES && !(zgc->old_table && zgc->young_table);
         offset += word) {
        uint64_t at = heap + offset;
        if (pages_word(&pages, at + word) != heap + layout->z_page_allocator.value ||
            pages_word(&pages, at + 2 * word) != heap + layout->z_page_table.value)
            continue;
        uint64_t id = pages_unsigned(&pages, at, 1);
        uint64_t *table = id == YOUNG_GENERATION ? &zgc->young_table : &zgc->old_table;
        if (id <= OLD_GENERATION && !*table)
            *table = pages_word(&pages, at + 3 * word + layout->z_table_items.value);
    }
}

#define READ_ZGC(vm, z) \
    (struct zgc) \
    { \
        .offset_mask = read_global(vm, (vm)->layout.z##_globals, (vm)->layout.z##_offset_mask, 8), \
        .granule_shift = (vm)->layout.z##_granule_shift.value % 64, \
        .alignment_shift = \
            read_global(vm, (vm)->layout.z##_globals, (vm)->layout.z##_small_shift, 4) % 64, \
        .page_alignment_shift = (vm)->layout.z##_forwarding_shift, \
        .entry_count = (vm)->layout.z##_forwarding_length, \
        .entries = (vm)->layout.z##_forwarding_size.value \
    }

bool references_init(struct references *references, const struct objects *objects)
{
    *references = (struct references){.objects = objects};
    const struct vm *vm = objects->vm;
    const struct layout *layout = &vm->layout;
    if (!objects->flags[OBJECTS_ZGC])
        return layout->mark_forwarded.size && layout->mark_lock_mask.size;
    struct zgc *zgc = &references->zgc;
    uint64_t heap = vm_get_static(vm, layout->java_heap);
    bool has_generations = !layout->x_bad_mask.size || objects->flags[OBJECTS_ZGC_GENERATIONS];
    if (has_generations) {
        *zgc = READ_ZGC(vm, z);
        zgc->colour_mask = vm_get(vm, vm_get_static(vm, layout->z_globals), layout->z_good_mask);
        find_generations(vm, heap + layout->z_heap.value, zgc);
    } else {
        *zgc = READ_ZGC(vm, x);
        zgc->colour_mask = vm_get(vm, vm_get_static(vm, layout->x_globals), layout->x_bad_mask);
        /* It is the bit before that one, in gc/x/xAddress.cpp. */
        zgc->remapped = read_global(vm, layout->x_globals, layout->x_finalizable, 8) >> 1;
        zgc->old_table = vm_get(vm, heap + layout->x_heap.value + layout->x_forwarding_table.value,
                                layout->x_table_items);
    }
    return zgc->colour_mask && zgc->offset_mask && zgc->old_table && zgc->granule_shift &&
           zgc->page_alignment_shift.size && zgc->entry_count.size && zgc->entries &&
           (has_generations ? zgc->young_table : zgc->remapped);
}

void references_deinit(struct references *references)
{
    plan_runner_deinit(&references->runner);
}

bool references_move_concurrently(const struct references *references)
{
    return references->objects->flags[OBJECTS_ZGC] ||
           references->objects->flags[OBJECTS_SHENANDOAH];
}

void references_plan_load(const struct references *references, struct copy_plan *plan,
                          uint8_t reference, uint8_t field_address)
{
    const struct objects *objects = references->objects;
    plan_load(plan, reference, field_address, 0, objects_reference_size(objects));
    if (!objects->flags[OBJECTS_NARROW_REFERENCES])
        return;
    plan_label is_null = plan_jump_if_zero(plan, reference, PLAN_LATER);
    plan_set(plan, SCRATCH, reference, 0);
    plan_set(plan, reference, PLAN_ZERO, (int64_t)objects->reference_base);
    plan_add(plan, reference, SCRATCH, 1LL << objects->reference_shift % 32);
    plan_land(plan, is_null);
}

/* The old copy of an object has the new one's address in its mark word. See get_forwardee_raw in
 * gc/shenandoah/shenandoahForwarding.inline.hpp. */
static void resolve_shenandoah(const struct layout *layout, struct copy_plan *plan, uint8_t object)
{
    int64_t lock_mask = (int64_t)layout->mark_lock_mask.value;
    plan_load(plan, FORWARDING, object, 0, sizeof(uint64_t));
    plan_and(plan, SCRATCH, FORWARDING, lock_mask);
    plan_label is_in_place = plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, SCRATCH, PLAN_ZERO,
                                            (int64_t)layout->mark_forwarded.value, PLAN_LATER);
    plan_and(plan, object, FORWARDING, ~lock_mask);
    plan_land(plan, is_in_place);
}

static void load_forwarding(const struct zgc *zgc, struct copy_plan *plan, uint8_t object,
                            uint64_t table)
{
    plan_and(plan, SCRATCH, object, (int64_t)zgc->offset_mask);
    plan_shift_right(plan, SCRATCH, SCRATCH, zgc->granule_shift);
    plan_set(plan, FORWARDING, PLAN_ZERO, (int64_t)table);
    plan_add(plan, FORWARDING, SCRATCH, sizeof(uint64_t));
    plan_load(plan, FORWARDING, FORWARDING, 0, sizeof(uint64_t));
}

/* CURSOR = (CURSOR * factor + addend) mod 2^32, and then CURSOR ^= CURSOR >> shift. */
static void mix(struct copy_plan *plan, int64_t factor, int64_t addend, int64_t shift)
{
    plan_set(plan, SCRATCH, PLAN_ZERO, addend);
    plan_add(plan, SCRATCH, CURSOR, factor);
    plan_and(plan, CURSOR, SCRATCH, UINT32_MAX);
    plan_xor(plan, CURSOR, CURSOR, shift);
}

/* Looks the object up in the hash table of its page, if the page has one: ZForwarding::find, and
 * ZHash::uint32_to_uint32 in gc/z/zHash.inline.hpp. An object that is not in it has not moved yet.
 * Only objects of up to 256 KB, which lie in small pages, are followed. */
static void follow_forwarding(const struct zgc *zgc, struct copy_plan *plan, uint8_t object)
{
    plan_label page_stays = plan_jump_if_zero(plan, FORWARDING, PLAN_LATER);
    plan_load(plan, SCRATCH, FORWARDING, (int64_t)zgc->page_alignment_shift.value,
              zgc->page_alignment_shift.size);
    plan_label is_small = plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, SCRATCH, PLAN_ZERO,
                                         zgc->alignment_shift, PLAN_LATER);
    plan_set(plan, object, PLAN_ZERO, 0);
    plan_label gave_up = plan_jump(plan, PLAN_LATER);
    plan_land(plan, is_small);

    plan_and(plan, INDEX, object, (int64_t)((1ULL << zgc->granule_shift) - 1));
    plan_shift_right(plan, INDEX, INDEX, zgc->alignment_shift);
    plan_set(plan, CURSOR, INDEX, 0);
    mix(plan, (1 << 15) - 1, -1, 12);
    mix(plan, 5, 0, 4);
    mix(plan, 2057, 0, 16);
    plan_load(plan, CURSOR_MASK, FORWARDING, (int64_t)zgc->entry_count.value,
              zgc->entry_count.size);
    plan_set(plan, CURSOR_MASK, CURSOR_MASK, -1);

    enum {
        ENTRY = COLOURS
    };
    plan_label probe = plan_here(plan);
    plan_mask(plan, CURSOR, CURSOR_MASK);
    plan_set(plan, ENTRY, FORWARDING, 0);
    plan_add(plan, ENTRY, CURSOR, sizeof(uint64_t));
    plan_load(plan, ENTRY, ENTRY, (int64_t)zgc->entries, sizeof(uint64_t));
    plan_label object_stays = plan_jump_if_zero(plan, ENTRY, PLAN_LATER);
    plan_set(plan, CURSOR, CURSOR, 1);
    plan_shift_right(plan, SCRATCH, ENTRY, 1 + ENTRY_OFFSET_BITS);
    plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, SCRATCH, INDEX, 0, probe);

    /* Without generations the heap is mapped once for each colour, and the collector has written
     * the new copy through the remapped one. */
    if (zgc->remapped)
        plan_set(plan, object, PLAN_ZERO, (int64_t)zgc->remapped);
    else
        plan_and(plan, object, object, (int64_t)~zgc->offset_mask);
    plan_shift_right(plan, ENTRY, ENTRY, 1);
    plan_and(plan, ENTRY, ENTRY, (1LL << ENTRY_OFFSET_BITS) - 1);
    plan_add(plan, object, ENTRY, 1);
    plan_land(plan, page_stays);
    plan_land(plan, gave_up);
    plan_land(plan, object_stays);
}

static void resolve_without_generations(const struct zgc *zgc, struct copy_plan *plan,
                                        uint8_t object)
{
    plan_load(plan, COLOURS, PLAN_ZERO, (int64_t)zgc->colour_mask, sizeof(uint64_t));
    plan_mask(plan, COLOURS, object);
    plan_label is_good = plan_jump_if_zero(plan, COLOURS, PLAN_LATER);
    load_forwarding(zgc, plan, object, zgc->old_table);
    follow_forwarding(zgc, plan, object);
    plan_land(plan, is_good);
}

static plan_label jump_if_is(struct copy_plan *plan, uint8_t variable, int64_t value)
{
    return plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, variable, PLAN_ZERO, value, PLAN_LATER);
}

/* The colour tells which generation has been relocated since the reference was written. See
 * ZBarrier::remap_generation in gc/z/zBarrier.inline.hpp. */
static void resolve_with_generations(const struct zgc *zgc, struct copy_plan *plan, uint8_t object)
{
    enum {
        DIFFERENCE = INDEX
    };
    plan_set(plan, COLOURS, object, 0);
    plan_shift_right(plan, object, object, COLOUR_BITS);
    plan_label is_null = plan_jump_if_zero(plan, object, PLAN_LATER);
    /* The address starts just above the remap bit. */
    plan_shift_right(plan, object, COLOURS, OBJECTS_ZGC_REMAP_SHIFT);
    plan_label shift = plan_here(plan);
    plan_and(plan, SCRATCH, object, 1);
    plan_shift_right(plan, object, object, 1);
    plan_jump_if_zero(plan, SCRATCH, shift);

    plan_load(plan, DIFFERENCE, PLAN_ZERO, (int64_t)zgc->colour_mask, sizeof(uint64_t));
    plan_xor(plan, DIFFERENCE, COLOURS, 0);
    plan_and(plan, DIFFERENCE, DIFFERENCE, REMAP_MASK);
    plan_label is_good = plan_jump_if_zero(plan, DIFFERENCE, PLAN_LATER);
    plan_label is_old[] = {jump_if_is(plan, DIFFERENCE, EVEN_BITS), 0, 0};
    is_old[1] = jump_if_is(plan, DIFFERENCE, ODD_BITS);
    load_forwarding(zgc, plan, object, zgc->young_table);
    plan_label is_young[] = {jump_if_is(plan, DIFFERENCE, LOW_PAIR), 0, 0};
    is_young[1] = jump_if_is(plan, DIFFERENCE, HIGH_PAIR);
    /* Both have been. */
    plan_and(plan, SCRATCH, COLOURS, REMEMBERED_MASK);
    is_old[2] = jump_if_is(plan, SCRATCH, REMEMBERED_MASK);
    is_young[2] = plan_jump_unless_zero(plan, FORWARDING, PLAN_LATER);
    for (size_t index = 0; index < COUNT_OF(is_old); index++)
        plan_land(plan, is_old[index]);
    load_forwarding(zgc, plan, object, zgc->old_table);
    for (size_t index = 0; index < COUNT_OF(is_young); index++)
        plan_land(plan, is_young[index]);
    follow_forwarding(zgc, plan, object);
    plan_land(plan, is_null);
    plan_land(plan, is_good);
}

void references_plan_resolve(const struct references *references, struct copy_plan *plan,
                             uint8_t reference)
{
    const struct zgc *zgc = &references->zgc;
    if (zgc->young_table)
        resolve_with_generations(zgc, plan, reference);
    else if (zgc->old_table)
        resolve_without_generations(zgc, plan, reference);
    else if (references->objects->flags[OBJECTS_SHENANDOAH])
        resolve_shenandoah(&references->objects->vm->layout, plan, reference);
}

bool references_is_null(const struct references *references, uint64_t bits)
{
    return bits >> (references->zgc.young_table ? COLOUR_BITS : 0) == 0;
}

static uint64_t follow(struct references *references, uint64_t bits)
{
    enum {
        OBJECT = 1,
        TAG_OBJECT = 1,
    };
    const struct zgc *zgc = &references->zgc;
    struct live_process *process = references->objects->vm->process;
    if (!bits || !references_move_concurrently(references))
        return bits;
    /* Without the tables, as in JDK 11, only a reference that has been corrected can be trusted. */
    if (references->objects->flags[OBJECTS_ZGC] && !zgc->old_table)
        return zgc->colour_mask && !(bits & live_peek_word(process, zgc->colour_mask)) ? bits : 0;
    struct copy_plan plan = {0};
    plan_set(&plan, OBJECT, PLAN_ZERO, (int64_t)bits);
    references_plan_resolve(references, &plan, OBJECT);
    plan_keep(&plan, TAG_OBJECT, OBJECT);
    struct copied_items items = {
        .rest = plan_runner_run(&references->runner, &plan,
                                &(struct plan_subject){.memory = &process->memory})};
    struct copied_item item = copied_items_take(&items, TAG_OBJECT);
    uint64_t object = copied_item_field(&item, 0, sizeof(uint64_t));
    /* Each colour is another address of the same object. */
    return object && zgc->remapped ? (object & zgc->offset_mask) | zgc->remapped : object;
}

/* The generational ZGC gives these no colour, and corrects them soon after each pause. */
uint64_t references_follow_root(struct references *references, uint64_t bits)
{
    return references->zgc.young_table ? bits : follow(references, bits);
}

uint64_t references_follow_handle(struct references *references, uint64_t handle)
{
    return follow(references, live_peek_word(references->objects->vm->process, handle));
}

uint64_t references_follow_field(struct references *references, uint64_t object, uint64_t offset)
{
    const struct objects *objects = references->objects;
    if (!object || !offset)
        return 0;
    uint64_t bits =
        live_peek(objects->vm->process, object + offset, objects_reference_size(objects));
    return follow(references,
                  objects->flags[OBJECTS_NARROW_REFERENCES] ? objects_widen(objects, bits) : bits);
}
