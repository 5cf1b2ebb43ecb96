#include "unwind/pe/landmarks.h"

#include <strings.h>

#include "unwind/pe/flow.h"

enum {
    EXPORT_NAME_OFFSET = 12,
};

static const struct {
    const char *name;
    enum landmark landmark;
} names[LANDMARK_NAME_COUNT] = {
    {"RtlUserThreadStart", LANDMARK_ROOT},
    {"RtlUserFiberStart", LANDMARK_ROOT},
    {"LdrInitializeThunk", LANDMARK_ROOT},
    {"KiUserExceptionDispatcher", LANDMARK_DISPATCHER},
    {"KiUserApcDispatcher", LANDMARK_DISPATCHER},
    {"KiUserCallbackDispatcher", LANDMARK_CALLBACK},
};

static const char *string_at(const struct pe_file *file, uint32_t address)
{
    struct cursor bytes = pe_file_at(file, address);
    bytes.left = MIN(bytes.left, (size_t)64);
    return cursor_string(&bytes);
}

struct landmarks landmarks_read(const struct pe_file *file)
{
    struct landmarks landmarks = {0};
    struct cursor header = pe_file_directory(file, PE_DIRECTORY_EXPORT);
    cursor_bytes(&header, EXPORT_NAME_OFFSET);
    if (strcasecmp(string_at(file, cursor_u32(&header)), "ntdll.dll") != 0)
        return landmarks;
    cursor_u64(&header); /* the first ordinal, and the number of functions */
    uint32_t count = cursor_u32(&header);
    uint32_t functions = cursor_u32(&header);
    struct cursor name_list = pe_file_at(file, cursor_u32(&header));
    struct cursor ordinals = pe_file_at(file, cursor_u32(&header));
    for (; count && !name_list.failed; count--) {
        const char *name = string_at(file, cursor_u32(&name_list));
        struct cursor start = pe_file_at(file, functions + 4U * cursor_u16(&ordinals));
        for (size_t index = 0; index < LANDMARK_NAME_COUNT; index++) {
            if (!strcmp(name, names[index].name))
                landmarks.starts[index] = cursor_u32(&start);
        }
    }
    return landmarks;
}

enum landmark landmarks_find(const struct landmarks *landmarks, const struct pe_file *file,
                             struct pe_code *code, uint32_t offset)
{
    struct pe_function function;
    bool is_listed = file->word_size == 8 && pe_function_find(file, offset, &function);
    for (size_t index = 0; index < LANDMARK_NAME_COUNT; index++) {
        uint32_t start = landmarks->starts[index];
        if (start && (is_listed ? pe_function_primary(file, function).start == start
                                : flow_towards(code, start, offset, false).reached))
            return names[index].landmark;
    }
    return LANDMARK_NONE;
}
