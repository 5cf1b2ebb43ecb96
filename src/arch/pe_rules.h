/* Unwind rules for Windows code: from the unwind information of 64-bit functions, from a PDB's
 * frame data for 32-bit ones, and from the instructions where those do not tell. `address` is that
 * of the next instruction to run: a return address, unless the frame was `interrupted`. */
#pragma once

#include "arch/code.h"
#include "arch/rule.h"
#include "base/map.h"
#include "model/target_memory.h"

/* The FRAMEDATA or FPO_DATA record that covers an address. */
struct frame_data {
    const char *program;     /* FRAMEDATA's postfix program, or NULL */
    bool has_standard_frame; /* FPO_DATA says that the function sets up a frame pointer */
    bool uses_frame_pointer; /* at least as a general register */
    bool is_in_order;        /* the code from the record's start to the address was not moved */
    uint32_t locals_size;    /* these three are in bytes, and hold once the prologue has run */
    uint32_t saved_size;
    uint32_t parameters_size;
    uint32_t prologue_size;
    uint32_t position; /* of the address within the record */
    uint32_t function; /* its start, or 0 if unknown */
};

/* One image. Start from the first two fields; it borrows `code`. */
struct pe_rules {
    struct code *code;
    bool (*find_frame_data)(struct pe_rules *rules, uint64_t address, struct frame_data *data);
    struct map dropped; /* caches the bytes of arguments that each function drops */
};

void pe_rules_deinit(struct pe_rules *rules);

/* For the 64-bit function, or part of one, at `start`. If its unwind information is damaged, the
 * rule ends the walk and says so. */
struct rule pe_rules_from_unwind_info(struct code *code, uint32_t start, uint32_t unwind_info,
                                      uint64_t address, bool interrupted);

/* Whether such a part begins with no frame, as a function does and a cold part does not. */
bool pe_rules_is_entry(struct code *code, uint32_t start, uint32_t unwind_info);

/* For 64-bit code, by emulating it as far as a return. The rule is marked as guessed if a call lies
 * on the way. */
bool pe_rules_infer_64(struct pe_rules *rules, uint64_t address, bool interrupted,
                       struct rule *rule);

enum pe_method {
    PE_METHOD_RULE,
    /* The return address may lie higher than the rule says, since arguments are being pushed. */
    PE_METHOD_SCAN,
    PE_METHOD_CONTEXT, /* the system left the caller's registers on the stack */
};

/* How to leave one frame. It has no padding, so equal plans can share one copy. */
struct pe_plan {
    uint32_t method;
    uint32_t function; /* for a scan, the start of the frame's function, or 0 if unknown */
    struct rule rule;
};

/* For 32-bit code. `offset` is as in a frame. The rule is marked as guessed unless frame data or
 * the code proves it. */
struct pe_plan pe_rules_plan_32(struct pe_rules *rules, uint64_t offset, bool interrupted,
                                bool ignores_table);

/* Searches the stack above a 32-bit dispatcher's frame for the CONTEXT that the system saved. */
bool pe_rules_find_context(const struct registers *registers, struct target_memory *memory,
                           struct rule *rule);

/* Where control can go from one address, without entering the functions that it calls. */
struct reachability {
    bool is_reached;
    bool may_tail_call; /* it may end in an indirect tail call */
    bool is_incomplete; /* some paths could not be followed, as at a switch */
};

/* Searches for a path from `start` to the instruction that holds `goal`. */
struct reachability pe_rules_reach(struct code *code, uint64_t start, uint64_t goal);
