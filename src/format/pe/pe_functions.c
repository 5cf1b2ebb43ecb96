/* RUNTIME_FUNCTION and UNWIND_INFO are in Microsoft's "x64 exception handling". */
#include "format/pe/pe_functions.h"

enum {
    ENTRY_SIZE = 12,
    FLAG_CHAINED = 4,
    MAX_CHAIN = 32,
};

struct pe_function pe_function_read(struct cursor *bytes)
{
    struct pe_function function;
    function.start = cursor_u32(bytes);
    function.end = cursor_u32(bytes);
    function.unwind_info = cursor_u32(bytes);
    return function;
}

struct cursor pe_function_table(const struct pe_file *file)
{
    return file->word_size == 8 ? pe_file_directory(file, PE_DIRECTORY_EXCEPTION)
                                : (struct cursor){0};
}

bool pe_function_find(const struct pe_file *file, uint32_t address, struct pe_function *function)
{
    struct cursor table = pe_function_table(file);
    size_t low = 0;
    size_t high = table.left / ENTRY_SIZE;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct cursor entry = cursor_over(table.next + middle * ENTRY_SIZE, ENTRY_SIZE);
        *function = pe_function_read(&entry);
        if (address < function->start)
            high = middle;
        else if (address >= function->end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

struct pe_function pe_function_primary(const struct pe_file *file, struct pe_function function)
{
    for (size_t link = 0; link < MAX_CHAIN; link++) {
        /* An odd address is that of another entry, which this one stands for. */
        struct cursor bytes = pe_file_at(file, function.unwind_info & ~1U);
        if (!(function.unwind_info & 1)) {
            uint32_t header = cursor_u32(&bytes);
            if (!(header >> 3 & FLAG_CHAINED))
                break;
            cursor_bytes(&bytes, 2 * (((header >> 16 & 0xff) + 1) & ~1U));
        }
        struct pe_function parent = pe_function_read(&bytes);
        if (bytes.failed)
            break;
        function = parent;
    }
    return function;
}
