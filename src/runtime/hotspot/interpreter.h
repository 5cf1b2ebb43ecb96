/* The template interpreter: where its code is, and what its frames hold. */
#pragma once

#include "arch/registers.h"
#include "runtime/hotspot/methods.h"
#include "unwind/unwind.h"

/* Code that builds the frame of a method that has just been called. */
struct method_entry {
    uint64_t start;
    uint64_t push; /* the address of its `push rbp`, or its end if it builds no frame */
    uint64_t end;
};

struct interpreter {
    uint64_t start;
    uint64_t end;
    ARRAY(struct method_entry) entries;
    struct map exits; /* what the instructions after an address do to the frame */
};

/* False if the JVM has not generated it yet. */
bool interpreter_init(struct interpreter *interpreter, const struct vm *vm);
void interpreter_deinit(struct interpreter *interpreter);

static inline bool interpreter_holds(const struct interpreter *interpreter, uint64_t address)
{
    return address >= interpreter->start && address < interpreter->end;
}

/* NULL if the address is in none. */
const struct method_entry *interpreter_entry_at(const struct interpreter *interpreter,
                                                uint64_t address);

/* The bytes of a whole frame that lie below the frame pointer. */
uint64_t interpreter_frame_size(const struct vm *vm);

/* The method of the frame at that frame pointer, or NULL. */
struct method *interpreter_method(struct methods *methods, struct walk *walk, uint64_t frame);

/* A token for the method, at that address among its bytecodes. */
uint64_t interpreter_token(const struct vm *vm, struct method *method, uint64_t address);

/* Where the method of the frame at the walk's place stands among its bytecodes. */
uint64_t interpreter_position(const struct vm *vm, struct walk *walk, const struct method *method);

/* The register with the position, and on entry with the caller's stack pointer. */
static inline enum register_id interpreter_register(const struct vm *vm)
{
    return vm->word_size == 4 ? REGISTER_SI : REGISTER_R13;
}
