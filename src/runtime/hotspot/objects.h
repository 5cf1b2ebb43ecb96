/* Reads the few objects in the Java heap that we need. The collector may move them meanwhile, so
 * each is checked to be of its class. */
#pragma once

#include "runtime/hotspot/vm.h"

enum objects_flag {
    OBJECTS_NARROW_REFERENCES,
    OBJECTS_NARROW_CLASSES,
    OBJECTS_COMPACT_HEADERS,
    OBJECTS_ZGC,
    OBJECTS_FLAG_COUNT,
};

/* Start from the first field, which it borrows. */
struct objects {
    const struct vm *vm;
    bool flags[OBJECTS_FLAG_COUNT];
    uint64_t string_class; /* 0 until the JVM has loaded it */
    uint64_t thread_name;  /* the offsets of fields */
    uint64_t string_value;
    uint64_t string_coder; /* 0 where all strings are UTF-16 */
    uint64_t reference_base;
    uint64_t reference_shift;
};

/* Where a thread's name was found. */
struct thread_name_place {
    uint64_t handle; /* the address of the reference to its java.lang.Thread */
    uint64_t object; /* that java.lang.Thread */
    uint64_t string;
};

/* Replaces the buffer's text with the name of a JavaThread. False if it cannot be read now. */
bool objects_read_thread_name(struct objects *objects, uint64_t thread, struct buffer *name,
                              struct thread_name_place *place);

/* Whether the name is still the String at that address. It takes two reads. */
bool objects_has_same_thread_name(const struct objects *objects, struct thread_name_place place);

/* Whether a collection of the young generation has moved the object. Not every collector tells. */
bool objects_has_aged(const struct objects *objects, uint64_t object);
