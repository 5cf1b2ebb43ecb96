#include "runtime/php/frameless.h"

enum {
    MAX_FUNCTIONS = 1024,
    MAX_STRING_SIZE = 128,
};

static uint64_t table_entry(struct live_process *process, uint64_t pointer, uint32_t index)
{
    uint64_t table = live_peek_word(process, pointer);
    return table ? live_peek_word(process, table + (uint64_t)index * process->word_size) : 0;
}

/* The tables are filled when PHP starts, and their functions are never freed. */
static char *read_name(struct live_process *process, const struct php_layout *layout,
                       uint64_t function)
{
    uint64_t string = function ? live_peek_word(process, function + layout->function_name) : 0;
    uint64_t length = string ? live_peek_word(process, string + layout->string_length) : 0;
    uint8_t bytes[MAX_STRING_SIZE];
    size_t size = layout->string_text + MIN(length, sizeof(bytes)) + 1;
    if (!length || size > sizeof(bytes) || !live_read(process, string, bytes, size))
        return NULL;
    struct cursor text = php_string_text(layout, cursor_over(bytes, size));
    return text.left ? heap_string((const char *)text.next) : NULL;
}

struct php_frameless_function *php_frameless_find(struct php_frameless *table, struct php_op op,
                                                  const struct php_engine *engine,
                                                  struct live_process *process)
{
    uint32_t index = op.extended_value;
    if (op.opcode < PHP_FRAMELESS_ICALL_0 || op.opcode > PHP_FRAMELESS_ICALL_3 ||
        index >= MAX_FUNCTIONS)
        return NULL;
    struct php_frameless_function *function = map_get_pointer(&table->by_index, index, 0);
    if (function)
        return function;
    char *name = read_name(process, engine->layout,
                           table_entry(process, engine->frameless_functions, index));
    if (!name)
        return NULL;
    function = heap_allocate(1, sizeof(*function));
    function->name = name;
    function->handler.address = table_entry(process, engine->frameless_handlers, index);
    map_put_pointer(&table->by_index, index, 0, function);
    return function;
}

void php_frameless_deinit(struct php_frameless *table)
{
    map_each (entry, &table->by_index) {
        struct php_frameless_function *function = entry->pointer;
        interpreter_loop_deinit(&function->handler);
        free(function->name);
        free(function);
    }
    map_deinit(&table->by_index);
}
