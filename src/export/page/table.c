#include "export/page/table.h"

uint32_t page_table_add(struct page_table *table, const uint64_t values[PAGE_MAX_COLUMNS])
{
    for (size_t index = 0; index < PAGE_MAX_COLUMNS && table->columns[index]; index++) {
        struct buffer *column = &table->values[index];
        if (table->columns[index][0] == '+')
            buffer_append_sleb128(column, (int64_t)(values[index] - table->last[index]));
        else
            buffer_append_uleb128(column, values[index]);
        table->last[index] = values[index];
    }
    return table->rows++;
}

void page_table_finish(struct page_table *table, struct buffer *tables)
{
    for (size_t index = 0; index < PAGE_MAX_COLUMNS && table->columns[index]; index++) {
        buffer_format(tables, "%s.%s", table->name, table->columns[index]);
        buffer_append_byte(tables, 0);
        buffer_append_uleb128(tables, table->rows);
        buffer_append(tables, table->values[index].bytes, table->values[index].size);
        buffer_deinit(&table->values[index]);
    }
}
