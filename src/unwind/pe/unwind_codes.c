#include "unwind/pe/unwind_codes.h"

#include "arch/registers.h"
#include "unwind/pe/frame_state.h"
#include "unwind/pe/opcode.h"

enum {
    MAX_CHAIN = 32,
    MAX_EPILOGUE_STEPS = 32,
    FLAG_CHAINED = 4,
    MACHINE_FRAME_STACK_POINTER = 24,
};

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

static bool read_info(struct pe_code *code, uint32_t address, struct unwind_info *info)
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
    cursor_bytes(&bytes, offsetof(struct pe_function, unwind_info));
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
                                    const struct frame_state *state)
{
    bool is_set = info.frame_register;
    for (struct unwind_code code; next_code(&info, &code);)
        is_set &= code.operation != SET_FRAME_REGISTER || has_run(&info, &code, offset);
    return is_set ? frame_state_add(state->registers[info.frame_register], -info.frame_offset)
                  : state->registers[REGISTER_SP];
}

static bool undo_prologue(struct unwind_info info, uint32_t offset, struct frame_state *state)
{
    struct rule_value base = frame_base(info, offset, state);
    struct rule_value *top = &state->registers[REGISTER_SP];
    for (struct unwind_code code; next_code(&info, &code);) {
        if (!has_run(&info, &code, offset))
            continue;
        if (code.operation == PUSH_REGISTER) {
            frame_state_pop(state, code.detail);
        } else if (code.operation == ALLOCATE_SMALL || code.operation == ALLOCATE_LARGE) {
            *top = frame_state_add(*top, code.amount);
        } else if (code.operation == SET_FRAME_REGISTER) {
            *top = base;
        } else if (code.operation == SAVE_REGISTER || code.operation == SAVE_REGISTER_FAR) {
            state->registers[code.detail] = frame_state_load(base, code.amount);
        } else if (code.operation == PUSH_MACHINE_FRAME) {
            int error_code = code.detail ? 8 : 0;
            state->registers[REGISTER_IP] = frame_state_load(*top, error_code);
            *top = frame_state_load(*top, error_code + MACHINE_FRAME_STACK_POINTER);
        }
    }
    return !info.codes.failed;
}

/* Version 2 lists the epilogues, but the code tells the same for either version. Until the frame is
 * freed the body's rule holds, so only the pops and what follows them matter. */
static bool finish_epilogue(struct pe_code *code, uint32_t address, struct frame_state *state)
{
    bool has_popped = false;
    for (unsigned count = 0; count < MAX_EPILOGUE_STEPS; count++) {
        struct opcode at = opcode_decode(code, address);
        address = at.next;
        if (at.kind == OPCODE_POP) {
            frame_state_pop(state, at.destination);
            has_popped = true;
        } else if (has_popped && opcode_moves_stack(&at)) {
            state->registers[REGISTER_SP] =
                frame_state_add(state->registers[REGISTER_SP], at.amount);
        } else if (at.kind == OPCODE_JUMP) {
            if (code->place(code, at.target) != PE_PLACE_INSIDE)
                return true;
            address = at.target;
        } else if (at.kind != OPCODE_OTHER && at.kind != OPCODE_PADDING) {
            return at.kind == OPCODE_RETURN || at.kind == OPCODE_FORWARD ||
                   (at.kind == OPCODE_SWITCH && has_popped);
        }
    }
    return false;
}

struct rule unwind_codes_rule(struct pe_code *code, struct pe_function function, uint32_t address,
                              bool interrupted)
{
    struct frame_state state = frame_state_now(8);
    if (interrupted && finish_epilogue(code, address, &state))
        return frame_state_return(state, 0);
    state = frame_state_now(8);
    struct unwind_info info = {.parent = function.unwind_info};
    for (unsigned count = 0; count < MAX_CHAIN; count++) {
        if (!read_info(code, info.parent, &info) ||
            !undo_prologue(info, count ? UINT32_MAX : address - function.start, &state))
            break;
        if (state.registers[REGISTER_IP].kind != RULE_VALUE_UNKNOWN)
            return frame_state_rule(&state, RULE_SIGNAL);
        if (!info.parent)
            return frame_state_return(state, 0);
    }
    return rule_ending(STACK_CUT_BAD_UNWIND_INFO);
}

bool unwind_codes_start_bare(struct pe_code *code, struct pe_function function)
{
    struct rule rule = unwind_codes_rule(code, function, function.start, false);
    return rule.cfa.kind == RULE_VALUE_SUM && rule.cfa.base == REGISTER_SP && rule.cfa.offset == 8;
}
