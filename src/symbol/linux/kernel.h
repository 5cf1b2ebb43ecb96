/* The running kernel's code: which module holds an address, and its name from kallsyms. */
#pragma once

#include "base/log.h"
#include "model/event.h"
#include "symbol/provider.h"

struct kernel_module {
    struct module module; /* "[kernel]", "[bpf]", or a loadable module such as "dm_crypt" */
    struct symbol_provider *symbols;
};

struct kernel;

/* Reads only the layout, which is quick. The symbols load at the first lookup of any provider.
 * `proc` is "/proc" and `sys` is "/sys", except in tests. It borrows all three. */
struct kernel *kernel_open(const char *proc, const char *sys, struct log *log);

/* Whether the kernel hides its addresses from us. Then there is only "[kernel]", no offset in it
 * means anything, and its provider gives UNNAMED_KERNEL_HIDDEN and logs the remedy once. */
bool kernel_is_hidden(const struct kernel *kernel);

/* One thread may call the following while one other uses the providers. */

/* The module that held the address at that time, or else "[kernel]". It lives, with its provider,
 * until kernel_close. Offsets count from a module's start, and so reveal no address. */
const struct kernel_module *kernel_find(struct kernel *kernel, uint64_t address, uint64_t time,
                                        uint64_t *offset);

/* Polls for modules that were loaded or unloaded. Polling more often leaves fewer frames without a
 * module. */
void kernel_refresh(struct kernel *kernel);

/* Reads the symbols now, so that kernel_is_in_interrupt will not have to wait for them. */
void kernel_load_symbols(struct kernel *kernel);

/* Learns which BPF programs there are now. From then on, each change must reach kernel_apply. */
void kernel_list_programs(struct kernel *kernel);
void kernel_apply(struct kernel *kernel, const struct code_event *code);

/* Whether one of the frames is where the kernel starts on an interrupt, hard or soft. */
bool kernel_is_in_interrupt(struct kernel *kernel, const uint64_t *frames, size_t count);

void kernel_close(struct kernel *kernel);
