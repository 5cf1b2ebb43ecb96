#include "unwind/elf/elf_walker.h"

#include <string.h>

#include "arch/frame_rules.h"
#include "arch/sysv_rules.h"
#include "format/elf/elf_code.h"
#include "format/elf/elf_extents.h"
#include "unwind/elf/checked_rows.h"
#include "unwind/elf/landing.h"
#include "unwind/plain_rule.h"
#include "unwind/rule_apply.h"
#include "unwind/rule_cache.h"

enum {
    VARIANT_WITHOUT_FRAME_POINTER = 3,
    VARIANT_COUNT = 5,
    MAX_PARTS = 64,
    MAX_SEARCHED_FUNCTION_SIZE = 4 << 20,
};

struct elf_walker {
    struct frame_walker walker;
    struct rule_table table;
    struct elf_file *file;
    struct debug_frame_source *debug_frame;
    bool awaits_debug_frame; /* the rule that is being worked out needs it */
    /* Each of these is read when a frame first needs it. */
    bool has_read_binary;
    Dwarf_CFI *eh_frame;
    struct checked_rows rows;
    struct elf_extents extents;

    struct rule_cache rules[VARIANT_COUNT]; /* by how the walk came to the offset */
    struct intern_table storage;
};

static Dwarf_CFI *debug_frame_of(struct elf_walker *self)
{
    Dwarf_CFI *table = NULL;
    self->file->suspensions_left = 0; /* the loader's thread reads the file */
    self->awaits_debug_frame = !self->debug_frame->get(self->debug_frame, &table);
    return table;
}

static bool find_row(struct elf_walker *self, uint64_t offset, struct cfi_row *row)
{
    uint8_t word_size = self->file->word_size;
    return cfi_find_row(self->eh_frame, offset, word_size, &self->storage, row) ||
           cfi_find_row(debug_frame_of(self), offset, word_size, &self->storage, row);
}

static bool find_in_tables(struct rule_table *table, uint64_t address, struct rule *rule)
{
    struct cfi_row row;
    if (!find_row(CONTAINER_OF(table, struct elf_walker, table), address, &row))
        return false;
    *rule = row.rule;
    return true;
}

static struct rule rule_from_row(struct elf_walker *self, struct code_span *span,
                                 const struct cfi_row *row, uint64_t address, bool interrupted)
{
    struct code *code = &span->code;
    enum landing_stage stage = sysv_landing_stage(code, address, &row->rule);
    if (stage != LANDING_NONE)
        return stage == LANDING_CALLERS_LOST ? rule_ending(STACK_CUT_SWITCHED)
                                             : landing_rule(&row->rule, code->word_size);
    struct rule rule = checked_rows_rule(&self->rows, span, row, address, interrupted);
    sysv_avoid_red_zone(span, &self->table, address, &rule);
    if (rule_value_is_sum(rule.cfa, REGISTER_FP) && sysv_borrows_stack(span, address))
        rule.flags |= RULE_SWITCHES;
    uint32_t known = registers_preserved(code->word_size) | REGISTER_BIT(REGISTER_SP);
    if (!interrupted && rule.cfa.kind == RULE_VALUE_SUM && !(known & REGISTER_BIT(rule.cfa.base)) &&
        sysv_call_leaves_alone(code, address, rule.cfa.base))
        rule.flags |= RULE_SCRATCH_BASE;
    return rule;
}

static struct rule rule_without_tables(const struct elf_walker *self, struct code_span *span,
                                       uint64_t address, bool interrupted)
{
    struct code *code = &span->code;
    if (sysv_is_entry_code(code, self->file->entry, address))
        return rule_ending(STACK_WHOLE);
    struct rule rule;
    if (!sysv_infer_rule(span, address, interrupted, &rule))
        rule = rule_for_frame_pointer(code->word_size);
    if (interrupted && sysv_follows_clone(code, address))
        rule.flags |= RULE_AFTER_CLONE;
    return rule;
}

static bool starts_function(const struct cfi_row *row, uint64_t address, uint8_t word_size)
{
    return row->earliest_start == address && rule_value_is_sum(row->rule.cfa, REGISTER_SP) &&
           row->rule.cfa.offset == word_size;
}

/* For a return address at which no call instruction ends. */
static struct rule rule_without_call(struct elf_walker *self, struct code *code, uint64_t address)
{
    struct cfi_row row;
    bool has_row = find_row(self, address, &row);
    /* A table may mark it as a trampoline. */
    bool is_root = has_row && (row.rule.flags & RULE_ENDS) && row.rule.end == STACK_WHOLE;
    if (!is_root && sysv_is_dead_end(code, &self->table, address))
        return (struct rule){.flags = RULE_NO_CALL | RULE_AT_DEAD_END};
    if (is_root || (has_row && (row.rule.flags & RULE_SIGNAL))) {
        row.rule.flags |= RULE_TRAMPOLINE;
        return row.rule;
    }
    bool is_entry = has_row && starts_function(&row, address, code->word_size);
    return (struct rule){.flags = RULE_NO_CALL | (is_entry ? RULE_AT_ENTRY : 0)};
}

/* Many functions end with a call of abort or __stack_chk_fail, and the next may follow at once. */
static bool may_be_entry(struct elf_walker *self, uint64_t address)
{
    struct cfi_row next;
    return find_row(self, address, &next) && starts_function(&next, address, self->file->word_size);
}

static void read_binary(struct elf_walker *self)
{
    if (self->has_read_binary)
        return;
    self->has_read_binary = true;
    self->eh_frame = dwarf_getcfi_elf(self->file->elf);
}

static struct rule find_rule(struct elf_walker *self, uint64_t offset, const struct walk *walk)
{
    bool interrupted = walk->interrupted;
    read_binary(self);
    struct code_span span;
    if (!elf_code_around(self->file, offset, &span))
        return interrupted ? rule_ending(STACK_CUT_NO_UNWIND_INFO)
                           : (struct rule){.flags = RULE_NO_CALL};
    uint64_t address = offset + !interrupted;
    struct rule rule;
    if (sysv_find_trampoline(&span.code, address, &rule)) {
        rule.flags |= interrupted ? 0 : RULE_TRAMPOLINE;
        return rule;
    }
    uint64_t callee = 0;
    if (!interrupted && !code_follows_call(&span.code, address, &callee))
        return rule_without_call(self, &span.code, address);
    if (sysv_starts_fiber(&span, &self->table, address))
        return rule_ending(STACK_WHOLE);
    /* The dynamic linker's entry code ends with such a jump too, to the program's. */
    if (interrupted && !sysv_is_entry_code(&span.code, self->file->entry, address) &&
        sysv_find_switch(&span, &self->table, address, &rule))
        return rule;
    struct cfi_row row;
    if (walk->ignores_table || !find_row(self, offset, &row))
        return rule_without_tables(self, &span, address, interrupted);
    rule = rule_from_row(self, &span, &row, address, interrupted);
    if (callee && row.end == address && may_be_entry(self, address))
        rule.flags |= RULE_MAY_BE_ENTRY;
    return rule;
}

static const struct rule *cache_rule(struct elf_walker *self, uint64_t offset, uint64_t variant,
                                     struct rule found)
{
    static const struct rule unfinished = {.flags = RULE_ENDS, .end = STACK_CUT_NO_UNWIND_INFO};
    if (self->awaits_debug_frame) {
        self->awaits_debug_frame = false;
        return &unfinished;
    }
    found.plain_reach = plain_rule_reach(&found, self->file->word_size);
    uint32_t number = intern_bytes(&self->storage, &found, rule_size(&found));
    const struct rule *rule = (const void *)intern_get(&self->storage, number);
    rule_cache_add(&self->rules[variant], offset, rule);
    return rule;
}

/* /proc does not show a blocked thread's frame pointer. A frame of a fixed size can do without. */
static const struct rule *rule_without_frame_pointer(struct elf_walker *self,
                                                     const struct rule *rule, uint64_t offset,
                                                     bool interrupted)
{
    uint64_t variant = VARIANT_WITHOUT_FRAME_POINTER + interrupted;
    const struct rule *known = rule_cache_get(&self->rules[variant], offset);
    if (known || !elf_file_resume(self->file))
        return known ?: rule;
    read_binary(self);
    struct rule measured = {0};
    memcpy(&measured, rule, rule_size(rule));
    struct code_span span;
    uint64_t start;
    if (!elf_extents_find(&self->extents, offset, &start))
        start = 0;
    if (elf_code_around(self->file, offset, &span) &&
        sysv_measure_frame(&span, &self->table, start, offset + !interrupted, interrupted,
                           &measured.cfa))
        measured.flags |= RULE_GUESSED;
    return cache_rule(self, offset, variant, measured);
}

static uint64_t variant_of(const struct walk *walk)
{
    return (uint64_t)walk->interrupted + walk->ignores_table;
}

static bool lacks_frame_pointer(const struct rule *rule, const struct walk *walk)
{
    return !(walk->registers.known & REGISTER_BIT(REGISTER_FP)) &&
           !(rule->flags & ~RULE_MAY_BE_ENTRY) && rule_value_is_sum(rule->cfa, REGISTER_FP);
}

static const struct rule *known_rule(const struct frame_walker *walker, uint64_t offset,
                                     const struct walk *walk)
{
    const struct elf_walker *self = CONTAINER_OF(walker, struct elf_walker, walker);
    const struct rule *rule = rule_cache_get(&self->rules[variant_of(walk)], offset);
    if (!rule || walk->registers.word_size != self->file->word_size)
        return NULL;
    return lacks_frame_pointer(rule, walk)
               ? rule_cache_get(&self->rules[VARIANT_WITHOUT_FRAME_POINTER + walk->interrupted],
                                offset)
               : rule;
}

/* Drops all that points into the file. The rules do not. */
static void suspend(struct elf_walker *self)
{
    dwarf_cfi_end(self->eh_frame);
    self->eh_frame = NULL;
    elf_extents_deinit(&self->extents);
    self->extents = (struct elf_extents){.file = self->file};
    self->has_read_binary = false;
    self->file->suspensions_left--;
    elf_file_suspend(self->file, self->file->pin);
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct elf_walker *self = CONTAINER_OF(walker, struct elf_walker, walker);
    if (walk->registers.word_size != self->file->word_size)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    uint64_t variant = variant_of(walk);
    const struct rule *rule = rule_cache_get(&self->rules[variant], frame->offset);
    if (!rule) {
        if (!elf_file_resume(self->file))
            return walk_end(walk, STACK_CUT_NO_FILE);
        rule = cache_rule(self, frame->offset, variant, find_rule(self, frame->offset, walk));
    }
    if (lacks_frame_pointer(rule, walk))
        rule = rule_without_frame_pointer(self, rule, frame->offset, walk->interrupted);
    if (self->file->suspensions_left && self->file->image)
        suspend(self);
    return rule_apply(rule, frame, walk);
}

static enum table_answer find_eh_frame_row(struct frame_walker *walker, uint64_t offset,
                                           struct rule *rule)
{
    struct elf_walker *self = CONTAINER_OF(walker, struct elf_walker, walker);
    if (!elf_file_resume(self->file))
        return TABLE_LACKS_ROW;
    read_binary(self);
    struct cfi_row row;
    if (!cfi_find_row(self->eh_frame, offset, self->file->word_size, &self->storage, &row))
        return TABLE_LACKS_ROW;
    *rule = row.rule;
    return TABLE_HAS_ROW;
}

static bool follows_call_into(struct frame_walker *walker, uint64_t offset, uint64_t inside)
{
    struct elf_walker *self = CONTAINER_OF(walker, struct elf_walker, walker);
    struct code_span span;
    uint64_t callee, called, wanted;
    return (self->file->image || elf_file_resume(self->file)) &&
           elf_code_around(self->file, offset - 1, &span) &&
           code_follows_call(&span.code, offset, &callee) && callee &&
           elf_extents_find(&self->extents, callee, &called) &&
           elf_extents_find(&self->extents, inside, &wanted) && called == wanted;
}

static bool lies_in_parts(const function_parts *parts, uint64_t offset)
{
    array_each (part, parts) {
        if (offset >= part->start && offset < part->end)
            return true;
    }
    return false;
}

/* A cold part has an FDE of its own, which begins inside a frame. The function jumps to it. */
static void list_parts(struct frame_walker *walker, uint64_t offset, function_parts *parts)
{
    struct elf_walker *self = CONTAINER_OF(walker, struct elf_walker, walker);
    struct code_span span;
    struct function_part hot, cold;
    if (!elf_file_resume(self->file) || !elf_code_around(self->file, offset, &span) ||
        !elf_extents_find_range(&self->extents, offset, &hot.start, &hot.end))
        return;
    read_binary(self);
    array_push(parts, hot);
    uint64_t end = hot.start + MIN(hot.end - hot.start, (uint64_t)MAX_SEARCHED_FUNCTION_SIZE);
    for (uint64_t at = hot.start, target;
         at < end && parts->count < MAX_PARTS && code_next_instruction(&span.code, &at, &target);) {
        struct cfi_row row;
        if (target && !lies_in_parts(parts, target) &&
            elf_extents_find_range(&self->extents, target, &cold.start, &cold.end) &&
            cfi_find_row(self->eh_frame, cold.start, self->file->word_size, &self->storage, &row) &&
            !starts_function(&row, cold.start, self->file->word_size))
            array_push(parts, cold);
    }
}

static void destroy(struct frame_walker *walker)
{
    struct elf_walker *self = CONTAINER_OF(walker, struct elf_walker, walker);
    checked_rows_deinit(&self->rows);
    dwarf_cfi_end(self->eh_frame);
    elf_extents_deinit(&self->extents);
    for (size_t variant = 0; variant < VARIANT_COUNT; variant++)
        rule_cache_deinit(&self->rules[variant]);
    intern_deinit(&self->storage);
    free(self);
}

struct frame_walker *elf_walker_create(struct elf_file *file,
                                       struct debug_frame_source *debug_frame)
{
    struct elf_walker *self = heap_allocate(1, sizeof(*self));
    self->walker = (struct frame_walker){step,
                                         destroy,
                                         follows_call_into,
                                         find_eh_frame_row,
                                         .known_rule = known_rule,
                                         .list_parts = list_parts};
    self->table = (struct rule_table){find_in_tables};
    self->extents.file = self->file = file;
    self->debug_frame = debug_frame;
    return &self->walker;
}
