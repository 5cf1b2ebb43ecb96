/* Reads the offsets in g and m out of the instructions that use them, since a stripped binary
 * describes them nowhere. The functions are in Go's src/runtime/asm_amd64.s, sys_linux_amd64.s and
 * their i386 twins. runtime.systemstack loads the stack pointer twice:
 *
 *   SP = g.m.g0.sched.sp
 *   SP = g.m.curg.sched.sp */
#include "arch/go_frames.h"

#include "arch/x86/decoder.h"
#include "base/compiler.h"

enum {
    FIELDS_TO_STACK_POINTER = 3,
    MAX_LOADS = GO_MAX_THREAD_LOADS + FIELDS_TO_STACK_POINTER,
    MAX_FUNCTION_BYTES = 1024,
    MAX_FIELD_OFFSET = 16 * 1024,
};

enum origin {
    FROM_UNKNOWN,
    FROM_CONSTANT, /* `number` */
    FROM_GLOBAL,   /* the word at the address `number` */
    FROM_THREAD,   /* the thread pointer, plus the word at `number` unless that is 0 */
    FROM_STACK,    /* an address in the frame */
};

/* What a register holds: the result of these loads, one after the other. */
struct value {
    enum origin origin;
    uint64_t number;
    size_t count;
    int32_t loads[MAX_LOADS];
};

struct reader {
    struct code *code;
    struct value registers[REGISTER_COUNT + 1]; /* with X86_NO_REGISTER, which stays unknown */
};

static struct value load_from(struct value base, int32_t offset)
{
    if (base.count == MAX_LOADS)
        return (struct value){0};
    base.loads[base.count++] = offset;
    return base;
}

static struct value loaded_value(const struct reader *self, const struct x86_encoding *encoding,
                                 uint64_t next)
{
    struct value base = self->registers[encoding->base];
    int32_t offset = encoding->displacement;
    bool has_base = encoding->base != X86_NO_REGISTER;
    if (encoding->scale)
        return (struct value){0};
    if (!encoding->is_thread_relative && !has_base)
        return (struct value){FROM_GLOBAL,
                              .number = (encoding->word_size == 8 ? next : 0) + (uint64_t)offset};
    if (!encoding->is_thread_relative && base.origin == FROM_CONSTANT)
        return (struct value){FROM_GLOBAL, .number = (uint32_t)(base.number + (uint64_t)offset)};
    if (!encoding->is_thread_relative)
        return load_from(base, offset);
    struct value thread = {.origin = FROM_THREAD};
    if (!has_base || base.origin == FROM_CONSTANT)
        return load_from(thread, (int32_t)(base.number + (uint64_t)offset));
    thread.number = base.number;
    return base.origin == FROM_GLOBAL && !base.count ? load_from(thread, offset)
                                                     : (struct value){0};
}

/* Position-independent i386 code calls `mov (%esp), reg; ret` to learn its own address. */
static void follow_call(struct reader *self, const struct x86_instruction *call)
{
    struct x86_instruction first = x86_decode(self->code, call->target);
    if (first.kind == X86_LOAD && first.base == REGISTER_SP && !first.amount &&
        x86_decode(self->code, first.next).kind == X86_RETURN)
        self->registers[first.destination] = (struct value){FROM_CONSTANT, .number = call->next};
}

static struct value sum_of(const struct reader *self, const struct x86_instruction *at)
{
    struct value value = self->registers[at->source];
    if (at->source == REGISTER_SP)
        return (struct value){.origin = FROM_STACK};
    if (value.origin == FROM_CONSTANT)
        value.number += (uint64_t)at->amount;
    else if (at->amount)
        value = (struct value){0};
    return value;
}

/* Branches are ignored: the paths that matter run straight on. */
static struct x86_instruction step(struct reader *self, uint64_t address)
{
    struct x86_instruction at = x86_decode(self->code, address);
    struct cursor bytes = self->code->at(self->code, address);
    struct x86_encoding encoding;
    if (!x86_encoding_read(bytes.next, bytes.left, self->code->word_size, &encoding))
        return at;
    bool moves_to_rm = at.opcode == 0xc7 && encoding.rm != X86_NO_REGISTER;
    struct value constant = {FROM_CONSTANT, .number = (uint64_t)encoding.immediate};
    if (at.kind == X86_LOAD) {
        self->registers[at.destination] = loaded_value(self, &encoding, at.next);
    } else if (at.kind == X86_SUM) {
        self->registers[at.destination] = sum_of(self, &at);
    } else if (at.kind == X86_CALL) {
        follow_call(self, &at);
    } else if (moves_to_rm || (at.opcode & ~7U) == 0xb8) { /* MOV of a constant */
        self->registers[moves_to_rm ? encoding.rm : x86_embedded_register(&encoding)] = constant;
    } else {
        for (uint32_t left = at.written; left; left &= left - 1)
            self->registers[__builtin_ctz(left)] = (struct value){0};
    }
    return at;
}

static bool is_field(int32_t offset)
{
    return offset >= 0 && offset < MAX_FIELD_OFFSET;
}

static bool take_layout(const struct value *system, const struct value *goroutine,
                        struct go_layout *layout)
{
    if (system->origin != FROM_THREAD || system->count <= FIELDS_TO_STACK_POINTER ||
        goroutine->count != system->count)
        return false;
    size_t count = system->count - FIELDS_TO_STACK_POINTER;
    const int32_t *fields = system->loads + count, *others = goroutine->loads + count;
    *layout = (struct go_layout){.thread_load_count = (uint8_t)count,
                                 .thread_offset_at = system->number,
                                 .g_m = fields[0],
                                 .g_sched_sp = fields[2],
                                 .m_g0 = fields[1],
                                 .m_curg = others[1]};
    memcpy(layout->thread_loads, system->loads, count * sizeof(*system->loads));
    return fields[0] == others[0] && fields[1] != others[1] && fields[2] == others[2] &&
           is_field(fields[0]) && is_field(fields[1]) && is_field(fields[2]) && is_field(others[1]);
}

bool go_frames_read_layout(struct code *code, uint64_t start, uint64_t end,
                           struct go_layout *layout)
{
    struct reader reader = {.code = code};
    struct value system = {0};
    for (uint64_t address = start; address - start < MIN(end - start, MAX_FUNCTION_BYTES);) {
        struct x86_instruction at = step(&reader, address);
        address = at.next;
        if ((at.kind != X86_LOAD && at.kind != X86_SUM) || at.destination != REGISTER_SP ||
            x86_adjusts_stack(&at))
            continue;
        if (system.count)
            return take_layout(&system, &reader.registers[REGISTER_SP], layout);
        system = reader.registers[REGISTER_SP];
    }
    return false;
}

/* It stores an address of its own frame in one field of the m. */
void go_frames_read_vdso_field(struct code *code, uint64_t start, uint64_t end,
                               struct go_layout *layout)
{
    struct reader reader = {.code = code};
    for (uint64_t address = start; address - start < MIN(end - start, MAX_FUNCTION_BYTES);) {
        struct x86_instruction at = step(&reader, address);
        address = at.next;
        const struct value *base = &reader.registers[at.base];
        const struct value *stored = &reader.registers[at.source];
        if (at.kind == X86_STORE && stored->origin == FROM_STACK && !stored->count && base->count &&
            base->loads[base->count - 1] == layout->g_m && is_field(at.amount)) {
            layout->m_vdso_sp = at.amount;
            return;
        }
    }
}
