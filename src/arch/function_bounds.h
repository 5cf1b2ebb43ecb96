/* Finds where functions start and end in Windows code that no table or symbol describes. */
#pragma once

#include "arch/code.h"
#include "base/array.h"

struct code_range {
    uint32_t address;
    uint32_t size;
};

struct inferred_function {
    uint64_t address;
    /* From here on, the code may be that of another function, which nothing calls directly. */
    uint32_t certain_end;
};

typedef ARRAY(struct inferred_function) inferred_function_list;

/* It borrows `code`, and its user frees the arrays. */
struct function_scan {
    struct code *code;
    uint32_t preferred_base;         /* which the entries of 32-bit jump tables include */
    size_t cases_left;               /* bounds the work that jump tables which overlap can cause */
    ARRAY(struct code_range) ranges; /* to be scanned, in order */
    ARRAY(uint32_t) known;           /* certain starts, such as exports; the scan adds more */
};

/* Decodes the ranges twice, and appends their functions in order. */
void function_scan_run(struct function_scan *scan, inferred_function_list *functions);

/* Whether only moves lie between the two addresses. Assembly may list a function only from its
 * first push, and leave out the moves before that, as all of OpenSSL's does. */
bool function_leads_into(struct code *code, uint64_t start, uint64_t entry);

/* Whether the code from `start` is short, and has nothing before `address` that might end a
 * function. It errs towards no. */
bool function_runs_on(struct code *code, uint64_t start, uint64_t address);
