#include "unwind/elf/cfi.h"

#include "arch/registers.h"
#include "unwind/elf/expression.h"

enum {
    MAX_ROWS_SKIPPED = 32,
};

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

bool cfi_find_row(Dwarf_CFI *table, uint64_t address, uint8_t word_size,
                  struct intern_table *programs, struct cfi_row *found)
{
    struct row row = {.word_size = word_size, .programs = programs};
    if (!table || dwarf_cfi_addrframe(table, address, &row.frame) != 0)
        return false;
    *found = (struct cfi_row){.rule = rule_from_row(&row), .table = table};
    dwarf_frame_info(row.frame, &found->earliest_start, &found->end, NULL);
    free(row.frame);
    return true;
}

/* After DW_CFA_restore_state, libdw gives the start of the row that was remembered. */
uint64_t cfi_row_start(const struct cfi_row *row)
{
    uint64_t start = row->earliest_start;
    for (int count = 0; count < MAX_ROWS_SKIPPED; count++) {
        Dwarf_Frame *frame;
        uint64_t end = 0;
        if (dwarf_cfi_addrframe(row->table, start, &frame) != 0)
            return 0;
        dwarf_frame_info(frame, NULL, &end, NULL);
        free(frame);
        if (end >= row->end)
            return start;
        start = end;
    }
    return 0;
}
