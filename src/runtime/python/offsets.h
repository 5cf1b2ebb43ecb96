/* Where CPython keeps what we read. scripts/python_offsets.py says which member each stands for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each is 0 in a version that lacks the member. */
struct python_offsets {
    uint32_t runtime_interpreters;
    uint32_t runtime_gil;
    uint32_t interpreter_next;
    uint32_t interpreter_threads;
    uint32_t interpreter_gil; /* a pointer */
    uint32_t thread_next;
    uint32_t thread_interpreter;
    uint32_t thread_id;
    uint32_t thread_frame; /* in 3.11 and 3.12, a pointer to what has `cframe_frame` */
    uint32_t cframe_frame;
    uint32_t cframe_previous;
    uint32_t thread_free_frames; /* where its next frame would go */
    uint32_t frame_previous;
    uint32_t frame_code;
    uint32_t frame_instruction;
    uint32_t frame_entry;
    uint32_t frame_copy; /* which of `code_copies` it runs; each thread may have its own */
    uint32_t code_file;
    uint32_t code_name;
    uint32_t code_lines;
    uint32_t code_first_line;
    uint32_t code_instructions;
    uint32_t code_copies;
    uint32_t object_type;
    uint32_t object_size;
    uint32_t bytes_contents;
    uint32_t string_length;
    uint32_t string_state;
    uint32_t string_ascii; /* where the characters of an ASCII string begin */
};

enum {
    PYTHON_FIRST_WITH_DEBUG_OFFSETS = 13,
};

/* A version with _Py_DebugOffsets has one row for all builds, which gives the places of the offsets
 * in that structure. */
struct python_release {
    uint8_t minor;
    uint8_t word_size;
    bool is_windows;
    struct python_offsets offsets;
};

/* Oldest first. It ends with a zeroed one. */
extern const struct python_release python_releases[];
