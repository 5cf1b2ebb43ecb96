/* The functions of ntdll.dll at which stacks begin, or which the kernel enters without a call. */
#pragma once

#include "arch/code.h"
#include "format/pe/pe_file.h"

enum ntdll_entry {
    NTDLL_ENTRY_NONE,
    NTDLL_ENTRY_ROOT,
    NTDLL_ENTRY_DISPATCHER, /* of exceptions or APCs: its caller was interrupted */
    NTDLL_ENTRY_CALLBACK,
};

enum {
    NTDLL_ENTRY_COUNT = 6,
};

struct ntdll_entries {
    uint32_t starts[NTDLL_ENTRY_COUNT]; /* all 0 in any other image */
};

struct ntdll_entries ntdll_entries_read(const struct pe_file *file);

enum ntdll_entry ntdll_entries_find(const struct ntdll_entries *entries, const struct pe_file *file,
                                    struct code *code, uint32_t offset);
