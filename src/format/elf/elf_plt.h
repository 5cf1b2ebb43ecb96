/* Tells which function an entry of the procedure linkage table jumps to. */
#pragma once

#include "base/map.h"
#include "format/elf/elf_file.h"

struct elf_plt_target {
    const char *name;  /* lasts until the file is closed; "" if a resolver picks the function */
    uint64_t resolver; /* its address */
};

/* It borrows `file`. */
struct elf_plt {
    const struct elf_file *file;
    ARRAY(GElf_Shdr) sections;
    bool has_read_slots;
    ARRAY(struct elf_plt_target) targets;
    struct map slots; /* the address of a slot in the GOT, to its target's index plus one */
};

void elf_plt_init(struct elf_plt *plt, const struct elf_file *file);
void elf_plt_deinit(struct elf_plt *plt);

/* The target of the entry that holds the address, or NULL. `start` is where the entry starts. */
const struct elf_plt_target *elf_plt_find(struct elf_plt *plt, uint64_t address, uint64_t *start);
