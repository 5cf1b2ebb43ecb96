#include "unwind/elf/entry_plan.h"

enum {
    MAX_STEPS = 24,
    MAX_FUNCTION_SIZE = 4 << 20,
};

struct survey {
    uint64_t first_label; /* the lowest address after the start that a jump leads to */
    bool has_unknown_labels;
};

static bool is_emulated(const struct instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_PUSH)
        return (decoded->opcode & 0xf8) == 0x50;
    bool is_conditional = (decoded->opcode & 0xf0) == 0x70 || (decoded->opcode & 0xf0) == 0x80;
    return instruction->target &&
           (instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP || is_conditional);
}

/* The kernel refuses some prefixes, and in a file that is mapped later it does so in silence. Some
 * kernels take vector instructions for the jumps that have the same opcode. */
static bool can_be_probed(const struct instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    for (size_t index = 0; index < decoded->raw.prefix_count; index++) {
        uint8_t prefix = decoded->raw.prefixes[index].value;
        if (prefix == 0xf0 || (prefix & 0xe7) == 0x26 || (prefix == 0x66 && instruction->target))
            return false;
    }
    ZydisInstructionCategory category = decoded->meta.category;
    return decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
           instruction->flow != FLOW_TRAP && decoded->mnemonic != ZYDIS_MNEMONIC_XBEGIN &&
           !(decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) && category != ZYDIS_CATEGORY_IO &&
           category != ZYDIS_CATEGORY_INTERRUPT && category != ZYDIS_CATEGORY_SYSCALL;
}

static const char *add_loop(struct entry_plan *plan, uint64_t address,
                            const struct instruction *jump)
{
    if (plan->count == COUNT_OF(plan->sites) || !is_emulated(jump) || !can_be_probed(jump))
        return "it loops back to its first instruction in ways that cannot be told from calls";
    uint8_t condition = jump->flow == FLOW_JUMP ? ENTRY_ALWAYS : jump->decoded.opcode & 0xf;
    plan->sites[plan->count++] = (struct entry_site){.address = address, .condition = condition};
    return NULL;
}

static const char *survey_jumps(const struct code *code, uint64_t start, uint64_t end,
                                struct entry_plan *plan, struct survey *survey)
{
    *survey = (struct survey){.first_label = end};
    struct instruction instruction;
    uint64_t address = start;
    for (; address < end && code_decode(code, address, &instruction); address = instruction.next) {
        uint64_t target = instruction.target;
        bool is_inside = target >= start && target < end;
        /* A table, or a cold part elsewhere, may lead back to any place. */
        survey->has_unknown_labels |= instruction.flow == FLOW_COMPUTED_JUMP ||
                                      (instruction.flow == FLOW_BRANCH && !is_inside);
        if (!is_inside || instruction.flow == FLOW_CALL)
            continue;
        const char *refusal = target == start ? add_loop(plan, address, &instruction) : NULL;
        if (refusal)
            return refusal;
        if (target != start)
            survey->first_label = MIN(survey->first_label, target);
    }
    survey->has_unknown_labels |= address < end;
    return NULL;
}

/* False unless the next instruction is sure to follow, with the stack at a known depth. */
static bool step_over(const struct code *code, const struct instruction *instruction,
                      uint64_t *depth)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    ZydisInstructionCategory category = instruction->decoded.meta.category;
    ZydisRegister pointer = code->word_size == 8 ? ZYDIS_REGISTER_RSP : ZYDIS_REGISTER_ESP;
    if (instruction->flow != FLOW_NEXT || category == ZYDIS_CATEGORY_SYSCALL ||
        category == ZYDIS_CATEGORY_INTERRUPT)
        return false;
    if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_SUB &&
        operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER && operands[0].reg.value == pointer &&
        operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        *depth += operands[1].imm.value.u;
        return operands[1].imm.value.u <= UINT16_MAX && *depth <= UINT16_MAX;
    }
    for (size_t index = 0; index < instruction->decoded.operand_count; index++) {
        const ZydisDecodedOperand *operand = &operands[index];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            (operand->reg.value == ZYDIS_REGISTER_RSP || operand->reg.value == ZYDIS_REGISTER_ESP))
            return false;
    }
    return true;
}

const char *entry_plan_make(const struct elf_file *file, uint64_t start, uint64_t size,
                            struct entry_plan *plan)
{
    *plan = (struct entry_plan){.count = 1};
    struct code code;
    if (!code_around(file, start, &code))
        return "its symbol points to no code";
    struct survey survey;
    const char *refusal =
        survey_jumps(&code, start, start + MAX(MIN(size, MAX_FUNCTION_SIZE), 1), plan, &survey);
    if (refusal)
        return refusal;

    /* Any instruction of the first straight run will do, so we look for a cheap one. */
    struct instruction instruction;
    uint64_t address = start, depth = 0;
    uint64_t end =
        plan->count > 1 ? MIN(survey.first_label, plan->sites[1].address) : survey.first_label;
    for (int step = 0;
         step < MAX_STEPS && address < end && code_decode(&code, address, &instruction); step++) {
        bool is_sure = !step || !survey.has_unknown_labels ||
                       instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH;
        if (is_sure && can_be_probed(&instruction) &&
            (!plan->sites[0].address || is_emulated(&instruction))) {
            plan->sites[0] = (struct entry_site){address, (uint16_t)depth, ENTRY_ALWAYS};
            plan->is_stepped = !is_emulated(&instruction);
            bool falls_through = instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH;
            plan->resumes[0] = falls_through ? instruction.next : 0;
            plan->resumes[1] = instruction.target;
            if (!plan->is_stepped)
                break;
        }
        if (!step_over(&code, &instruction, &depth))
            break;
        address = instruction.next;
    }
    return plan->sites[0].address ? NULL : "the kernel cannot probe its first instructions";
}
