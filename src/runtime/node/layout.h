/* Where one build of V8 keeps what is read of it. Node.js for Linux exports some of this as v8dbg_*
 * symbols. The rest, and all of it on Windows, comes from a table of versions. The files that are
 * named are in V8's src/. Offsets count from an object's untagged address. */
#pragma once

#include "base/log.h"
#include "process/live.h"

/* The same in every version. */
enum {
    V8_WORD = 8,
    V8_MAP_TYPE = 12,         /* objects/map.tq */
    V8_ARRAY_LENGTH = 8,      /* objects/fixed-array.tq, for arrays of bytes and weak ones too */
    V8_ARRAY_ITEMS = 16,      /* the same */
    V8_WEAK_LIST_LENGTH = 16, /* WeakArrayList, there too */
    V8_WEAK_LIST_ITEMS = 24,
    V8_SHARED_DATA = 8, /* objects/shared-function-info.tq */
    /* objects/script.tq */
    V8_SCRIPT_SOURCE = 8,
    V8_SCRIPT_NAME = 16,
    V8_SCRIPT_LINE_OFFSET = 24,
    V8_SCRIPT_ID = 64,
    V8_SCRIPT_FUNCTIONS = 88,
    /* objects/debug-objects.tq */
    V8_DEBUG_INFO_SHARED = 8,
    V8_DEBUG_INFO_SCRIPT = 24,
    /* From a frame pointer: execution/frame-constants.h */
    V8_FRAME_CONTEXT = -8, /* or the marker of a frame that has no function */
    V8_FRAME_FUNCTION = -16,
    V8_FRAME_BYTECODE_OFFSET = -40,
    V8_ENTRY_FRAME_MARKER = 2,
};

struct v8_layout {
    int32_t major;
    int32_t minor;

    /* In an Isolate: execution/isolate-data.h and execution/thread-local-top.h */
    int32_t exit_frame;      /* c_entry_fp_ */
    int32_t entry_stack;     /* js_entry_sp_ */
    int32_t fast_call_frame; /* fast_c_call_caller_fp_ */
    int32_t thread_id;

    /* Instance types */
    int32_t bytecode_type;
    int32_t code_type;
    int32_t stream_type; /* InstructionStream; 0 where a Code holds its instructions itself */
    int32_t scope_type;
    int32_t script_type;
    int32_t shared_type; /* SharedFunctionInfo */
    int32_t weak_list_type;

    /* objects/code-kind.h. Maglev's and TurboFan's follow the baseline compiler's. */
    int32_t regexp_kind;
    int32_t baseline_kind;

    int32_t function_shared; /* objects/js-function.tq */
    /* objects/shared-function-info.tq */
    int32_t shared_name;
    int32_t shared_script;
    int32_t shared_flags; /* function_literal_id follows them */
    int32_t script_url;   /* objects/script.tq */
    /* objects/bytecode-array.tq */
    int32_t bytecode_positions;
    int32_t bytecode_start;

    /* objects/code.h and objects/instruction-stream.h */
    int32_t code_header; /* the size of what precedes the instructions */
    int32_t code_data;   /* its deoptimization data or bytecode; its table of positions follows */
    int32_t code_start;  /* 0 if there is no InstructionStream */
    int32_t code_size;
    int32_t code_flags;

    /* Indices in objects/deoptimization-data.h. The wrapped SharedFunctionInfo follows the id, and
     * the offset of the first deoptimization exit follows the inlining positions. */
    int32_t deopt_literals;
    int32_t deopt_id;
    int32_t deopt_inlinings;

    int32_t position_flag_bits; /* below each code offset: codegen/source-position-table.cc */

    /* Only where Maglev keeps no positions: */
    const char *operand_counts; /* a digit for each of deoptimizer/translation-opcode.h */
    int32_t safepoint_count;    /* in the header of codegen/maglev-safepoint-table.h */

    bool has_debug_info_in_script_slot;
    bool has_fixed_scope_positions; /* objects/scope-info.tq */
    bool has_isolate_in_key;        /* and not in a thread-local variable */

    /* Addresses in the binary */
    uint64_t current_isolate; /* that key, or else a function that loads that variable */
    uint64_t has_key;         /* a flag that is set once the key is made */
    uint64_t embedder;        /* a variable of V8, which points to one of its strings */
    uint64_t constant;        /* one of V8's that is no string; only on Windows */
    bool is_windows;
};

/* Whether the binary is Node.js, by its exports. */
bool v8_layout_is_in(struct live_process *process, const char *pattern);

/* `major` stays 0 if that binary is not Node.js. The error says why its V8 cannot be read. */
MUST_CHECK struct error *v8_layout_read(struct v8_layout *layout, struct live_process *process,
                                        const char *pattern, struct log *log);
