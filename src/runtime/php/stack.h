/* Names the PHP frames of a sample, and puts them among the native ones. */
#pragma once

#include "runtime/php/frameless.h"
#include "runtime/php/jit.h"
#include "runtime/runtime.h"

/* A frame as it is shown. */
struct php_shown_frame {
    uint64_t token; /* 0 for one that is hidden */
    bool is_internal;
    bool is_entry;
};

struct php_stack {
    /* Borrowed: */
    const struct runtime_host *host;
    const struct php_engine *engine;
    struct php_cache *cache;

    struct php_jit jit;
    /* The engine's functions of the same names: */
    struct interpreter_loop execute;
    struct interpreter_loop call_function;
    struct interpreter_loop resume_generator;
    struct interpreter_loop switch_fiber;
    struct php_frameless frameless;

    /* Of the sample at hand, leaf first: */
    struct php_frames frames;
    ARRAY(struct php_shown_frame) shown;
    ARRAY(struct interpreted_frame) runs;
};

void php_stack_init(struct php_stack *stack, const struct runtime_host *host,
                    const struct php_engine *engine, struct php_cache *cache);

/* The cache must have been entered for the sample. */
void php_stack_splice(struct php_stack *stack, struct copied_items items,
                      const struct native_stack *native, struct splice *splice);

void php_stack_deinit(struct php_stack *stack);
