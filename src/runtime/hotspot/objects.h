/* Reads the few objects in the Java heap that we need. The collector may move them meanwhile, so
 * each is checked to be of its class. */
#pragma once

#include "runtime/hotspot/vm.h"

enum objects_flag {
    OBJECTS_NARROW_REFERENCES,
    OBJECTS_NARROW_CLASSES,
    OBJECTS_COMPACT_HEADERS,
    OBJECTS_ZGC,
    OBJECTS_ZGC_GENERATIONS, /* in the JDKs that have a choice */
    OBJECTS_SHENANDOAH,
    OBJECTS_FLAG_COUNT,
};

enum {
    OBJECTS_ZGC_REMAP_SHIFT = 12, /* ZPointerRemappedShift, in OpenJDK's gc/z/zAddress.hpp */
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

/* Fills it in, once. False while the JVM is starting. */
bool objects_prepare(struct objects *objects);

/* The offset of a field that the class itself declares, or 0 if there is none. */
uint64_t objects_find_field(const struct vm *vm, uint64_t class, const char *name);

/* Of a field that refers to an object. */
static inline size_t objects_reference_size(const struct objects *objects)
{
    return objects->flags[OBJECTS_NARROW_REFERENCES] ? sizeof(uint32_t) : objects->vm->word_size;
}

/* The bits by which an object's header refers to that class, and those that a header has. */
uint64_t objects_class_bits(const struct objects *objects, uint64_t class);
uint64_t objects_class_bits_in(const struct objects *objects, struct cursor header);

/* Its Klass, or 0. */
uint64_t objects_class_of(const struct objects *objects, uint64_t object);

/* The address that a narrow reference stands for. */
uint64_t objects_widen(const struct objects *objects, uint64_t narrow);

/* The address of a JavaThread's reference to its java.lang.Thread. */
uint64_t objects_thread_handle(const struct vm *vm, uint64_t thread);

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
