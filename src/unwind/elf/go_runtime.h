/* What a Go binary's unwind table leaves out: where its stacks begin, and where its runtime moves
 * from one stack to another. */
#pragma once

#include "arch/code.h"
#include "arch/rule.h"
#include "format/elf/elf_file.h"

struct go_function {
    uint64_t start;
    uint64_t size;
    enum stack_end end;
};

struct go_runtime {
    bool present;
    ARRAY(struct go_function) functions;
};

void go_runtime_init(struct go_runtime *go, const struct elf_file *file);
void go_runtime_deinit(struct go_runtime *go);

/* Whether a walk must end at this instruction, and how. */
bool go_runtime_find_rule(const struct go_runtime *go, struct code *code, uint64_t offset,
                          struct rule *rule);
