/* Finds CPython in a process, and tells its version and the layout of its structures. */
#pragma once

#include "process/live.h"
#include "runtime/python/offsets.h"

struct python_layout {
    unsigned minor; /* 0 if the process has no CPython */
    uint8_t word_size;
    bool is_windows;
    bool is_free_threaded;
    struct python_offsets offsets;
    /* The addresses of _PyRuntime, _PyEval_EvalFrameDefault and PyCode_Type. */
    uint64_t runtime;
    uint64_t loop;
    uint64_t code_type;
    char
        home[256]; /* on Windows, the name of the folder that holds its DLL and Lib; otherwise "" */
};

/* Patterns for the files that can hold the interpreter, then NULL. */
extern const char *const python_libraries[];

/* Whether the program itself holds it, under any name. */
bool python_is_linked_in(struct live_process *process);

/* The error is that of a version that we do not know. */
MUST_CHECK struct error *python_layout_read(struct live_process *process,
                                            struct python_layout *layout);

/* Sets `offsets` and `is_free_threaded` from the other members. False for an unknown build. */
bool python_layout_find_offsets(struct live_process *process, struct python_layout *layout);
