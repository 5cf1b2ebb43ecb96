/* Reads the instructions around an address, to tell how much of a frame there is. The JVM itself
 * only ever walks frames that are whole. */
#pragma once

#include "arch/registers.h"
#include "runtime/hotspot/code_cache.h"

/* Where the caller's registers are, in terms of the present ones. A base is a register. */
struct exit {
    int32_t height;       /* of the caller's stack pointer over its base */
    uint8_t stack_base;   /* REGISTER_IP if the exit is not known */
    uint8_t ip_register;  /* REGISTER_IP if the return address is on the stack, and then: */
    bool is_ip_on_top;    /* it is at our stack pointer, and not just below the caller's */
    bool has_saved_frame; /* the caller's frame pointer lies just below it */
};

#define EXIT_UNKNOWN ((struct exit){.stack_base = REGISTER_IP})

static inline struct exit exit_at_height(uint8_t base, int64_t height, bool has_saved_frame)
{
    return (struct exit){(int32_t)height, base, REGISTER_IP, false, has_saved_frame};
}

/* For the next instruction to run in a blob. The blob keeps the answer. */
struct exit exit_of_blob(const struct vm *vm, struct blob *blob, uint64_t address,
                         bool interrupted);

/* Known only between an interpreted method's `leave` and its jump to the caller. */
struct exit exit_of_interpreter(const struct vm *vm, struct map *answers, uint64_t address);
