/* The tokens of V8's frames, for the walker's sample at hand. A function that has gone, or whose id
 * is 0, gives a token without a name. */
#pragma once

#include "runtime/node/walker.h"

struct v8_site {
    uint64_t address; /* inside the instruction that runs, or the call */
    uint64_t next;    /* of the instruction that is to run next */
};

/* Without a line. */
uint64_t v8_token_of_function(struct v8_walker *walker, v8_function_id id, enum code_kind kind);

/* The offset is negative if it is unknown. */
uint64_t v8_token_of_bytecode(struct v8_walker *walker, v8_function_id id, int64_t offset);

/* With the line and the inlined calls at the site, if the code is that of the function. */
uint64_t v8_token_of_code(struct v8_walker *walker, struct v8_code *code, v8_function_id id,
                          struct v8_site site);

/* For code that has yet to build its frame. It has a name only if it is that of the function. */
uint64_t v8_token_of_entry(struct v8_walker *walker, struct v8_code *code, v8_function_id id);

uint64_t v8_token_of_builtin(struct v8_walker *walker, struct v8_builtin *builtin);
uint64_t v8_token_of_stub(struct v8_walker *walker, enum v8_code_kind kind);
