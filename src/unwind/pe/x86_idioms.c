#include "unwind/pe/x86_idioms.h"

#include "base/compiler.h"

enum {
    MAX_SETUP_STEPS = 6,
    MAX_SETUP_SIZE = 24,
    PROLOGUE_REACH = 16384,
    MAX_PROLOGUES_TRIED = 3,
    MAX_PROBE_SIZE = 64,
    MAX_SWEEP = 65536,
    MAX_PUSHED = 1 << 24,
    BYTE_PUSH_EBP = 0x55,
    BYTE_PUSH_SMALL = 0x6a,
    BYTE_PUSH_LARGE = 0x68,
};

/* A question mark stands for any byte. */
static bool has_bytes(struct pe_code *code, uint32_t address, const char *pattern, size_t size)
{
    struct cursor bytes = code->at(code, address);
    for (size_t index = 0; index < size; index++) {
        if (cursor_u8(&bytes) != (uint8_t)pattern[index] && pattern[index] != '?')
            return false;
    }
    return !bytes.failed;
}

#define HAS_BYTES(code, address, pattern) has_bytes(code, address, pattern, sizeof(pattern) - 1)

/* MSVC's functions with handlers leave it to a helper such as __SEH_prolog4, which points EBP into
 * the words that they pushed. */
static bool is_frame_helper(struct pe_code *code, uint32_t function)
{
    struct opcode at = {.next = function};
    for (unsigned count = 0; count < 2 * MAX_SETUP_STEPS && at.kind < OPCODE_CALL; count++) {
        struct opcode before = at;
        at = opcode_decode(code, at.next);
        if (before.kind == OPCODE_STORE && before.source == REGISTER_BP && at.kind == OPCODE_SUM &&
            at.destination == REGISTER_BP && at.source == REGISTER_SP && at.amount == before.amount)
            return true;
    }
    return false;
}

uint32_t x86_frame_setup(struct pe_code *code, uint32_t start)
{
    /* The `mov edi, edi` that leaves room for a patch. */
    struct opcode at = opcode_decode(code, HAS_BYTES(code, start, "\x8b\xff") ? start + 2 : start);
    if (at.kind != OPCODE_PUSH)
        return 0;
    if (at.source == OPCODE_NO_REGISTER) {
        at = opcode_decode(code, opcode_decode(code, at.next).next);
        return at.kind == OPCODE_CALL && at.target && is_frame_helper(code, at.target) ? at.next
                                                                                       : 0;
    }
    bool is_saved = at.source == REGISTER_BP;
    for (unsigned count = 0; is_saved && count < MAX_SETUP_STEPS; count++) {
        at = opcode_decode(code, at.next);
        if (opcode_sets_frame(&at))
            return at.next;
        is_saved = at.kind == OPCODE_OTHER ||
                   ((at.kind == OPCODE_SUM || at.kind == OPCODE_LOAD) &&
                    at.destination != REGISTER_SP && at.destination != REGISTER_BP);
    }
    return 0;
}

bool x86_ends_frame_setup(struct pe_code *code, uint32_t address, uint32_t next)
{
    for (uint32_t back = 1; back <= MAX_SETUP_SIZE; back++) {
        if (x86_frame_setup(code, address - back) == next)
            return true;
    }
    return false;
}

struct flow x86_flow_from_frame_setup(struct pe_code *code, uint32_t address)
{
    struct flow nearest = {0};
    unsigned tried = 0;
    for (uint32_t back = 1; back <= PROLOGUE_REACH && tried < MAX_PROLOGUES_TRIED; back++) {
        struct cursor bytes = code->at(code, address - back);
        uint8_t byte = cursor_u8(&bytes);
        if (bytes.failed)
            break;
        if (byte != BYTE_PUSH_EBP && byte != BYTE_PUSH_SMALL && byte != BYTE_PUSH_LARGE)
            continue;
        uint32_t body = x86_frame_setup(code, address - back);
        if (!body || body > address)
            continue;
        struct flow flow = flow_towards(code, body, address, true);
        if (flow.reached)
            return flow;
        if (!tried++)
            nearest = flow;
    }
    return nearest;
}

bool x86_skip_system_call(struct pe_code *code, uint32_t *address)
{
    /* mov eax, NUMBER; mov edx, GATE; call edx, or call [edx] */
    if (HAS_BYTES(code, *address - 12, "\xb8????\xba????\xff?"))
        return opcode_decode(code, *address).kind == OPCODE_RETURN;
    /* call fs:[0xc0], which before Windows 8 comes back without popping its return address */
    if (!HAS_BYTES(code, *address - 7, "\x64\xff\x15\xc0\0\0\0"))
        return false;
    struct opcode next = opcode_decode(code, *address);
    if (opcode_moves_stack(&next))
        *address = next.next;
    return true;
}

static bool is_probe(struct pe_code *code, uint32_t function)
{
    /* push ecx; lea ecx, [esp + N]; and then MSVC's sub ecx, eax or MinGW's cmp eax, PAGE */
    return HAS_BYTES(code, function, "\x51\x8d\x4c\x24?\x2b\xc8") ||
           HAS_BYTES(code, function, "\x51\x8d\x4c\x24\x08\x3d\0\x10\0\0");
}

bool x86_calls_probe(struct pe_code *code, uint32_t callee, uint32_t next, int32_t *size)
{
    struct cursor operand = code->at(code, next - 9);
    uint32_t amount = cursor_u32(&operand);
    /* mov eax, SIZE; call PROBE */
    *size = HAS_BYTES(code, next - 10, "\xb8") && amount <= MAX_PUSHED ? (int32_t)amount : -1;
    return is_probe(code, callee);
}

bool x86_is_in_probe(struct pe_code *code, uint32_t address, int32_t *height)
{
    uint32_t start = address;
    while (!is_probe(code, start)) {
        if (address - --start > MAX_PROBE_SIZE)
            return false;
    }
    *height = 0;
    bool has_grown = false;
    for (struct opcode at = {.next = start}; at.next < address;) {
        at = opcode_decode(code, at.next);
        *height += at.kind == OPCODE_PUSH ? 4 : at.kind == OPCODE_POP ? -4 : 0;
        has_grown |= at.kind == OPCODE_SUM && at.destination == REGISTER_SP;
        /* MSVC's loop lies after its return. */
        if (at.kind == OPCODE_RETURN) {
            *height = 4;
            has_grown = false;
        }
    }
    *height = has_grown ? -1 : *height;
    return flow_towards(code, start, address, false).reached;
}

static int64_t bytes_after_call(struct pe_code *code, struct map *dropped,
                                const struct opcode *call, int64_t bytes, bool is_prologue)
{
    int32_t count;
    if (x86_calls_probe(code, call->target, call->next, &count))
        return bytes + MAX(count, 0);
    count = flow_dropped_bytes(code, dropped, call->target);
    if (count >= 0 || is_prologue)
        return bytes - MAX(count, 0);
    /* Where the arguments have a fixed place, the caller takes back what the callee dropped. */
    struct opcode next = opcode_decode(code, call->next);
    return opcode_moves_stack(&next) ? MIN(next.amount, MAX(bytes, 0)) : 0;
}

struct x86_pushes x86_count_pushes(struct pe_code *code, struct map *dropped, uint32_t start,
                                   uint32_t goal, bool is_prologue)
{
    struct x86_pushes pushes = {0};
    CLEANUP(map_deinit) struct map at_labels = {0}; /* one more than the bytes */
    int64_t bytes = 0;
    for (uint32_t address = start; goal - address < MAX_SWEEP;) {
        /* A jump knows better than a call that may never return. */
        uint64_t at_label = map_get(&at_labels, address, 0);
        if (at_label)
            bytes = (int64_t)at_label - 1;
        struct opcode at = opcode_decode(code, address);
        if (at.next > goal) {
            pushes.bytes = (int32_t)bytes;
            break;
        }
        address = at.next;
        if (at.kind == OPCODE_CALL) {
            bytes = bytes_after_call(code, dropped, &at, MAX(bytes, 0), is_prologue);
            continue;
        }
        bytes += at.kind == OPCODE_PUSH ? 4 : at.kind == OPCODE_POP ? -4 : 0;
        bytes -= opcode_moves_stack(&at) ? at.amount : 0;
        if (bytes < 0 || bytes > MAX_PUSHED)
            bytes = 0;
        if (at.kind == OPCODE_PUSH && at.source <= REGISTER_DI && !pushes.depths[at.source])
            pushes.depths[at.source] = (int32_t)bytes;
        if (at.target > address)
            map_put(&at_labels, at.target, 0, (uint64_t)bytes + 1);
        if (at.kind >= OPCODE_JUMP)
            bytes = 0;
    }
    return pushes;
}
