#include "runtime/hotspot/unwind_rules.h"

#include "runtime/hotspot/pc_info.h"
#include "runtime/pages.h"
#include "unwind/pe/lookahead.h"
#include "unwind/pe/opcode.h"

enum {
    MAX_PROLOGUE = 512,
    MAX_EPILOGUE = 8, /* instructions */
};

/* No exit is all zeros, so a map can hold one in place of a number. */
union stored_exit {
    struct exit exit;
    uint64_t bits;
};

static struct exit in_prologue(struct pe_code *code, uint32_t address)
{
    int64_t height = code->word_size;
    bool has_saved_frame = false;
    struct opcode at = {0};
    while (at.next < address) {
        uint32_t start = at.next;
        at = opcode_decode(code, start);
        at.next = MAX(at.next, start + 1);
        height += at.kind == OPCODE_PUSH    ? code->word_size
                  : opcode_moves_stack(&at) ? -at.amount
                                            : 0;
        has_saved_frame |=
            (at.kind == OPCODE_PUSH || at.kind == OPCODE_STORE) && at.source == REGISTER_BP;
    }
    return exit_at_height(REGISTER_SP, height, has_saved_frame);
}

/* Only pops, the poll for a safepoint and a check for an exception lie between the freeing of a
 * frame and the return. */
static struct exit in_epilogue(struct pe_code *code, uint32_t address)
{
    int64_t height = code->word_size;
    bool has_saved_frame = false;
    for (unsigned count = 0; count < MAX_EPILOGUE; count++) {
        struct opcode at = opcode_decode(code, address);
        address = at.next;
        if (at.kind == OPCODE_RETURN)
            return exit_at_height(REGISTER_SP, height, has_saved_frame);
        if (at.kind == OPCODE_POP) {
            height += code->word_size;
            has_saved_frame = at.destination == REGISTER_BP;
        } else if (opcode_moves_stack(&at) ||
                   (at.kind != OPCODE_OTHER && at.kind != OPCODE_BRANCH && at.kind != OPCODE_LOAD &&
                    at.kind != OPCODE_SUM && at.kind != OPCODE_PADDING)) {
            break;
        }
    }
    return EXIT_UNKNOWN;
}

static struct exit of_method(struct pe_code *code, const struct blob *blob, uint32_t offset)
{
    if (blob->code + offset >= blob->stubs || !blob->frame_size)
        return exit_at_height(REGISTER_SP, code->word_size, false);
    if (blob->code + offset < blob->frame_complete && offset < MAX_PROLOGUE)
        return in_prologue(code, offset);
    struct exit exit = in_epilogue(code, offset);
    return exit.stack_base == REGISTER_IP ? exit_at_height(REGISTER_SP, blob->frame_size, true)
                                          : exit;
}

static struct exit of_stub(struct pe_code *code, uint32_t offset, bool interrupted)
{
    CLEANUP(map_deinit) struct map unused = {0};
    struct rule rule;
    if (lookahead_find_rule(code, &unused, offset, interrupted, &rule) == LOOKAHEAD_FAILED ||
        rule.cfa.kind != RULE_VALUE_SUM)
        return EXIT_UNKNOWN;
    bool has_saved_frame = false;
    for (const struct rule_value *value = rule.values; value < rule.values + rule.count; value++)
        has_saved_frame |= value->target == REGISTER_BP && value->kind == RULE_VALUE_LOAD &&
                           value->offset == (int64_t)rule.cfa.offset - 2 * code->word_size;
    return exit_at_height(rule.cfa.base, rule.cfa.offset, has_saved_frame);
}

struct exit exit_of_blob(const struct vm *vm, struct blob *blob, uint64_t address, bool interrupted)
{
    if (!interrupted && blob->frame_size)
        return exit_at_height(REGISTER_SP, blob->frame_size, true);
    enum pc_info_kind finding = interrupted ? PC_INFO_EXIT_IF_INTERRUPTED : PC_INFO_EXIT_IF_CALLING;
    union stored_exit stored = {.bits = map_get(&blob->pc_infos, address, finding)};
    if (!stored.bits) {
        CLEANUP(remote_code_deinit)
        struct remote_code code = remote_code_at(vm->process, blob->code);
        uint32_t offset = (uint32_t)(address - blob->code);
        stored.exit = blob->kind == BLOB_STUB ? of_stub(&code.code, offset, interrupted)
                                              : of_method(&code.code, blob, offset);
        map_put(&blob->pc_infos, address, finding, stored.bits);
    }
    return stored.exit;
}

/* pop RETURN; mov rsp, SENDER; jmp RETURN */
static struct exit after_leave(struct pe_code *code)
{
    struct exit exit = exit_at_height(REGISTER_SP, 0, false);
    struct opcode at = opcode_decode(code, 0);
    exit.is_ip_on_top = at.kind == OPCODE_POP;
    if (exit.is_ip_on_top)
        at = opcode_decode(code, at.next);
    if (at.kind == OPCODE_SUM && at.destination == REGISTER_SP && at.source < REGISTER_IP) {
        exit.stack_base = at.source;
        at = opcode_decode(code, at.next);
    }
    if (!exit.is_ip_on_top)
        exit.ip_register = at.source;
    return at.kind == OPCODE_SWITCH && at.source < REGISTER_IP ? exit : EXIT_UNKNOWN;
}

struct exit exit_of_interpreter(const struct vm *vm, struct map *answers, uint64_t address)
{
    union stored_exit stored = {.bits = map_get(answers, address, 0)};
    if (!stored.bits) {
        CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(vm->process, address);
        stored.exit = after_leave(&code.code);
        map_put(answers, address, 0, stored.bits);
    }
    return stored.exit;
}
