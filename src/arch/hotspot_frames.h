/* HotSpot's conventions for frames on this processor, and rules for frames that are half built or
 * half removed. `address` is that of the next instruction to run. */
#pragma once

#include "arch/code.h"
#include "arch/registers.h"

/* An unwind rule for Java code, which preserves no register but the frame pointer. It fits in 64
 * bits, and they are never all zero. */
struct java_rule {
    int32_t height;      /* the caller's SP = stack_base + height */
    uint8_t stack_base;  /* a register, or REGISTER_IP if the rule is unknown */
    uint8_t ip_register; /* REGISTER_IP if the return address is on the stack, and then: */
    bool is_ip_on_top;   /* it is at our stack pointer, and not just below the caller's */
    uint8_t fp_depth;    /* the caller's frame pointer is saved so many words below it, unless 0 */
};

static inline bool java_rule_is_known(struct java_rule rule)
{
    return rule.stack_base < REGISTER_IP;
}

/* For a frame of that size, which ends with the caller's frame pointer and the return address. */
static inline struct java_rule java_rule_for_frame(int64_t size)
{
    return (struct java_rule){(int32_t)size, REGISTER_SP, REGISTER_IP, false, 1};
}

/* For code without a frame, which has pushed so many words since it was called. */
struct java_rule java_rule_without_frame(uint8_t word_size, int64_t pushed_words);

/* For a compiled method, whose code begins at `start`. */
struct java_rule java_rule_in_prologue(struct code *code, uint64_t start, uint64_t address);

/* Known only between the freeing of a compiled method's frame and its return, or its jump out of
 * its code, which lies from `start` to `end`. */
struct java_rule java_rule_in_epilogue(struct code *code, uint64_t start, uint64_t end,
                                       uint64_t address);

/* What a slow path of that method has put below its frame. 0 elsewhere, or if it cannot be told. */
int32_t java_bytes_pushed(struct code *code, uint64_t start, uint64_t end, uint64_t address);

struct java_rule java_rule_in_stub(struct code *code, uint64_t address, bool interrupted);

/* Known only between the removal of an interpreted frame and the jump to its caller. */
struct java_rule java_rule_after_leave(struct code *code, uint64_t address);

struct hotspot_conventions {
    enum register_id method;    /* on entry to an interpreted method, its Method */
    enum register_id sender_sp; /* there, its caller's stack pointer */
    enum register_id bytecode;  /* in the interpreter, the address of the current bytecode */
    struct java_rule by_frame_pointer;
    struct java_rule in_entry_barrier; /* likewise, in the stub of a method's entry barrier */
    /* Adapters and the interpreter's entries move the return address, to make room for arguments.
     * It is in a register meanwhile. The first two count from `sender_sp`. */
    struct java_rule return_moved;
    struct java_rule return_moving;
    struct java_rule return_popped;
    /* While an adapter has the JVM patch its caller's call, it aligns the stack, and on x86-64
     * keeps the old pointer in `sender_sp`. See patch_callers_callsite. */
    struct java_rule patching_caller;
};

const struct hotspot_conventions *hotspot_conventions(uint8_t word_size);

enum {
    HOTSPOT_FRAME_PROLOGUE_BYTES = 4, /* the most that saving and setting the frame pointer takes */
};

/* The words of an interpreted frame that the walker reads. The JVM's tables do not locate them. */
enum interpreter_slot {
    INTERPRETER_SLOT_SENDER_SP,
    INTERPRETER_SLOT_METHOD,
    INTERPRETER_SLOT_POOL_CACHE,
    INTERPRETER_SLOT_LOCALS,
    INTERPRETER_SLOT_BYTECODE,
    INTERPRETER_SLOT_LAST, /* of the frame's fixed part */
};

/* How many words below the frame pointer the slot lies. */
unsigned hotspot_slot_depth(enum interpreter_slot slot, unsigned java_version);

/* The instruction that saves the frame pointer. */
struct frame_push {
    uint64_t address;
    uint64_t next;
};

/* Searches the code of one of the interpreter's method entries, which begins at `start`. If that
 * builds no frame, both addresses are its end. */
struct frame_push hotspot_find_frame_push(struct cursor code, uint64_t start, uint8_t word_size);

/* How many words below a frame's stack pointer its callee keeps these. A stack chunk has them for
 * its top frame too. There, an interpreted frame's pointer is a count of words from its slot. */
enum {
    HOTSPOT_RETURN_ADDRESS_DEPTH = 1,
    HOTSPOT_FRAME_POINTER_DEPTH = 2,
};

/* The end of Continuation.doYield, which drops the frames that it has frozen. */
struct yield_exit {
    uint64_t start;       /* from here on, the stack pointer is that of Continuation.enterSpecial */
    uint64_t end;         /* 0 if the code has no such part */
    uint64_t entry_field; /* it comes from this offset in the JavaThread, that of _cont_entry */
};

struct yield_exit hotspot_find_yield_exit(struct code *code, uint64_t start);

/* Where Continuation.enterSpecial's call of the continuation returns, or 0. */
uint64_t hotspot_find_enter_return(struct code *code, uint64_t start);
