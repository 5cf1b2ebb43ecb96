/* The template interpreter: where its code is, and what its frames hold. */
#pragma once

#include "arch/hotspot_frames.h"
#include "runtime/hotspot/methods.h"
#include "unwind/unwind.h"

/* Code that builds the frame of a method that has just been called. */
struct method_entry {
    uint64_t start;
    struct frame_push push;
    uint64_t end;
};

struct interpreter {
    uint64_t start;
    uint64_t end;
    uint64_t returns_start; /* the code to which its invocations return */
    uint64_t returns_end;
    ARRAY(struct method_entry) entries;
    struct map rules; /* for unwind_rules_for_interpreter */
};

/* False if the JVM has not generated it yet. */
bool interpreter_init(struct interpreter *interpreter, const struct vm *vm);
void interpreter_deinit(struct interpreter *interpreter);

static inline bool interpreter_holds(const struct interpreter *interpreter, uint64_t address)
{
    return address >= interpreter->start && address < interpreter->end;
}

static inline bool interpreter_returns_at(const struct interpreter *interpreter, uint64_t address)
{
    return address >= interpreter->returns_start && address < interpreter->returns_end;
}

/* NULL if the address is in none. */
const struct method_entry *interpreter_entry_at(const struct interpreter *interpreter,
                                                uint64_t address);

/* The bytes of a complete frame that lie below the frame pointer. */
uint64_t interpreter_frame_size(const struct vm *vm);

/* The method of the frame at that frame pointer, or NULL. */
struct method *interpreter_method(struct methods *methods, struct walk *walk, uint64_t frame);

/* Where the frame's block of monitors begins. It ends at the frame's fixed part. */
uint64_t interpreter_first_monitor(const struct vm *vm, struct walk *walk, uint64_t frame);

/* A token for the method, at that address among its bytecodes. */
uint64_t interpreter_token(const struct vm *vm, struct method *method, uint64_t address);

/* A token for the frame at the walk's place. Its method is NULL if that cannot be told. */
uint64_t interpreter_frame_token(const struct vm *vm, struct walk *walk, struct method *method);
