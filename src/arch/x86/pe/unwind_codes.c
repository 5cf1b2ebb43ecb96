/* Turns the UNWIND_INFO of an x64 function, and its code, into the rule for one address. The format
 * is that of "x64 exception handling" in Microsoft's documentation of the ABI. */
#include "arch/pe_rules.h"

#include "arch/x86/emulator.h"

enum {
    MAX_CHAIN_LENGTH = 32,
    MAX_EPILOGUE_INSTRUCTIONS = 32,
    FLAG_CHAINED = 4,                 /* UNW_FLAG_CHAININFO */
    UNWIND_INFO_OFFSET = 8,           /* in a RUNTIME_FUNCTION */
    MACHINE_FRAME_STACK_POINTER = 24, /* after RIP, CS and EFLAGS */
};

/* The UWOP_ codes. Microsoft's documentation omits 6, 7 and 11, which are in dotnet/runtime's
 * src/coreclr/inc/win64unwind.h. */
enum operation {
    PUSH_REGISTER = 0,
    ALLOCATE_LARGE = 1,
    ALLOCATE_SMALL = 2,
    SET_FRAME_REGISTER = 3,
    SAVE_REGISTER = 4,
    SAVE_REGISTER_FAR = 5,
    EPILOGUE = 6, /* in version 1, the saving of half a vector */
    SPARE = 7,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR = 9,
    PUSH_MACHINE_FRAME = 10,
    SET_FRAME_REGISTER_FAR = 11, /* .NET's own, on Linux */
};

struct unwind_info {
    uint8_t version;
    uint8_t prologue_size;
    uint8_t frame_register;
    int64_t frame_offset;
    struct cursor codes;
    uint32_t parent; /* the address of the unwind info that this continues, or 0 */
};

struct unwind_code {
    uint8_t done_at; /* the offset of the end of its instruction */
    enum operation operation;
    uint8_t detail;
    int64_t amount;
};

static bool read_info(struct code *code, uint32_t address, struct unwind_info *info)
{
    struct cursor bytes = code->at(code, address & ~1U);
    *info = (struct unwind_info){0};
    /* An odd address is that of another function's entry, which stands for this one. */
    if (!(address & 1)) {
        uint8_t first = cursor_u8(&bytes);
        info->version = first & 7;
        info->prologue_size = cursor_u8(&bytes);
        size_t count = cursor_u8(&bytes);
        uint8_t frame = cursor_u8(&bytes);
        info->frame_register = frame & 15;
        info->frame_offset = frame & 0xf0;
        info->codes = cursor_slice(&bytes, 2 * count);
        if (info->version != 1 && info->version != 2)
            return false;
        if (!(first >> 3 & FLAG_CHAINED))
            return !bytes.failed;
        cursor_bytes(&bytes, 2 * (count & 1));
    }
    cursor_bytes(&bytes, UNWIND_INFO_OFFSET);
    info->parent = cursor_u32(&bytes);
    return info->parent;
}

static bool next_code(struct unwind_info *info, struct unwind_code *code)
{
    struct cursor *bytes = &info->codes;
    if (!bytes->left)
        return false;
    code->done_at = cursor_u8(bytes);
    uint8_t byte = cursor_u8(bytes);
    code->operation = byte & 15;
    code->detail = byte >> 4;
    code->amount = 0;
    switch (code->operation) {
    case PUSH_REGISTER:
    case SET_FRAME_REGISTER:
    case PUSH_MACHINE_FRAME:
        break;
    case ALLOCATE_SMALL:
        code->amount = 8 * code->detail + 8;
        break;
    case ALLOCATE_LARGE:
        code->amount = code->detail ? cursor_u32(bytes) : 8U * cursor_u16(bytes);
        break;
    case SAVE_REGISTER:
    case SAVE_VECTOR:
        code->amount = 8LL * cursor_u16(bytes);
        break;
    case SET_FRAME_REGISTER_FAR:
        code->operation = SET_FRAME_REGISTER;
        info->frame_offset = 16LL * cursor_u32(bytes);
        break;
    case SAVE_REGISTER_FAR:
    case SAVE_VECTOR_FAR:
    case SPARE:
        code->amount = cursor_u32(bytes);
        break;
    case EPILOGUE:
        cursor_bytes(bytes, info->version == 1 ? 2 : 0);
        break;
    default:
        cursor_fail(bytes);
    }
    return !bytes->failed;
}

static bool has_run(const struct unwind_info *info, const struct unwind_code *code, uint32_t offset)
{
    return offset >= info->prologue_size || code->done_at <= offset;
}

/* The stack pointer at the end of the prologue, from which saved registers are counted. */
static struct rule_value frame_base(struct unwind_info info, uint32_t offset,
                                    const struct emulator *state)
{
    bool is_set = info.frame_register;
    for (struct unwind_code code; next_code(&info, &code);)
        is_set &= code.operation != SET_FRAME_REGISTER || has_run(&info, &code, offset);
    return is_set ? rule_value_add(state->registers[info.frame_register], -info.frame_offset)
                  : state->registers[REGISTER_SP];
}

static bool undo_prologue(struct unwind_info info, uint32_t offset, struct emulator *state)
{
    struct rule_value base = frame_base(info, offset, state);
    struct rule_value *top = &state->registers[REGISTER_SP];
    for (struct unwind_code code; next_code(&info, &code);) {
        if (!has_run(&info, &code, offset))
            continue;
        if (code.operation == PUSH_REGISTER) {
            emulator_pop(state, code.detail);
        } else if (code.operation == ALLOCATE_SMALL || code.operation == ALLOCATE_LARGE) {
            emulator_adjust_stack(state, code.amount);
        } else if (code.operation == SET_FRAME_REGISTER) {
            *top = base;
        } else if (code.operation == SAVE_REGISTER || code.operation == SAVE_REGISTER_FAR) {
            state->registers[code.detail] = rule_value_load(base, code.amount);
        } else if (code.operation == PUSH_MACHINE_FRAME) {
            int error_code = code.detail ? 8 : 0;
            state->registers[REGISTER_IP] = rule_value_load(*top, error_code);
            *top = rule_value_load(*top, error_code + MACHINE_FRAME_STACK_POINTER);
        }
    }
    return !info.codes.failed;
}

/* Version 2 lists the epilogues, but the code tells the same for either version. Until the frame is
 * freed the body's rule holds, so only the pops and what follows them matter. */
static bool finish_epilogue(struct code *code, uint64_t address, struct emulator *state)
{
    bool has_popped = false;
    for (unsigned count = 0; count < MAX_EPILOGUE_INSTRUCTIONS; count++) {
        struct x86_instruction at = x86_decode(code, address);
        address = at.next;
        has_popped |= at.kind == X86_POP;
        if (at.kind == X86_POP || at.kind == X86_NOP || (has_popped && x86_adjusts_stack(&at)) ||
            (at.kind == X86_OTHER && !x86_writes(&at, REGISTER_SP))) {
            emulator_step(state, &at);
        } else if (at.kind == X86_JUMP) {
            if (code_place(code, at.target) != CODE_PLACE_INSIDE)
                return true;
            address = at.target;
        } else {
            return at.kind == X86_RETURN || at.kind == X86_TAIL_JUMP ||
                   (at.kind == X86_INDIRECT_JUMP && has_popped);
        }
    }
    return false;
}

struct rule pe_rules_from_unwind_info(struct code *code, uint32_t start, uint32_t unwind_info,
                                      uint64_t address, bool interrupted)
{
    struct emulator state;
    emulator_init(&state, 8, X86_ABI_WINDOWS);
    if (interrupted && finish_epilogue(code, address, &state))
        return emulator_return(&state, 0);
    emulator_init(&state, 8, X86_ABI_WINDOWS);
    struct unwind_info info = {.parent = unwind_info};
    for (unsigned count = 0; count < MAX_CHAIN_LENGTH; count++) {
        if (!read_info(code, info.parent, &info) ||
            !undo_prologue(info, count ? UINT32_MAX : (uint32_t)(address - start), &state))
            break;
        if (state.registers[REGISTER_IP].kind != RULE_VALUE_UNKNOWN)
            return emulator_rule(&state, RULE_SIGNAL);
        if (!info.parent)
            return emulator_return(&state, 0);
    }
    return rule_ending(STACK_CUT_BAD_UNWIND_INFO);
}

bool pe_rules_is_entry(struct code *code, uint32_t start, uint32_t unwind_info)
{
    struct rule rule = pe_rules_from_unwind_info(code, start, unwind_info, start, false);
    return rule_value_is_sum(rule.cfa, REGISTER_SP) && rule.cfa.offset == 8;
}
