#include "arch/thread_local_access.h"

#include "arch/x86/decoder.h"

enum {
    MAX_INSTRUCTIONS = 48,
    OPCODE_LOAD = 0x8b,
    OPCODE_LEA = 0x8d,
    OPCODE_SET = 0xc7,
    OPCODE_SET_REGISTER = 0xb8,
    TEB_BLOCKS_OFFSET = 0x58, /* ThreadLocalStoragePointer, in winternl.h's TEB */
};

enum meaning {
    UNKNOWN,
    SLOT_ADDRESS,
    RELATIVE_PLACE, /* of a variable, from the thread pointer */
    ABSOLUTE_PLACE,
};

struct value {
    enum meaning meaning;
    struct thread_local_access access;
};

static struct value place(enum meaning meaning, enum thread_local_model model, uint64_t slot,
                          int64_t offset)
{
    return (struct value){meaning, {model, slot, offset}};
}

/* The address of the memory operand. `values` has an unknown one for X86_NO_REGISTER. */
static struct value operand_of(const struct x86_encoding *encoding, const struct value *values,
                               uint64_t next)
{
    if (encoding->scale || encoding->rm != X86_NO_REGISTER)
        return (struct value){0};
    if (encoding->base == X86_NO_REGISTER)
        return encoding->is_thread_relative
                   ? place(ABSOLUTE_PLACE, THREAD_LOCAL_EXEC, 0, encoding->displacement)
                   : place(SLOT_ADDRESS, THREAD_LOCAL_NONE, next + (uint64_t)encoding->displacement,
                           0);
    struct value sum = values[encoding->base];
    if (sum.meaning != (encoding->is_thread_relative ? RELATIVE_PLACE : ABSOLUTE_PLACE))
        return (struct value){0};
    sum.meaning = ABSOLUTE_PLACE;
    sum.access.offset += encoding->displacement;
    return sum;
}

/* What __tls_get_addr or a descriptor's resolver returns. */
static struct value result_of_call(const struct x86_encoding *encoding, const struct value *values)
{
    if (encoding->base == REGISTER_AX && values[REGISTER_AX].meaning == SLOT_ADDRESS)
        return place(RELATIVE_PLACE, THREAD_LOCAL_DESCRIPTOR, values[REGISTER_AX].access.slot, 0);
    if (values[REGISTER_DI].meaning == SLOT_ADDRESS)
        return place(ABSOLUTE_PLACE, THREAD_LOCAL_DYNAMIC, values[REGISTER_DI].access.slot, 0);
    return (struct value){0};
}

/* The thread's control block lies from the thread pointer up, and begins with its own address. */
static bool is_in_control_block(struct value address)
{
    return address.access.model == THREAD_LOCAL_EXEC && address.access.offset >= 0;
}

static struct value loaded_from(struct value address)
{
    if (address.meaning == SLOT_ADDRESS)
        return place(RELATIVE_PLACE, THREAD_LOCAL_INITIAL_EXEC, address.access.slot, 0);
    return is_in_control_block(address) && !address.access.offset ? address : (struct value){0};
}

static bool is_wide(const struct x86_encoding *encoding, uint16_t opcode)
{
    return encoding->opcode == opcode && (encoding->rex & X86_REX_W);
}

static void apply(const struct x86_instruction *instruction, const struct x86_encoding *encoding,
                  struct value address, struct value *values)
{
    struct value returned = result_of_call(encoding, values);
    for (unsigned id = 0; id < REGISTER_IP; id++) {
        if (x86_writes(instruction, id))
            values[id] = (struct value){0};
    }
    if (instruction->kind == X86_CALL) {
        values[REGISTER_DI] = (struct value){0};
        values[REGISTER_AX] = returned;
    } else if (is_wide(encoding, OPCODE_LOAD)) {
        values[encoding->reg] = loaded_from(address);
    } else if (is_wide(encoding, OPCODE_LEA)) {
        values[encoding->reg] = address;
    } else if (is_wide(encoding, OPCODE_SET) && encoding->rm != X86_NO_REGISTER) {
        values[encoding->rm] = place(RELATIVE_PLACE, THREAD_LOCAL_EXEC, 0, encoding->immediate);
    }
}

/* Code for Windows loads the TEB's array of blocks and _tls_index, then the block, and then the
 * variable. Microsoft's compiler puts the variable's offset in a register first. */
struct indexed_search {
    struct thread_local_access access;
    bool has_array;
    bool has_block;
    int32_t constant;
};

/* True at the load of the variable. */
static bool search_indexed(struct indexed_search *search, const struct x86_encoding *encoding,
                           struct value address)
{
    bool is_wide_load = is_wide(encoding, OPCODE_LOAD) && encoding->rm == X86_NO_REGISTER;
    if ((encoding->opcode & ~7) == OPCODE_SET_REGISTER)
        search->constant = encoding->immediate;
    else if (encoding->opcode == OPCODE_LOAD && !is_wide_load && address.meaning == SLOT_ADDRESS)
        search->access = (struct thread_local_access){THREAD_LOCAL_INDEXED, address.access.slot, 0};
    else if (is_wide_load && encoding->is_thread_relative)
        search->has_array = encoding->displacement == TEB_BLOCKS_OFFSET;
    else if (is_wide_load && encoding->scale == 8)
        search->has_block = search->has_array && search->access.slot;
    else if (is_wide_load && search->has_block && encoding->base != REGISTER_SP)
        search->access.offset = encoding->scale ? search->constant : encoding->displacement;
    return search->access.offset;
}

static uint64_t body_of(struct code *code, uint64_t function)
{
    struct x86_instruction first = x86_decode(code, function);
    if (first.kind == X86_NOP)
        first = x86_decode(code, first.next);
    return first.kind == X86_JUMP ? first.target : function;
}

struct thread_local_access thread_local_first_load(struct code *code, uint64_t function)
{
    struct value values[REGISTER_COUNT + 1] = {0};
    struct indexed_search indexed = {0};
    uint64_t at = body_of(code, function);
    for (int count = 0; count < MAX_INSTRUCTIONS && code->word_size == 8; count++) {
        struct x86_instruction instruction = x86_decode(code, at);
        struct cursor bytes = code->at(code, at);
        struct x86_encoding encoding;
        if (!x86_falls_through(&instruction) ||
            !x86_encoding_read(bytes.next, bytes.left, code->word_size, &encoding))
            break;
        at = instruction.next;
        struct value address = operand_of(&encoding, values, at);
        if (is_wide(&encoding, OPCODE_LOAD) && address.meaning == ABSOLUTE_PLACE &&
            !is_in_control_block(address))
            return address.access;
        if (search_indexed(&indexed, &encoding, address))
            return indexed.access;
        apply(&instruction, &encoding, address, values);
    }
    return (struct thread_local_access){0};
}
