/* The names that a runtime announces for its code, and when each held.
 *
 * An announcement may come after the samples of that code, and an address may pass to other code.
 * So a frame gets a reserved token until the announcements up to its time are known. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "runtime/name_book.h"

struct announcement {
    uint64_t start;
    uint64_t end;
    uint64_t token;
    /* It happened between these two times. Both are 0 for code that was there from the start. */
    uint64_t earliest;
    uint64_t latest;
};

/* Start from the first field, which it borrows. */
struct code_names {
    struct name_book *book;
    uint64_t known_from; /* the announcements are complete between these two times */
    uint64_t known_until;
    uint64_t last_reuse; /* when code was last freed or replaced, or 0 */
    bool is_behind;      /* announcements from before the samples are still to be read */
    bool is_overwhelmed; /* by more code, or more overlaps, than any real runtime has */
    struct map zones;
    size_t size;
    size_t excess_steps;
    struct arena storage;
    ARRAY(struct question) questions;
    struct map open_questions; /* address -> its newest, counted from 1 */
    uint64_t next_settling;
};

void code_names_add(struct code_names *names, struct announcement loaded);
void code_names_remove(struct code_names *names, struct announcement freed);

/* Whether code has lately been freed, so that what we remember of it is soon out of date. */
bool code_names_are_churning(const struct code_names *names, uint64_t time);

/* Code that stays without a name is shown as `start`. */
uint64_t code_names_token(struct code_names *names, uint64_t address, uint64_t start,
                          uint64_t time);

/* Fills the tokens whose names have come. The last call fills them all. */
void code_names_settle(struct code_names *names, bool is_last);

void code_names_deinit(struct code_names *names);
