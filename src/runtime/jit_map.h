/* Maps an address and a time to a token of the JIT symbol table, for a runtime that reports its
 * code as records of loads and unloads: a perf map, a jitdump file or the CLR's events.
 *
 * A record may come after the samples of that code, and an address may be reused for other code.
 * So a frame gets a reserved token until the records up to its time are known. The name of
 * replaced code is kept only while a sample may still need it. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "process/address_space.h"
#include "process/host.h"
#include "runtime/sweep.h"
#include "symbol/jit_symbols.h"

struct jit_record {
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
struct jit_map {
    struct jit_symbols *symbols;
    struct host *host;   /* for its clock; may be NULL */
    uint64_t known_from; /* the records are complete between these two times */
    uint64_t known_until;
    uint64_t last_reuse; /* when code was last freed or replaced, or 0 */
    bool is_behind;      /* records from before the samples are still to be read */
    bool has_overflowed; /* by more code, or more overlaps, than any real runtime has */
    struct map buckets;  /* a page's number -> the ranges that overlap it */
    size_t size;         /* the entries in all buckets */
    size_t excess_steps; /* work on overlaps, beyond STEPS_PER_RECORD for each record */
    size_t range_count;
    uint64_t oldest_sample;  /* none that is yet to come is older */
    uint64_t oldest_pending; /* the earliest end of a lookup that awaits its records, or 0 */
    uint64_t dropped_until;  /* code that has been dropped may have lasted until then */
    struct sweep_schedule sweeps;
    uint32_t sweep_count;
    ARRAY(struct lookup) pending;
    struct map pending_by_address; /* the index of its newest lookup, plus one */
    uint64_t next_resolving;
};

void jit_map_add(struct jit_map *self, struct jit_record loaded);
void jit_map_remove(struct jit_map *self, struct jit_record freed);

/* Gives the record the name of the code that starts at `from`, which is then freed. */
void jit_map_move(struct jit_map *self, uint64_t from, struct jit_record moved);

/* The list was started anew between the two times, so every name ends there. One that is added
 * again at once, as it was, goes on without a gap. */
void jit_map_withdraw_all(struct jit_map *self, uint64_t earliest, uint64_t latest);

/* Both let it drop the names of code that was freed before any sample still to come. Call the first
 * with each sample's time. Call the second between batches, when no sample can be many seconds old.
 */
void jit_map_advance(struct jit_map *self, uint64_t time);
void jit_map_advance_to_now(struct jit_map *self);

bool jit_map_needs_sweep(const struct jit_map *self);

/* Frees the names that no sample needs any more. Given the memory that may hold code, it also
 * frees those of code that two sweeps in a row have found outside it. */
void jit_map_sweep(struct jit_map *self, const struct address_space *executable);

/* Whether code has lately been freed, so that anything cached about an address is soon stale. */
bool jit_map_is_churning(const struct jit_map *self, uint64_t time);

bool jit_map_covers(const struct jit_map *self, uint64_t address, uint64_t time);

/* Code that stays without a name is shown as `start`. */
uint64_t jit_map_token(struct jit_map *self, uint64_t address, uint64_t start, uint64_t time);

/* Fills the tokens whose names have come. The last call fills them all. */
void jit_map_resolve(struct jit_map *self, bool is_last);

void jit_map_deinit(struct jit_map *self);
