/* Finds the blob of generated code at an address, and notices when its memory is reused. */
#pragma once

#include "process/sparse_space.h"
#include "runtime/hotspot/unloading.h"
#include "runtime/sweep.h"

enum blob_kind {
    BLOB_STUB,
    BLOB_METHOD,
    BLOB_NATIVE_METHOD,
};

struct blob {
    enum blob_kind kind;
    const char *name;
    uint64_t start;
    uint64_t code;
    uint64_t stubs; /* a method's own stubs follow its body */
    uint64_t end;
    uint64_t frame_complete; /* the address from which it has its whole frame */
    uint32_t frame_size;     /* in bytes, with the return address; 0 if it is not fixed */
    uint32_t original_pc;    /* where in its frame a deoptimised method keeps its pc */
    uint64_t method;
    uint64_t constants; /* the address of a method's references to objects */
    uint32_t compile_id;
    /* A method's debug information: */
    struct buffer pcs;
    struct buffer scopes;
    struct buffer metadata;
    struct map pc_infos; /* a cache by address; see pc_info.h */
    uint64_t ran_at;     /* the walker sets it at each sample that certainly ran it */
    uint64_t found_at;   /* the time of the last sample that looked it up */
    struct validity validity;
};

struct code_heap {
    uint64_t low;
    uint64_t high;
    uint64_t map;
    unsigned shift;
};

struct code_cache {
    const struct vm *vm;
    struct unloading *unloading;
    ARRAY(struct code_heap) heaps;
    struct sparse_space space;
    ARRAY(struct blob *) blobs;
    size_t size; /* of all that they hold */
    struct sweep_schedule sweeps;
    uint64_t churn_until; /* the sweeper may be freeing code soon after it ran */
    uint64_t free_delay;  /* until then, code may be freed this soon after it ran */
    struct intern_table names;
};

/* It borrows both. False if the JVM has no code cache yet. */
bool code_cache_init(struct code_cache *cache, const struct vm *vm, struct unloading *unloading);
void code_cache_deinit(struct code_cache *cache);

bool code_cache_holds(const struct code_cache *cache, uint64_t address);

/* The blob that was there at the time of the sample, or NULL if that cannot be told. */
struct blob *code_cache_find(struct code_cache *cache, uint64_t address);

/* For an address that has no blob: whether it may have had one at the time of the sample. */
bool code_cache_may_have_lost(const struct code_cache *cache, uint64_t address);

/* The name of the blob that is there now, or "". It suits stubs, which are not freed. */
const char *code_cache_name_at(struct code_cache *cache, uint64_t address);

/* Call it between batches. Now and then it frees the blobs that are gone or long unused. */
void code_cache_sweep(struct code_cache *cache);

/* Frees every blob. */
void code_cache_clear(struct code_cache *cache);
