/* Follows a reference in the Java heap, or writes the steps with which a copy plan does. ZGC and
 * Shenandoah move objects while Java code runs, and correct the references later. So the steps do
 * what their load barriers do, except that they move nothing. */
#pragma once

#include "runtime/hotspot/objects.h"
#include "runtime/plan_builder.h"
#include "runtime/plan_runner.h"

/* The steps overwrite the variables from this one on. */
enum {
    REFERENCES_FIRST_SCRATCH = PLAN_VARIABLES - 6,
};

/* What they need of ZGC. The names are those of OpenJDK's src/hotspot/share/gc/z. */
struct zgc {
    uint64_t colour_mask; /* the address of the good mask, or without generations the bad one */
    uint64_t offset_mask;
    uint64_t remapped;    /* without generations, that bit */
    uint64_t old_table;   /* a ZForwarding for each granule of the heap */
    uint64_t young_table; /* 0 without generations */
    unsigned granule_shift;
    unsigned alignment_shift; /* of the objects in small pages */
    /* In a ZForwarding: */
    struct vm_field page_alignment_shift;
    struct vm_field entry_count;
    uint64_t entries;
};

struct references {
    const struct objects *objects;
    struct zgc zgc;
    struct plan_runner runner;
};

/* It borrows the objects, which are prepared. False if the JVM does not tell enough of its ZGC. */
bool references_init(struct references *references, const struct objects *objects);
void references_deinit(struct references *references);

/* Whether an object can move outside a pause. */
bool references_move_concurrently(const struct references *references);

/* Loads a field of an object, and widens it if it is narrow. */
void references_plan_load(const struct references *references, struct copy_plan *plan,
                          uint8_t reference, uint8_t field_address);

/* Turns a wide reference into the present address of its object, or into 0. */
void references_plan_resolve(const struct references *references, struct copy_plan *plan,
                             uint8_t reference);

/* For the bits of a field. */
bool references_is_null(const struct references *references, uint64_t bits);

/* Each of these gives the present address of an object, or 0. Any collection may move it again. */

/* For a reference in a frame, in compiled code or in a thread's lock stack. */
uint64_t references_follow_root(struct references *references, uint64_t bits);

/* For one that the JVM keeps outside the heap, at that address. */
uint64_t references_follow_handle(struct references *references, uint64_t handle);

/* It gives 0 if the object or the offset is. */
uint64_t references_follow_field(struct references *references, uint64_t object, uint64_t offset);
