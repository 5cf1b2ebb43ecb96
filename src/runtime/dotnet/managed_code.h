/* One method's code. On x64 it has the unwind information that the runtime gives it on any system.
 */
#pragma once

#include "arch/rule.h"
#include "base/intern.h"
#include "format/pe/pe_functions.h"
#include "runtime/dotnet/method_desc.h"
#include "runtime/pages.h"
#include "unwind/unwind.h"

/* Its name, and the evidence for the rules in core_names.h. It stays zeroed in the Framework. */
struct code_identity {
    struct method_name name;
    uint64_t token;
    uint64_t fingerprint;
    uint64_t first_read_at;
    uint64_t quiet_since; /* the finalizer did not run between then and the last read */
    uint64_t counted_at;  /* the last read that `read_count` includes */
    uint32_t read_count;
    uint16_t deferred_count; /* of the tokens that wait for its name */
    bool has_no_layout;      /* it was read before the runtime's layout was known */
    bool is_alive;           /* a sample after `quiet_since` lay in it */
    bool is_gone;
    bool has_recurred; /* the same code has been here before, and has been freed */
};

struct managed_code {
    uint64_t start;
    uint64_t end;
    uint64_t base;                   /* from which its parts count */
    ARRAY(struct pe_function) parts; /* the body, and then the handlers */
    struct map rules;
    uint64_t header; /* 0 for precompiled code */
    uint64_t method; /* its MethodDesc, or 0 */
    uint64_t checked_at;
    uint64_t found_at; /* the time of the last sample that looked it up */
    struct code_identity identity;
};

/* Gives it that many parts, for the caller to fill. */
struct pe_function *managed_code_allocate_parts(struct managed_code *code, size_t count);

/* The size of 32-bit code, with which its GC information begins, or 0. */
uint32_t managed_code_x86_size(struct live_process *process, uint64_t information);

/* The rule for the walk's place, which lies in `storage`. */
const struct rule *managed_code_rule(struct managed_code *code, struct live_process *process,
                                     struct intern_table *storage, const struct walk *walk);

void managed_code_destroy(struct managed_code *code);
