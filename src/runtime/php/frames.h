/* Reads PHP's frames from the items of a sample (plan.h), and from opcache. */
#pragma once

#include "model/copied_items.h"
#include "runtime/php/cache.h"
#include "runtime/php/layout.h"

enum php_frame_kind {
    PHP_FRAME_USER,
    PHP_FRAME_INTERNAL,
    PHP_FRAME_UNKNOWN, /* its function has been freed, or cannot be read */
    /* An internal function without a name. Unless it is zend_pass_function, it is the base of a
     * fiber, and the frames after it are those of the code that resumed that. */
    PHP_FRAME_NAMELESS,
};

struct php_function {
    enum php_frame_kind kind;
    bool is_trampoline; /* it stands in for a missing method, or for an attribute's line */
    bool is_file;       /* the top-level code of a file, or of an eval */
    bool is_lasting;    /* it is outside opcache, but never freed */
    uint32_t number;    /* among the cache's names, or 0 */
    uint32_t op_count;
    uint64_t ops;
};

/* All 0 if it is unknown. */
struct php_op {
    uint32_t line;
    uint32_t extended_value;
    uint8_t opcode;
};

struct php_frame {
    uint64_t address; /* 0 for a generator that waits in `yield from` */
    uint64_t function_address;
    struct php_function function;
    uint64_t opline; /* as last saved */
    struct php_op op;
    bool has_object;
    bool is_entry; /* C code called it */
};

/* Zero it, and use it for many samples. */
struct php_frames {
    ARRAY(struct php_frame) list; /* leaf first */
    bool is_cut;
    uint64_t opline_register;
    struct cursor op_at_register;
};

/* The items start after the stamp. The result borrows from them and from the cache, until the
 * latter is next entered. */
void php_frames_read(struct php_frames *frames, struct copied_items items,
                     const struct php_layout *layout, struct php_cache *cache);

/* Moves the innermost frame to an opline that a register held, if that lies in its function. */
bool php_frames_move_innermost(struct php_frames *frames, uint64_t opline,
                               const struct php_layout *layout, struct php_cache *cache);

/* The text of a zend_string, of which `bytes` holds as much as an item can. It has failed if the
 * string is missing or has been freed. */
struct cursor php_string_text(const struct php_layout *layout, struct cursor bytes);
