/* Where the Zend engine keeps what its backtraces need. scripts/php_layouts.py takes the offsets
 * from each version's headers, and checks the constants against them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* Zend/zend_compile.h */
    PHP_INTERNAL_FUNCTION = 1,
    PHP_USER_FUNCTION = 2,
    PHP_EVAL_CODE = 4,
    PHP_ACC_CALL_VIA_TRAMPOLINE = 1 << 18,
    PHP_CALL_TOP = 1 << 17,
    PHP_EVAL = 1 << 0,
    PHP_INCLUDE = 1 << 1,
    PHP_INCLUDE_ONCE = 1 << 2,
    PHP_REQUIRE = 1 << 3,
    PHP_REQUIRE_ONCE = 1 << 4,
    /* Zend/zend_types.h */
    PHP_IS_STRING = 6,
    PHP_IS_OBJECT = 8,
    PHP_GC_TYPE_MASK = 0xf,
    PHP_GC_INFO_SHIFT = 10,
    /* Zend/zend_vm_opcodes.h */
    PHP_INCLUDE_OR_EVAL = 73,
    PHP_FRAMELESS_ICALL_0 = 204, /* from 8.4; no earlier opcode is as high */
    PHP_FRAMELESS_ICALL_3 = 207,
};

struct php_layout {
    uint32_t api; /* ZEND_MODULE_API_NO */
    uint8_t word_size;
    uint32_t closure_flag;  /* ZEND_ACC_CLOSURE */
    uint16_t current_frame; /* in zend_executor_globals */
    /* zend_execute_data */
    uint16_t frame_opline;
    uint16_t frame_function;
    uint16_t frame_this;
    uint16_t frame_call_info; /* its low byte is the type of `This` */
    uint16_t frame_previous;  /* the last of these */
    /* zend_function, which starts with its type */
    uint16_t function_flags;
    uint16_t function_name;
    uint16_t function_scope;
    uint16_t function_op_count;
    uint16_t function_ops;
    uint16_t function_file; /* the last of these */
    /* zend_op */
    uint16_t op_extended_value;
    uint16_t op_line;
    uint16_t op_opcode;
    uint16_t op_size;

    uint16_t class_name;
    uint16_t string_type;
    uint16_t string_length;
    uint16_t string_text;
    uint16_t generator_frame;
    uint16_t generator_parent;
};

/* Ends with a zeroed one. */
extern const struct php_layout php_layouts[];

/* Of functions that can be freed before their request ends, as can the code of a whole file. */
static inline uint32_t php_transient_flags(const struct php_layout *layout)
{
    return layout->closure_flag | PHP_ACC_CALL_VIA_TRAMPOLINE;
}

/* How many of a structure's first bytes hold all that we read of it. */
static inline size_t php_frame_size(const struct php_layout *layout)
{
    return layout->frame_previous + (size_t)layout->word_size;
}

static inline size_t php_function_size(const struct php_layout *layout)
{
    return layout->function_file + (size_t)layout->word_size;
}
