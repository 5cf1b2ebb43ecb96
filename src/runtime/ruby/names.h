/* Gives Ruby's frames their tokens, and caches what that takes. Set the first three fields, and
 * zero the rest. */
#pragma once

#include "base/intern.h"
#include "runtime/ruby/labels.h"
#include "symbol/jit_symbols.h"

struct ruby_names {
    struct ruby_heap heap;
    struct jit_symbols *tokens;
    struct ruby_symbols symbols;

    struct map functions; /* by fingerprint */
    struct map sites;     /* by function, and by program counter or caller */
    struct arena storage;
    struct intern_table texts;
    size_t size; /* of all these, roughly */
    uint64_t cleared_at;
    uint64_t replaced_token;
};

/* One line of one function. It lasts until the next sweep. */
struct ruby_site;

/* NULL if the frame's code has been freed or moved. `caller` is the nearest that has a site. */
struct ruby_site *ruby_names_find(struct ruby_names *names, const struct ruby_frames *frames,
                                  const struct ruby_frame *frame, const struct ruby_site *caller);

/* `site` may be NULL. */
uint64_t ruby_names_token(struct ruby_names *names, struct ruby_site *site, bool is_compiled);

/* Empties the cache if it is large or old. Call it between samples. */
void ruby_names_sweep(struct ruby_names *names, uint64_t now);

void ruby_names_deinit(struct ruby_names *names);
