#include "runtime/perfmap/frame_stage.h"

#include "arch/registers.h"
#include "unwind/pe/opcode.h"

enum {
    MAX_INSTRUCTIONS = 16,
};

static bool moves_stack(const struct opcode *at)
{
    return at->kind == OPCODE_PUSH || at->kind == OPCODE_POP ||
           (at->kind != OPCODE_STORE && at->destination == REGISTER_SP);
}

static bool relies_on_frame(const struct opcode *at)
{
    return at->kind == OPCODE_LEAVE || at->destination == REGISTER_BP || at->source == REGISTER_BP;
}

/* A branch is not taken, unless it only skips a jump. */
static uint32_t successor(struct pe_code *code, const struct opcode *at)
{
    struct opcode next = opcode_decode(code, at->next);
    bool is_jump = next.kind >= OPCODE_JUMP && next.kind <= OPCODE_SWITCH;
    return at->kind == OPCODE_BRANCH && is_jump && next.next == at->target ? at->target : at->next;
}

/* V8 drops extra arguments by popping the return address, and pushing it again above them. */
static enum frame_stage stage_before_return(const struct opcode *first_move,
                                            const struct opcode *last_move)
{
    bool is_on_top = first_move->kind == OPCODE_OTHER ||
                     (first_move->kind == OPCODE_POP && last_move->kind == OPCODE_PUSH &&
                      first_move->destination == last_move->source);
    return is_on_top ? FRAME_STAGE_BARE : FRAME_STAGE_LOST;
}

enum frame_stage frame_stage_at(struct pe_code *code, uint32_t address)
{
    struct opcode first_move = {.kind = OPCODE_OTHER};
    struct opcode last_move = {.kind = OPCODE_OTHER};
    for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
        struct opcode at = opcode_decode(code, address);
        bool has_moved = first_move.kind != OPCODE_OTHER;
        if (at.kind == OPCODE_RETURN)
            return stage_before_return(&first_move, &last_move);
        if (!has_moved && opcode_sets_frame(&at))
            return FRAME_STAGE_PUSHED;
        if (!has_moved && at.kind == OPCODE_PUSH && at.source == REGISTER_BP)
            return FRAME_STAGE_BARE;
        if (relies_on_frame(&at) || (at.kind >= OPCODE_CALL && at.kind != OPCODE_BRANCH))
            break;
        if (moves_stack(&at)) {
            first_move = has_moved ? first_move : at;
            last_move = at;
        }
        address = successor(code, &at);
    }
    return FRAME_STAGE_FRAMED;
}
