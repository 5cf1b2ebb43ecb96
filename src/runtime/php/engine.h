/* Finds the Zend engine in a process, by the symbols that PHP exports to its extensions. */
#pragma once

#include "runtime/php/layout.h"
#include "runtime/thread_local.h"

struct php_engine {
    const struct php_layout *layout;
    /* The address of executor_globals. A thread-safe build has one for each thread, and this is its
     * offset from where `thread_cache` points. */
    uint64_t globals;
    bool is_thread_safe;
    struct thread_variable thread_cache;
    /* As on the command line. Its classes and named functions are then never freed. */
    bool has_one_request;
    uint64_t pass_function; /* zend_pass_function, which stands in for a missing constructor */
    /* Functions. Those that a version lacks are 0. */
    uint64_t execute;          /* execute_ex */
    uint64_t call_function;    /* zend_call_function */
    uint64_t resume_generator; /* zend_generator_resume */
    uint64_t switch_fiber;     /* zend_fiber_switch_context */
    /* Pointers to the tables of the internal functions that are called without a frame. */
    uint64_t frameless_functions;
    uint64_t frameless_handlers;
};

/* Patterns for the programs and libraries that hold the engine, then NULL. */
extern const char *const php_libraries[];

/* `engine->layout` stays NULL if there is no engine, or while it is starting. */
MUST_CHECK struct error *php_engine_find(struct live_process *process, struct php_engine *engine);
