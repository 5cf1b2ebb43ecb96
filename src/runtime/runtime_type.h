/* The descriptor of a runtime: all that the rest of the program knows about it. Collectors and
 * readers on both systems use it. A runtime's folder defines one, and runtime_types[] lists it.
 *
 * Only `title`, `module` and `attach` are required. A text of patterns is for glob_matches_any. */
#pragma once

#include "model/gc_code.h"
#include "model/throw_rule.h"
#include "model/wait_rule.h"
#include "process/signature.h"
#include "runtime/runtime.h"

struct target;

enum {
    MAX_RUNTIME_TYPES = 16,
};

/* Where a compiler numbers the functions that it makes up, such as lambdas: after `mark`, a run of
 * the characters in `serial` that has a digit. If `past` is set, the run starts only after the next
 * such character. A list of these ends with a zeroed one. */
struct numbering {
    const char *mark;
    const char *serial;
    char past;
};

struct runtime_type {
    const char *title; /* such as "Java" */
    /* The module of its frames. Recordings store `runtime`, so give a new type the next number, and
     * never change it. Types that share a number are one to readers, which use the first. */
    struct module module;

    /* Detection */

    /* Patterns for the file names of its core library, then NULL. */
    const char *const *libraries;
    /* Whether it is linked into the program itself, in place of those. */
    bool (*is_linked_in)(struct live_process *process);
    /* A program that exports this is the runtime itself, with the user's code bundled as data. */
    const char *host_symbol;
    /* In place of these, for one whose code is compiled into binaries of any name. */
    const struct compiled_runtime *compiled;
    /* How `ps` recognises it. */
    const struct runtime_signature *linux_signatures;
    const struct runtime_signature *windows_signatures;

    /* Collection */

    /* Tried when a frame lies in one of `libraries`, or in generated code that no earlier type
     * claimed. With neither a runtime nor an error, it is tried again later, ever more rarely. An
     * error is final, and becomes the one line that tells the user the cause and the remedy.
     * A `compiled` one is tried once, when its binary is mapped. It can give only a plan and
     * reports, and may give a runtime along with an error. */
    struct error *(*attach)(const struct runtime_host *host, struct runtime **runtime);
    bool attaches_early;     /* it is also tried before the process's first sample */
    bool attaching_has_cost; /* to the process or to us, so under --system it waits for a sample */
    /* Creates the state that a collection shares among all processes of this type, or gives NULL.
     * It borrows its arguments. Types with the same function share one session. */
    struct runtime_session *(*create_session)(const struct target *target, bool system_walks_stacks,
                                              struct log *log);
    bool needs_stack_bytes; /* Windows can never walk its frames */
    /* What an engine that follows no copy plan cannot give, such as "the Python frames", or NULL.
     * The user is told so in one line, if the process's runtime has a plan. */
    const char *needs_plan_for;
    /* How to have it write a perf map on Linux, if that gives its names without a plan. */
    const char *perf_map_advice;
    /* Why Windows' own stack walks would fail in this process, or NULL. It is asked about every
     * process of a target before the engine is chosen, whatever that process runs. */
    const char *(*system_walk_limit)(struct live_process *process);

    /* System code. If one of the patterns has a slash, they are tried on whole paths too. */

    const char *system_libraries; /* patterns for the file names of its own native code */
    const char *system_packages;  /* patterns for the modules of its class library */
    /* For the modules that a package manager installed. A wait inside those, or in native code that
     * a script calls, is listed under the application's own function. */
    const char *installed_packages;
    /* Its outermost function can be the application's own, and so can the native code that the
     * application calls. Its waits are listed by function, and not by line. */
    bool has_no_scripts;
    bool packages_ignore_case;
    /* Its libraries do the work of the language's own operations, such as adding two numbers. So
     * reports count their time as that of the function which uses them. */
    bool is_interpreter;
    /* Patterns for the names or paths of images whose PDBs are on Microsoft's symbol server. */
    const char *microsoft_images;
    /* How to get the PDBs of its other `system_libraries`. It follows "for MODULE, ". */
    const char *pdb_advice;

    /* Waits */

    const struct wait_rule *wait_rules;
    const char *glue_functions;   /* patterns for what it generates inside the user's modules */
    const char *internal_threads; /* patterns for the threads that serve only the runtime */
    const char *request_handlers; /* patterns for its servers' functions that handle one request */
    const char *pool_workers;     /* patterns for the loops of its thread pools' workers */
    const char *stack_roots;      /* patterns for its functions in which every stack begins */
    /* A method that blocks in an unnamed function of the core library is waiting for a monitor. */
    bool has_monitors;
    const struct gc_code *gc_code; /* NULL unless its pauses are recorded */

    /* Exceptions */

    const struct throw_rule *throw_rules;

    /* Presentation */

    const struct numbering *numberings; /* a diff ignores these numbers */
    /* A source file's name has no folder, and the package in the function's name gives that. */
    bool has_source_folders_by_package;
    const char *firefox_colour; /* one of the Firefox Profiler's names */
};

/* In the order in which they are asked, then NULL. */
extern const struct runtime_type *const runtime_types[];

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare. */
#define runtime_each(type) \
    for (const struct runtime_type *const *type##_slot = runtime_types, *type; \
         (type = *type##_slot); type##_slot++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The type that a module's `runtime` stands for. NULL for 0, and for a later release's number. */
const struct runtime_type *runtime_type_by_number(uint64_t number);

/* The numbers run from 1 to this. One that no type has is unused. */
uint32_t runtime_last_number(void);

/* The type whose core library has this file name, or NULL. */
const struct runtime_type *runtime_type_by_library(const char *name);

/* The type that is compiled into this binary, or NULL. */
const struct runtime_type *runtime_type_by_image(const struct binary_image *image);

/* Whether a runtime gives this name to a thread of its garbage collector. */
bool runtime_is_collector_thread(const char *name);

static inline bool runtime_is_loaded(const struct runtime_type *type, struct live_process *process)
{
    return live_find_first_library(process, type->libraries) ||
           (type->is_linked_in && type->is_linked_in(process));
}

/* Appends the signatures of all types for one system, in their order. */
void runtime_list_signatures(bool is_windows, signature_list *signatures);
