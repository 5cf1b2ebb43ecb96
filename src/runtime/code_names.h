/* The names that a runtime announces for its code, and when each held.
 *
 * An announcement may come after the samples of that code, and an address may pass to other code.
 * So a frame gets a reserved token until the announcements up to its time are known. The name of
 * replaced code is kept only while a sample may still need it. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "process/address_space.h"
#include "process/host.h"
#include "runtime/sweep.h"
#include "symbol/jit_symbols.h"

struct announcement {
    uint64_t start;
    uint64_t end;
    /* It happened between these two times. Both are 0 for code that was there from the start. */
    uint64_t earliest;
    uint64_t latest;
    const char *function;    /* both texts are copied */
    const char *module;      /* or NULL */
    bool is_module_a_script; /* and so its source file too */
    enum code_kind kind;
};

/* Start from the first two fields, which it borrows. */
struct code_names {
    struct jit_symbols *symbols;
    struct host *host;   /* for its clock; may be NULL */
    uint64_t known_from; /* the announcements are complete between these two times */
    uint64_t known_until;
    uint64_t last_reuse; /* when code was last freed or replaced, or 0 */
    bool is_behind;      /* announcements from before the samples are still to be read */
    bool is_overwhelmed; /* by more code, or more overlaps, than any real runtime has */
    struct map zones;
    size_t size;
    size_t excess_steps;
    size_t life_count;
    uint64_t oldest_sample;     /* none that is yet to come is older */
    uint64_t oldest_unexamined; /* the earliest end of a question that awaits its announcements */
    uint64_t forgotten_until;   /* code that we no longer know of may have lasted until then */
    struct sweep_schedule sweeps;
    uint32_t sweep_count;
    ARRAY(struct question) questions;
    struct map open_questions; /* address -> its newest, counted from 1 */
    uint64_t next_settling;
};

void code_names_add(struct code_names *names, struct announcement loaded);
void code_names_remove(struct code_names *names, struct announcement freed);

/* Samples come in the order of time. The first says that they have reached that time. The second is
 * for between batches, when none can be many seconds old. */
void code_names_reach(struct code_names *names, uint64_t time);
void code_names_reach_present(struct code_names *names);

bool code_names_need_sweep(const struct code_names *names);

/* Frees the names that no sample needs any more. Given the memory that may hold code, it also
 * frees those of code that two sweeps in a row have found outside it. */
void code_names_sweep(struct code_names *names, const struct address_space *executable);

/* Whether code has lately been freed, so that what we remember of it is soon out of date. */
bool code_names_are_churning(const struct code_names *names, uint64_t time);

bool code_names_cover(const struct code_names *names, uint64_t address, uint64_t time);

/* Code that stays without a name is shown as `start`. */
uint64_t code_names_token(struct code_names *names, uint64_t address, uint64_t start,
                          uint64_t time);

/* Fills the tokens whose names have come. The last call fills them all. */
void code_names_settle(struct code_names *names, bool is_last);

void code_names_deinit(struct code_names *names);
