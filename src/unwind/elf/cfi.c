#include "unwind/elf/cfi.h"

#include "arch/registers.h"
#include "unwind/elf/expression.h"

struct row {
    Dwarf_Frame *frame;
    uint8_t word_size;
    struct intern_table *programs;
};

/* Returns whether the row says where the register is. */
static bool add_register(const struct row *row, int column, enum register_id target,
                         struct rule *rule)
{
    Dwarf_Op storage[3];
    Dwarf_Op *operations;
    size_t count;
    /* "Undefined" is taken as "unchanged", since libdw's defaults wrongly make a callee-saved
     * register undefined. */
    if (dwarf_frame_register(row->frame, column, storage, &operations, &count) != 0 || !count)
        return false;
    struct rule_value value =
        expression_compile(operations, count, true, row->word_size, row->programs);
    bool is_default = target == REGISTER_SP && value.kind == RULE_VALUE_SUM &&
                      value.base == RULE_BASE_CFA && value.offset == 0;
    if (!is_default)
        rule_set(rule, target, value);
    return true;
}

static struct rule rule_from_row(const struct row *row)
{
    bool is_signal = false;
    int return_column = dwarf_frame_info(row->frame, NULL, NULL, &is_signal);
    Dwarf_Op *operations;
    size_t count;
    if (return_column < 0 || dwarf_frame_cfa(row->frame, &operations, &count) != 0)
        return rule_ending(STACK_CUT_BAD_UNWIND_INFO);
    struct rule rule = {
        .flags = is_signal ? RULE_SIGNAL : 0,
        .cfa = expression_compile(operations, count, false, row->word_size, row->programs),
    };
    if (!add_register(row, return_column, REGISTER_IP, &rule))
        return rule_ending(STACK_WHOLE);
    for (int column = 0; registers_from_dwarf(row->word_size, column) < REGISTER_IP; column++)
        add_register(row, column, registers_from_dwarf(row->word_size, column), &rule);
    return rule;
}

bool cfi_find_rule(Dwarf_CFI *table, uint64_t address, uint8_t word_size,
                   struct intern_table *programs, struct rule *rule)
{
    struct row row = {.word_size = word_size, .programs = programs};
    if (!table || dwarf_cfi_addrframe(table, address, &row.frame) != 0)
        return false;
    *rule = rule_from_row(&row);
    free(row.frame);
    return true;
}
