/* What the kernel can probe, and what it emulates in place of a single step, follow Linux's
 * arch/x86/kernel/uprobes.c. */
#include "arch/probe_plan.h"

#include "arch/x86/decoder.h"
#include "base/compiler.h"

enum {
    MAX_INSTRUCTIONS_TRIED = 24,
    MAX_FUNCTION_SIZE = 4 << 20,
};

/* The targets of jumps inside a function. */
struct labels {
    uint64_t first; /* the lowest after the function's start */
    bool has_unknown;
};

static bool is_emulated(const struct x86_instruction *instruction)
{
    switch (instruction->opcode) {
    case 0x50 ... 0x57: /* push of a register */
    case 0x70 ... 0x7f: /* conditional jumps */
    case X86_MAP_0F + 0x80 ... X86_MAP_0F + 0x8f:
    case 0xe8: /* call and jumps */
    case 0xe9:
    case 0xeb:
        return true;
    default:
        return false;
    }
}

/* Interrupts, SYSCALL and SYSENTER. */
static bool enters_kernel(const struct x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode;
    return (opcode >= 0xcc && opcode <= 0xcf) || opcode == 0xf1 || opcode == 0x62 ||
           opcode == X86_MAP_0F + 0x05 || opcode == X86_MAP_0F + 0x34;
}

/* Port I/O, CLI and STI, and the groups that hold privileged instructions. */
static bool is_privileged(const struct x86_instruction *instruction)
{
    /* clang-format off */
    switch (instruction->opcode) {
    case 0x6c ... 0x6f: case 0xe4 ... 0xe7: case 0xec ... 0xef: case 0xfa: case 0xfb:
    case X86_MAP_0F + 0x00: case X86_MAP_0F + 0x01: case X86_MAP_0F + 0x06 ... X86_MAP_0F + 0x09:
    case X86_MAP_0F + 0x20 ... X86_MAP_0F + 0x23: case X86_MAP_0F + 0x30: case X86_MAP_0F + 0x32:
    case X86_MAP_0F + 0x35: case X86_MAP_0F + 0x37: case X86_MAP_0F + 0x78: case X86_MAP_0F + 0x79:
    case X86_MAP_0F + 0xaa: case X86_MAP_0F38 + 0x80 ... X86_MAP_0F38 + 0x82:
        return true;
    /* clang-format on */
    default:
        return false;
    }
}

/* The kernel refuses some prefixes, and in a file that is mapped later it does so in silence. Some
 * kernels take vector instructions for the jumps that have the same opcode. */
static bool can_be_probed(const struct x86_instruction *instruction)
{
    unsigned refused = X86_PREFIX_LOCK | X86_PREFIX_FLAT_SEGMENT | X86_PREFIX_VECTOR |
                       (instruction->target ? X86_PREFIX_OPERAND_SIZE : 0);
    bool is_xbegin = instruction->opcode == 0xc7 && instruction->kind == X86_BRANCH;
    bool is_3dnow = instruction->opcode == X86_MAP_0F + 0x0f;
    return !(instruction->prefixes & refused) && instruction->kind != X86_TRAP && !is_xbegin &&
           !is_3dnow && !enters_kernel(instruction) && !is_privileged(instruction);
}

static const char *add_loop(struct probe_plan *plan, uint64_t address,
                            const struct x86_instruction *jump)
{
    if (plan->count == COUNT_OF(plan->sites) || !is_emulated(jump) || !can_be_probed(jump))
        return "it loops back to its first instruction in ways that cannot be told from calls";
    uint8_t condition = jump->kind == X86_JUMP ? PROBE_PLAN_ALWAYS : jump->opcode & 0xf;
    plan->sites[plan->count++] = (struct planned_probe){.address = address, .condition = condition};
    return NULL;
}

static const char *scan_jumps(struct code *code, uint64_t start, uint64_t end,
                              struct probe_plan *plan, struct labels *labels)
{
    *labels = (struct labels){.first = end};
    struct x86_instruction at;
    for (uint64_t address = start; address < end; address = at.next) {
        at = x86_decode(code, address);
        if (at.traits & X86_INVALID) {
            labels->has_unknown = true;
            break;
        }
        bool is_inside = at.target >= start && at.target < end;
        bool is_indirect = at.kind == X86_INDIRECT_JUMP || at.kind == X86_TAIL_JUMP;
        /* A table, or a cold part elsewhere, may lead back to any place. */
        labels->has_unknown |= (is_indirect && !(at.traits & X86_THROUGH_GOT)) ||
                               (at.kind == X86_BRANCH && !is_inside);
        if (!is_inside || at.kind == X86_CALL)
            continue;
        const char *refusal = at.target == start ? add_loop(plan, address, &at) : NULL;
        if (refusal)
            return refusal;
        if (at.target != start)
            labels->first = MIN(labels->first, at.target);
    }
    return NULL;
}

/* False unless the next instruction is sure to follow, with the stack at a known depth. */
static bool step_over(const struct x86_instruction *instruction, int64_t *depth)
{
    if (!x86_is_straight(instruction) || enters_kernel(instruction))
        return false;
    if (!x86_adjusts_stack(instruction))
        return !x86_writes(instruction, REGISTER_SP);
    *depth -= instruction->amount;
    return instruction->amount <= 0 && *depth <= UINT16_MAX;
}

const char *probe_plan_make(struct code *code, uint64_t start, uint64_t size,
                            struct probe_plan *plan)
{
    *plan = (struct probe_plan){.count = 1};
    struct labels labels;
    const char *refusal =
        scan_jumps(code, start, start + MAX(MIN(size, MAX_FUNCTION_SIZE), 1), plan, &labels);
    if (refusal)
        return refusal;

    /* Any instruction of the first straight run will do, so we look for a cheap one. */
    uint64_t address = start;
    uint64_t end = plan->count > 1 ? MIN(labels.first, plan->sites[1].address) : labels.first;
    int64_t depth = 0;
    for (int step = 0; step < MAX_INSTRUCTIONS_TRIED && address < end; step++) {
        struct x86_instruction at = x86_decode(code, address);
        /* No jump from the function's body leads to the first push of its prologue. */
        bool runs_once =
            !step || !labels.has_unknown || (at.kind == X86_PUSH && !(at.traits & X86_CALLS_NEXT));
        if (runs_once && can_be_probed(&at) && (!plan->sites[0].address || is_emulated(&at))) {
            plan->sites[0] = (struct planned_probe){address, (uint16_t)depth, PROBE_PLAN_ALWAYS};
            plan->is_stepped = !is_emulated(&at);
            plan->resumes[0] = x86_is_straight(&at) || at.kind == X86_BRANCH ? at.next : 0;
            plan->resumes[1] = at.target;
            if (!plan->is_stepped)
                break;
        }
        if (!step_over(&at, &depth))
            break;
        address = at.next;
    }
    return plan->sites[0].address ? NULL : "the kernel cannot probe its first instructions";
}
