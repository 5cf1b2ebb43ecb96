/* The text of an ID, by which Ruby knows the name of a method written in C. It never gives an ID to
 * a second text. Set `landmark`, and zero the rest. */
#pragma once

#include "runtime/ruby/objects.h"

struct ruby_symbols {
    uint64_t landmark; /* the address of any of the VM's zero-initialised globals */
    uint64_t table;    /* of the global that points to the table, or 0 until that is found */
    uint64_t next_search;
};

bool ruby_symbols_name(struct ruby_symbols *symbols, const struct ruby_heap *heap, uint64_t id,
                       struct ruby_text *text);
