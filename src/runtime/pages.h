/* Reads a process's memory a page at a time, and keeps what it has read. It serves for one job, or
 * for memory that never changes. Start from the first field, which it borrows. */
#pragma once

#include "arch/code.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"
#include "process/live.h"

enum {
    PAGES_REACH = 1024,
};

struct pages {
    struct live_process *process;
    struct map blocks;
};

/* The bytes from the address on: at least PAGES_REACH, unless the memory ends before. They last
 * until deinit. */
struct cursor pages_at(struct pages *pages, uint64_t address);

/* These give 0 or "" for what cannot be read. */
uint64_t pages_unsigned(struct pages *pages, uint64_t address, size_t size);
uint64_t pages_word(struct pages *pages, uint64_t address);
const char *pages_string(struct pages *pages, uint64_t address);

/* For a string that may be longer than PAGES_REACH. False if it has no end within a few KB. */
bool pages_append_string(struct pages *pages, uint64_t address, struct buffer *text);

/* Leaves it empty and usable. */
void pages_deinit(struct pages *pages);

/* Code in a process, as the decoder of instructions wants it. No table lists its functions. */
struct remote_code {
    struct code code;
    struct pages pages;
    uint64_t base;
};

struct remote_code remote_code_at(struct live_process *process, uint64_t base);
void remote_code_deinit(struct remote_code *code);
