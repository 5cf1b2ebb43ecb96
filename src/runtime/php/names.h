/* Spells frames as PHP's backtraces do, and gives them their tokens. A zeroed table is empty. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "symbol/jit_symbols.h"

struct php_names {
    struct intern_table functions; /* the three texts of each, with a NUL after each */
    struct map tokens;             /* a function's number and a php_call */
    struct buffer text;
    size_t size; /* roughly, in bytes */
};

/* What differs between the frames of one function. */
struct php_call {
    uint32_t line;
    enum code_kind kind;
    bool has_object;
    uint8_t include_kind; /* for the code of a whole file: PHP_REQUIRE and the like, or 0 */
};

/* A number for the function, which is never 0 and holds until deinit. Each text may be empty. */
uint32_t php_names_number(struct php_names *names, struct cursor function, struct cursor scope,
                          struct cursor file);

/* The number 0 stands for a function that could not be read in time. */
uint64_t php_names_token(struct php_names *names, struct jit_symbols *symbols, uint32_t number,
                         struct php_call call);

/* Leaves it empty and usable. */
void php_names_deinit(struct php_names *names);
