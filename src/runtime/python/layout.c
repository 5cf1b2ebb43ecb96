#include "runtime/python/layout.h"

#include <errno.h>

#define REMEDY "use a release from 3.8 to 3.15, or for a later one a newer stackout"

enum {
    /* The start of _Py_DebugOffsets, in Include/internal/pycore_debug_offsets.h. */
    DEBUG_OFFSETS_FREE_THREADED = 16,
    RELEASE_CANDIDATE = 0xc, /* PY_RELEASE_LEVEL_GAMMA; the layout is fixed from there on */
    MAX_OFFSET = 1 << 20,
    MAX_COPIED_OFFSET = 256, /* within a frame or a code object */
};

const char *const python_libraries[] = {
    "libpython*.so*", "python2.*",    "python3.*",    "python",
    "python3",        "python2*.dll", "python3*.dll", NULL,
};

/* In the order in which they are searched after the program. Each leaves out the library that only
 * forwards the stable ABI: libpython3.so, python3.dll or python3t.dll. */
static const char *const interpreter_libraries[] = {
    "libpython?.*.so*", "python31*.dll", "python39.dll", "python38.dll", "python??.dll",
};

enum symbol {
    SYMBOL_EVAL_CODE,
    SYMBOL_RUNTIME,
    SYMBOL_LOOP,
    SYMBOL_CODE_TYPE,
    SYMBOL_VERSION,
    /* Before 3.11 no symbol gives the version, but each version added some. */
    SYMBOL_OF_3_8,
    SYMBOL_OF_3_9,
    SYMBOL_OF_3_10,
    SYMBOL_COUNT,
};

static const char *const symbols[SYMBOL_COUNT] = {
    "PyEval_EvalCode", "_PyRuntime", "_PyEval_EvalFrameDefault",
    "PyCode_Type",     "Py_Version", "PyCode_NewWithPosOnlyArgs",
    "PyFrame_GetCode", "Py_NewRef",
};

static bool find_symbols(struct live_process *process, const char *pattern, uint64_t *addresses)
{
    addresses[SYMBOL_EVAL_CODE] = 0;
    error_free(live_find_exports(process, pattern, symbols, SYMBOL_COUNT, addresses));
    return addresses[SYMBOL_EVAL_CODE];
}

bool python_is_linked_in(struct live_process *process)
{
    return find_symbols(process, live_program_pattern(process), (uint64_t[SYMBOL_COUNT]){0});
}

/* The process can write to them, so they are checked before they size a copy. */
static bool are_plausible(const struct python_offsets *offsets)
{
    const uint32_t small[] = {
        offsets->frame_previous,    offsets->frame_code,     offsets->frame_instruction,
        offsets->frame_entry,       offsets->frame_copy,     offsets->code_lines,
        offsets->code_instructions, offsets->code_copies,    offsets->object_type,
        offsets->object_size,       offsets->bytes_contents, offsets->string_length,
        offsets->string_state,      offsets->string_ascii};
    for (size_t index = 0; index < COUNT_OF(small); index++) {
        if (small[index] > MAX_COPIED_OFFSET)
            return false;
    }
    return offsets->code_first_line < offsets->code_file &&
           offsets->code_file < offsets->code_name && offsets->code_name < offsets->code_lines;
}

static bool read_debug_offsets(struct live_process *process, struct python_layout *layout)
{
    char cookie[8];
    if (!live_read(process, layout->runtime, cookie, sizeof(cookie)) ||
        memcmp(cookie, "xdebugpy", sizeof(cookie)) != 0)
        return false;
    layout->is_free_threaded = live_peek(process, layout->runtime + DEBUG_OFFSETS_FREE_THREADED, 8);
    uint32_t values[sizeof(layout->offsets) / sizeof(uint32_t)];
    memcpy(values, &layout->offsets, sizeof(values));
    for (uint32_t *value = values; value < values + COUNT_OF(values); value++)
        *value =
            *value ? (uint32_t)MIN(live_peek(process, layout->runtime + *value, 8), MAX_OFFSET) : 0;
    memcpy(&layout->offsets, values, sizeof(values));
    return are_plausible(&layout->offsets);
}

bool python_layout_find_offsets(struct live_process *process, struct python_layout *layout)
{
    bool describes_itself = layout->minor >= PYTHON_FIRST_WITH_DEBUG_OFFSETS;
    for (const struct python_release *release = python_releases; release->minor; release++) {
        if (release->minor != layout->minor ||
            (!describes_itself && (release->word_size != layout->word_size ||
                                   release->is_windows != layout->is_windows)))
            continue;
        layout->offsets = release->offsets;
        return !describes_itself || read_debug_offsets(process, layout);
    }
    return false;
}

static struct error *find_version(struct live_process *process, const uint64_t *addresses,
                                  unsigned *minor)
{
    if (!addresses[SYMBOL_VERSION]) {
        *minor = addresses[SYMBOL_OF_3_10] ? 10 : addresses[SYMBOL_OF_3_9] ? 9 : 8;
        return addresses[SYMBOL_OF_3_8] ? NULL : error_new("it is older than CPython 3.8");
    }
    uint32_t version;
    if (!live_read(process, addresses[SYMBOL_VERSION], &version, sizeof(version)))
        return error_system(ESRCH, "reading its version");
    *minor = version >> 16 & 0xff;
    if (version >> 24 != 3 || (version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return error_new("it is a prerelease of CPython %u.%u", version >> 24, *minor);
    return NULL;
}

static void find_home(struct live_process *process, const char *pattern,
                      struct python_layout *layout)
{
    AUTO_FREE char *path = live_find_library(process, pattern);
    char *end = path ? strrchr(path, '\\') : NULL;
    if (!end)
        return;
    *end = '\0';
    const char *start = strrchr(path, '\\');
    snprintf(layout->home, sizeof(layout->home), "%s", start ? start + 1 : path);
}

struct error *python_layout_read(struct live_process *process, struct python_layout *layout)
{
    *layout = (struct python_layout){0};
    uint64_t addresses[SYMBOL_COUNT] = {0};
    const char *pattern = live_program_pattern(process);
    for (size_t next = 0; !find_symbols(process, pattern, addresses); next++) {
        if (next == COUNT_OF(interpreter_libraries))
            return NULL;
        pattern = interpreter_libraries[next];
    }
    *layout = (struct python_layout){
        .word_size = process->word_size,
        .is_windows = live_is_windows(process),
        .runtime = addresses[SYMBOL_RUNTIME],
        .loop = addresses[SYMBOL_LOOP],
        .code_type = addresses[SYMBOL_CODE_TYPE],
    };
    if (layout->is_windows)
        find_home(process, pattern, layout);
    struct error *error = find_version(process, addresses, &layout->minor);
    if (!error &&
        (!layout->runtime || !layout->loop || !python_layout_find_offsets(process, layout)))
        error = error_new("the layout of its CPython 3.%u is unknown", layout->minor);
    return error ? error_add(error, REMEDY) : NULL;
}
