/* Machine code, wherever its bytes lie: in a binary, or in a JIT compiler's heap. Addresses count
 * from a base that the owner chooses. */
#pragma once

#include "base/cursor.h"

/* What the unwind tables say of an address. */
enum code_place {
    CODE_PLACE_UNLISTED,
    CODE_PLACE_ENTRY, /* a function starts here, so a jump to it is a tail call */
    CODE_PLACE_INSIDE,
};

/* Its owner embeds it in a struct that holds the bytes. */
struct code {
    uint8_t word_size;
    /* The bytes from the address on. The cursor has failed if there are none. */
    struct cursor (*at)(struct code *code, uint64_t address);
    /* NULL if no table lists the functions. */
    enum code_place (*place)(struct code *code, uint64_t address);
    /* NULL if all the bytes are executable. */
    bool (*is_executable)(struct code *code, uint64_t address);
};

/* Code that lies in one piece, such as an ELF segment. It borrows the bytes. */
struct code_span {
    struct code code;
    const uint8_t *bytes;
    size_t size;
    uint64_t start;
};

struct code_span code_span_over(const void *bytes, size_t size, uint64_t start, uint8_t word_size);

enum code_place code_place(struct code *code, uint64_t address);
bool code_is_executable(struct code *code, uint64_t address);

/* Whether a call instruction can end at the address. `*target` becomes 0 if the call may be
 * indirect. It may lie outside this code. */
bool code_follows_call(struct code *code, uint64_t address, uint64_t *target);

/* Steps over one instruction, and returns false if there is none. `*jump_target` becomes 0 unless
 * it is a direct jump or a conditional branch. */
bool code_next_instruction(struct code *code, uint64_t *address, uint64_t *jump_target);
