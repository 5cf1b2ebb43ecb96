/* The names of sampled generated code. A runtime reuses addresses, so in place of an offset its
 * frames carry a token from this book, which never stands for another name.
 *
 * Each recording that a collection writes has a generation of its own, which is freed once that
 * recording's frames are named. One thread may look names up, and one other may do the rest. */
#pragma once

#include "model/frame.h"

struct name_book;

struct name_book *name_book_create(void);
void name_book_destroy(struct name_book *book);

/* What `name` points to lasts until the next look-up, or until its generation is freed. A token
 * that is reserved and not yet filled has the cause UNNAMED_PENDING. */
void name_book_look_up(struct name_book *book, uint64_t token, struct frame_name *name);

/* It copies the name, and equal names of a generation get one token, which is never 0. `start`
 * matters only to a name without locations, which reports show as that address. */
uint64_t name_book_add(struct name_book *book, const struct frame_name *name);

/* A token whose name is yet to come. */
uint64_t name_book_reserve(struct name_book *book);

/* It copies the name. It does nothing if the token's generation has been freed. */
void name_book_fill(struct name_book *book, uint64_t token, const struct frame_name *name);

/* Whether the token is of the newest generation. No other may be given to a frame, so ask before
 * you use one that you have kept. False for 0. */
bool name_book_is_current(const struct name_book *book, uint64_t token);

/* False once the token's generation has been freed. */
bool name_book_holds(const struct name_book *book, uint64_t token);

void name_book_begin_generation(struct name_book *book);

/* Frees all generations but the newest, and that many before it. */
void name_book_free_generations(struct name_book *book, size_t kept);
