/* The functions of the BPF programs in the kernel, at the moment of the event at hand. */
#pragma once

#include "model/event.h"
#include "process/address_space.h"
#include "symbol/jit_symbols.h"

/* Addresses are reused, so each function gets offsets of its own in `symbols`. */
struct kernel_programs {
    struct address_space space;
    struct jit_symbols *symbols;
};

void kernel_programs_init(struct kernel_programs *programs);
void kernel_programs_deinit(struct kernel_programs *programs);

/* Forgets them all, and asks the kernel. Without CAP_SYS_ADMIN it finds none. */
void kernel_programs_list(struct kernel_programs *programs);

/* Takes an EVENT_KERNEL_CODE. */
void kernel_programs_apply(struct kernel_programs *programs, const struct code_event *code);

bool kernel_programs_find(const struct kernel_programs *programs, uint64_t address,
                          uint64_t *offset);
