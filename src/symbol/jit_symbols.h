/* The JIT symbol table: the names of generated code, whether a live runtime, a trace or the kernel
 * reported them.
 *
 * Generated code reuses addresses, so a frame does not carry its address. Each name gets offsets of
 * its own in this table, which never stand for another name. A live runtime asks for one offset for
 * each inlined stack and line, called a token. A function that was reported with its size gets a
 * range, so that its frames keep their distance from its start.
 *
 * Each recording that a collection writes has a generation of its own, which is freed once that
 * recording's frames are named. One thread may look names up, and one other may do the rest. */
#pragma once

#include "symbol/provider.h"

struct jit_symbols;

struct jit_symbols *jit_symbols_create(void);
void jit_symbols_destroy(struct jit_symbols *symbols);

/* The table as a module's provider, and back. Destroying the provider destroys the table. */
struct symbol_provider *jit_symbols_provider(struct jit_symbols *symbols);
struct jit_symbols *jit_symbols_from_provider(struct symbol_provider *provider);

/* What `name` points to lasts until the next look-up, or until its generation is freed. A token
 * that is reserved and not yet filled has the cause UNNAMED_PENDING. */
void jit_symbols_look_up(struct jit_symbols *symbols, uint64_t offset, struct frame_name *name);

/* It copies the name, and equal names of a generation get one token, which is never 0. `start`
 * matters only to a name without locations, which reports show as that address. */
uint64_t jit_symbols_add(struct jit_symbols *symbols, const struct frame_name *name);

/* Returns the offset of the function's first byte. It copies the name, which is "" if unknown. Code
 * that is generated again with the same name and size gets the same range. */
uint64_t jit_symbols_add_range(struct jit_symbols *symbols, const char *function, uint64_t size);

/* A token whose name is yet to come. */
uint64_t jit_symbols_reserve(struct jit_symbols *symbols);

/* It copies the name. It does nothing if the token's generation has been freed. */
void jit_symbols_fill(struct jit_symbols *symbols, uint64_t token, const struct frame_name *name);

/* Whether the token is of the newest generation. No other may be given to a frame, so ask before
 * you use one that you have kept. False for 0. */
bool jit_symbols_is_current(const struct jit_symbols *symbols, uint64_t token);

/* False once the token's generation has been freed. */
bool jit_symbols_holds(const struct jit_symbols *symbols, uint64_t token);

void jit_symbols_begin_generation(struct jit_symbols *symbols);

/* Frees all generations but the newest, and that many before it. */
void jit_symbols_free_generations(struct jit_symbols *symbols, size_t kept);
