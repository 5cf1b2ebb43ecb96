#include "unwind/pe/ntdll_entries.h"

#include <strings.h>

#include "arch/pe_rules.h"
#include "format/pe/pe_functions.h"

enum {
    EXPORT_NAME_OFFSET = 12, /* in winnt.h's IMAGE_EXPORT_DIRECTORY */
};

static const struct {
    const char *name;
    enum ntdll_entry entry;
} names[NTDLL_ENTRY_COUNT] = {
    {"RtlUserThreadStart", NTDLL_ENTRY_ROOT},
    {"RtlUserFiberStart", NTDLL_ENTRY_ROOT},
    {"LdrInitializeThunk", NTDLL_ENTRY_ROOT},
    {"KiUserExceptionDispatcher", NTDLL_ENTRY_DISPATCHER},
    {"KiUserApcDispatcher", NTDLL_ENTRY_DISPATCHER},
    {"KiUserCallbackDispatcher", NTDLL_ENTRY_CALLBACK},
};

static const char *string_at(const struct pe_file *file, uint32_t address)
{
    struct cursor bytes = pe_file_at(file, address);
    bytes.left = MIN(bytes.left, (size_t)64);
    return cursor_string(&bytes);
}

struct ntdll_entries ntdll_entries_read(const struct pe_file *file)
{
    struct ntdll_entries entries = {0};
    struct cursor header = pe_file_directory(file, PE_DIRECTORY_EXPORT);
    cursor_bytes(&header, EXPORT_NAME_OFFSET);
    if (strcasecmp(string_at(file, cursor_u32(&header)), "ntdll.dll") != 0)
        return entries;
    cursor_u64(&header); /* the first ordinal, and the number of functions */
    uint32_t count = cursor_u32(&header);
    uint32_t functions = cursor_u32(&header);
    struct cursor name_list = pe_file_at(file, cursor_u32(&header));
    struct cursor ordinals = pe_file_at(file, cursor_u32(&header));
    for (; count && !name_list.failed; count--) {
        const char *name = string_at(file, cursor_u32(&name_list));
        struct cursor start = pe_file_at(file, functions + 4U * cursor_u16(&ordinals));
        for (size_t index = 0; index < NTDLL_ENTRY_COUNT; index++) {
            if (!strcmp(name, names[index].name))
                entries.starts[index] = cursor_u32(&start);
        }
    }
    return entries;
}

enum ntdll_entry ntdll_entries_find(const struct ntdll_entries *entries, const struct pe_file *file,
                                    struct code *code, uint32_t offset)
{
    struct pe_function function;
    bool is_listed = file->word_size == 8 && pe_function_find(file, offset, &function);
    for (size_t index = 0; index < NTDLL_ENTRY_COUNT; index++) {
        uint32_t start = entries->starts[index];
        if (start && (is_listed ? pe_function_primary(file, function).start == start
                                : pe_rules_reach(code, start, offset).is_reached))
            return names[index].entry;
    }
    return NTDLL_ENTRY_NONE;
}
