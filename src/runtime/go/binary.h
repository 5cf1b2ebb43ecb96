/* What unwinding needs to know of one Go binary. It is read when it is first needed. */
#pragma once

#include "arch/go_frames.h"
#include "format/go/go_table.h"

/* Start from the first field, which it borrows. */
struct go_binary {
    struct binary_image *image;
    bool is_loaded;
    char *table_error;     /* the cause and the remedy; NULL if the table was read */
    struct go_table table; /* empty otherwise */
    bool has_layout;
    struct go_layout layout;
    struct go_memstats memstats; /* zeroed if they were not found */
    /* Zeroed unless C code can call Go. */
    struct go_function crosscall;
    int32_t callback_frame_size; /* of runtime.cgocallback, which crosscall2 calls */
};

/* Does nothing after its first call. */
void go_binary_load(struct go_binary *binary);

/* The machine code of the segment that holds the address. */
bool go_binary_code(const struct go_binary *binary, uint64_t address, struct code_span *span);

void go_binary_deinit(struct go_binary *binary);
