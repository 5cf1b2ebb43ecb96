/* Where the fields of Ruby's structures lie, in a 64-bit build for Linux. scripts/ruby_layout.py
 * generates each version's numbers from its headers, and has the C name of each. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* These are the same in every version. */
enum {
    RUBY_WORD = 8,

    /* include/ruby/internal/value_type.h, for the first word of every object */
    RUBY_TYPE_MASK = 0x1f,
    RUBY_TYPE_CLASS = 0x02, /* a module has the next number */
    RUBY_TYPE_STRING = 0x05,
    RUBY_TYPE_ARRAY = 0x07,
    RUBY_TYPE_DATA = 0x0c,
    RUBY_TYPE_INTERNAL = 0x1a,
    RUBY_CLASS_MASK = RUBY_TYPE_MASK & ~1,
    /* internal/imemo.h: an internal object's kind is in four more bits. */
    RUBY_INTERNAL_MASK = RUBY_TYPE_MASK | 0xf000,

    /* vm_core.h: a body begins with its kind. Those of rescue, ensure and eval are in a row. */
    RUBY_BODY_RESCUE = 4,
    RUBY_BODY_EVAL = 6,

    /* vm_core.h: the three words of an environment that end at its pointer, and its flags */
    RUBY_ENV_METHOD = 0,
    RUBY_ENV_OUTER = 8,
    RUBY_ENV_FLAGS = 16,
    RUBY_ENV_SIZE = 24,
    RUBY_ENV_POINTER_TAG = 3,
    RUBY_ENV_IS_LOCAL = 0x02,
    RUBY_FRAME_FINISHES = 0x20, /* rb_vm_exec returns when it does */
    RUBY_FRAME_IS_C = 0x80,
    RUBY_FRAME_KIND_MASK = 0x7fff0001,
    RUBY_FRAME_BLOCK = 0x22220001,
    RUBY_FRAME_TOP = 0x44440001,
    RUBY_FRAME_C_METHOD = 0x55550001,
    RUBY_FRAME_EVAL = 0x77770001,
    RUBY_FRAME_RESCUE = 0x78880001,
    RUBY_FRAME_DUMMY = 0x79990001,
};

enum {
    /* No part of a structure that is read is larger. */
    RUBY_MAX_STRUCTURE_SIZE = 320,
    RUBY_MAX_TEXT_SIZE = 1024,
};

struct ruby_layout {
    unsigned version; /* 301 for 3.1 */
    unsigned first_patch;
    struct {
        uint32_t stack, stack_size, frame, tag, thread;
    } context; /* of a fiber's execution */
    struct {
        uint32_t ractor, context;
        uint32_t queue_node; /* in the list of those that wait for the GVL */
        uint32_t mutex;      /* that it is waiting for */
    } thread;
    struct {
        uint32_t gvl, gvl_size, holder;
    } ractor;
    struct {
        uint32_t size, pc, iseq, env, jit_return;
    } frame;
    struct {
        uint32_t type, body;
    } iseq;
    struct {
        uint32_t size, code, path, label, first_line, lines, line_count, line_index, line_size;
        uint32_t parent, attributes, traces_as_c; /* the last is a flag; all are 0 before 3.4 */
    } body;
    struct {
        uint32_t type, method;
    } svar; /* takes the method's place in an environment that has $~ or $_ */
    struct {
        uint32_t type, definition, owner;
    } method;
    struct {
        uint32_t function, id, serial;
    } definition;
    struct {
        uint32_t old; /* the flags of one that the garbage collector has promoted */
    } object;
    struct {
        uint32_t on_heap, length, pointer, bytes;
        uint32_t length_mask; /* 0 unless the flags hold the length of embedded bytes */
    } string;
    struct {
        uint32_t embedded, length_mask, length, pointer, items;
    } array;
    struct {
        uint32_t last_operator;
    } symbols;
    struct {
        uint32_t interrupts, wakeups; /* a field of the context, and some of its flags */
        uint32_t native;              /* in the thread, and it has the condition */
        uint32_t condition, condition_size;
    } turn; /* zeroed for a version whose threads take the GVL, rather than being handed it */
    struct {
        uint32_t singleton, permanent_bit, name, attached;
    } owner; /* zeroed for a version whose backtraces name no class */
};

/* Oldest first, and then a zeroed one. */
extern const struct ruby_layout ruby_layouts[];

/* How much of each structure holds the fields above. */

static inline size_t ruby_body_size(const struct ruby_layout *layout)
{
    return layout->body.attributes ? layout->body.attributes + sizeof(uint32_t)
                                   : layout->body.line_index + RUBY_WORD;
}

static inline size_t ruby_method_size(const struct ruby_layout *layout)
{
    return layout->method.owner + RUBY_WORD;
}

static inline size_t ruby_class_size(const struct ruby_layout *layout)
{
    return layout->owner.name + RUBY_WORD;
}

static inline size_t ruby_string_size(const struct ruby_layout *layout)
{
    return layout->string.pointer + RUBY_WORD;
}
