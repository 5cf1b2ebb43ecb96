#include "runtime/node/layout.h"

#include <stddef.h>

/* clang-format off */
static const struct v8_layout versions[] = {
    /* version, isolate, instance types, kinds,
     * function and script, bytecode, code, deoptimization data, the rest */
    {10, 2, 0x4538, 0x4558, 0x100, 0x44d8, 195, 240, 0, 256, 170, 257, 264, 3, 11, /* Node.js 18 */
     24, 16, 32, 48, 104, 32, 56, 128, 16, 0, 40, 48, 2, 5, 7, 1,
     .has_debug_info_in_script_slot = true, .has_isolate_in_key = true},
    {10, 7, 0x4708, 0x4728, 0xd8, 0x46a8, 192, 237, 0, 253, 168, 254, 265, 3, 11, /* 19.0 */
     24, 16, 32, 48, 104, 32, 54, 128, 16, 0, 40, 48, 2, 5, 7, 1,
     .has_debug_info_in_script_slot = true, .has_isolate_in_key = true},
    {10, 8, 0x4800, 0x4820, 0xd8, 0x47a0, 192, 237, 0, 253, 168, 254, 265, 3, 11, /* 19.2 */
     24, 16, 32, 48, 104, 32, 54, 128, 16, 0, 40, 48, 2, 5, 7, 1,
     .has_debug_info_in_script_slot = true, .has_isolate_in_key = true},
    {11, 3, 0x180, 0x1a0, 0xe8, 0x120, 191, 245, 252, 261, 167, 262, 274, 3, 11, /* 20 */
     24, 16, 32, 48, 112, 32, 54, 16, 16, 40, 56, 48, 2, 5, 7, 1,
     .has_debug_info_in_script_slot = true},
    {11, 8, 0x188, 0x1a8, 0xf0, 0x128, 191, 246, 254, 263, 167, 264, 276, 3, 11, /* 21 */
     32, 16, 32, 48, 112, 32, 52, 32, 8, 32, 44, 40, 2, 5, 7, 1,
     .has_debug_info_in_script_slot = false},
    {12, 4, 0x110, 0x1a8, 0xf0, 0x178, 205, 206, 210, 272, 167, 274, 287, 3, 10, /* 22 */
     32, 16, 32, 48, 112, 24, 64, 32, 8, 40, 52, 48, 2, 5, 7, 1,
     .operand_counts = "5333213432103311111111111111111101111121", .safepoint_count = 0},
    {12, 9, 0x110, 0x1a8, 0xf0, 0x178, 185, 186, 190, 279, 167, 281, 294, 3, 10, /* 23 */
     32, 24, 40, 56, 112, 24, 64, 32, 8, 40, 52, 48, 2, 5, 7, 1,
     .operand_counts = "53332134332100331111111111111111111101111121", .safepoint_count = 0,
     .has_fixed_scope_positions = true},
    {13, 6, 0x140, 0x1d8, 0x128, 0x1a8, 186, 187, 192, 280, 167, 282, 295, 3, 10, /* 24 */
     32, 24, 40, 56, 112, 24, 64, 32, 8, 40, 56, 52, 3, 6, 8, 1,
     .operand_counts = "643321343331003311101111111111111111101111121", .safepoint_count = 4,
     .has_fixed_scope_positions = true},
    {14, 1, 0x148, 0x1e0, 0x130, 0x1b0, 184, 185, 191, 284, 165, 286, 298, 3, 10, /* 25 */
     32, 24, 40, 56, 112, 24, 64, 32, 8, 40, 56, 52, 3, 6, 8, 2,
     .has_fixed_scope_positions = true},
    {14, 6, 0x148, 0x1e0, 0x130, 0x1b0, 185, 186, 192, 286, 166, 288, 300, 4, 11, /* 26 */
     32, 24, 40, 56, 112, 24, 64, 32, 8, 40, 56, 52, 3, 6, 8, 2,
     .has_fixed_scope_positions = true},
};
/* clang-format on */

#define EXPORT(name, field) \
    { \
        "v8dbg_" name, offsetof(struct v8_layout, field) \
    }

/* V8's tools/gen-postmortem-metadata.py writes these. No version has them all. */
static const struct {
    const char *name;
    size_t field;
} metadata[] = {
    EXPORT("type_BytecodeArray__BYTECODE_ARRAY_TYPE", bytecode_type),
    EXPORT("type_Code__CODE_TYPE", code_type),
    EXPORT("type_InstructionStream__INSTRUCTION_STREAM_TYPE", stream_type),
    EXPORT("type_ScopeInfo__SCOPE_INFO_TYPE", scope_type),
    EXPORT("type_Script__SCRIPT_TYPE", script_type),
    EXPORT("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", shared_type),
    EXPORT("type_WeakArrayList__WEAK_ARRAY_LIST_TYPE", weak_list_type),
    EXPORT("CodeKindBaseline", baseline_kind),
    EXPORT("class_JSFunction__shared__SharedFunctionInfo", function_shared),
    EXPORT("class_SharedFunctionInfo__name_or_scope_info__Object", shared_name),
    EXPORT("class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_", shared_name),
    EXPORT("class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_", shared_name),
    EXPORT("class_SharedFunctionInfo__script_or_debug_info__HeapObject", shared_script),
    EXPORT("class_SharedFunctionInfo__script__Tagged_HeapObject_", shared_script),
    EXPORT("class_SharedFunctionInfo__flags__int", shared_flags),
    EXPORT("class_BytecodeArray__data__uintptr_t", bytecode_start),
    EXPORT("class_Code__instruction_start__uintptr_t", code_header),
    EXPORT("class_InstructionStream__instruction_start__uintptr_t", code_header),
    EXPORT("class_Code__deoptimization_data__FixedArray", code_data),
    EXPORT("class_Code__instruction_start__Address", code_start),
    EXPORT("class_Code__instruction_size__int", code_size),
    EXPORT("class_Code__flags__uint32_t", code_flags),
    EXPORT("DeoptimizationDataLiteralArrayIndex", deopt_literals),
    EXPORT("DeoptimizationDataOptimizationIdIndex", deopt_id),
    EXPORT("DeoptimizationDataInliningPositionsIndex", deopt_inlinings),
};

enum symbol {
    SYMBOL_NODE,
    SYMBOL_MAJOR,
    SYMBOL_MINOR,
    SYMBOL_EMBEDDER,
    SYMBOL_CONSTANT,
    SYMBOL_CURRENT_ISOLATE,
    SYMBOL_ISOLATE_KEY,
    SYMBOL_HAS_ISOLATE_KEY,
    SYMBOL_TAGGED_SIZE,
    SYMBOL_COUNT,
};

enum {
    MAX_EXPORTED_VALUE = 512,
    MAX_SHARED_SPAN = 64,
};

static const char *const elf_names[SYMBOL_COUNT] = {
    "napi_module_register",
    "_ZN2v88internal7Version6major_E",
    "_ZN2v88internal7Version6minor_E",
    "_ZN2v88internal7Version9embedder_E",
    "",
    "_ZN2v87Isolate13TryGetCurrentEv",
    "_ZN2v88internal7Isolate12isolate_key_E",
    "_ZN2v88internal7Isolate20isolate_key_created_E",
    "v8dbg_TaggedSize",
};

static const char *const pe_names[SYMBOL_COUNT] = {
    "napi_module_register",
    "?major_@Version@internal@v8@@0HA",
    "?minor_@Version@internal@v8@@0HA",
    "?embedder_@Version@internal@v8@@0PEBDEB",
    "?kLineOffsetNotFound@Function@v8@@2HB",
    "?TryGetCurrent@Isolate@v8@@SAPEAV12@XZ",
    "", /* Node.js 18 for Windows has not been tried */
    "",
    "v8dbg_TaggedSize",
};

bool v8_layout_is_in(struct live_process *process, const char *pattern)
{
    uint64_t found[SYMBOL_MINOR] = {0};
    error_free(live_find_exports(process, pattern, live_is_windows(process) ? pe_names : elf_names,
                                 COUNT_OF(found), found));
    return found[SYMBOL_NODE] && found[SYMBOL_MAJOR];
}

/* A build may differ from its version's row by its options, as in one without WebAssembly. */
static void apply_metadata(struct v8_layout *layout, struct live_process *process,
                           const char *pattern, struct log *log)
{
    const char *names[COUNT_OF(metadata)];
    uint64_t found[COUNT_OF(metadata)] = {0};
    for (size_t index = 0; index < COUNT_OF(metadata); index++)
        names[index] = metadata[index].name;
    error_free(live_find_exports(process, pattern, names, COUNT_OF(names), found));
    for (size_t index = 0; index < COUNT_OF(metadata); index++) {
        int32_t *field = (int32_t *)((char *)layout + metadata[index].field);
        uint64_t value = live_peek(process, found[index], sizeof(*field));
        if (!value || value > MAX_EXPORTED_VALUE || value == (uint64_t)*field)
            continue;
        log_info(log, "%s is %d in this build of V8, and not the usual %d", names[index],
                 (int)value, *field);
        *field = (int32_t)value;
    }
}

struct error *v8_layout_read(struct v8_layout *layout, struct live_process *process,
                             const char *pattern, struct log *log)
{
    *layout = (struct v8_layout){0};
    uint64_t found[SYMBOL_COUNT] = {0};
    error_free(live_find_exports(process, pattern, live_is_windows(process) ? pe_names : elf_names,
                                 SYMBOL_COUNT, found));
    int32_t major = (int32_t)live_peek(process, found[SYMBOL_MAJOR], sizeof(major));
    int32_t minor = (int32_t)live_peek(process, found[SYMBOL_MINOR], sizeof(minor));
    if (!found[SYMBOL_NODE] || !major)
        return NULL;
    if (process->word_size != V8_WORD)
        return error_new("it is a 32-bit process");
    if (found[SYMBOL_TAGGED_SIZE] && live_peek(process, found[SYMBOL_TAGGED_SIZE], 4) != V8_WORD)
        return error_new("its V8 is built with compressed pointers");
    const struct v8_layout *row = versions;
    while (row < versions + COUNT_OF(versions) && (row->major != major || row->minor != minor))
        row++;
    if (row == versions + COUNT_OF(versions))
        return error_new("its V8 is %d.%d, and stackout knows those of Node.js 18 to 26", major,
                         minor);
    *layout = *row;
    apply_metadata(layout, process, pattern, log);
    if (layout->shared_flags <= layout->shared_script ||
        layout->shared_flags > layout->shared_script + MAX_SHARED_SPAN)
        return error_new("its V8 describes a layout that stackout does not know");
    layout->current_isolate =
        found[layout->has_isolate_in_key ? SYMBOL_ISOLATE_KEY : SYMBOL_CURRENT_ISOLATE];
    layout->has_key = found[SYMBOL_HAS_ISOLATE_KEY];
    layout->embedder = found[SYMBOL_EMBEDDER];
    layout->constant = found[SYMBOL_CONSTANT];
    layout->is_windows = live_is_windows(process);
    return NULL;
}
