#include "arch/x86/pe/idioms.h"

#include "arch/x86/decoder.h"
#include "arch/x86/pe/control_flow.h"
#include "base/compiler.h"

enum {
    MAX_SETUP_INSTRUCTIONS = 6,
    MAX_SETUP_SIZE = 24,
    MAX_BYTES_TO_PROLOGUE = 16384,
    MAX_PROLOGUES_TRIED = 3,
    MAX_PROBE_SIZE = 64,
    MAX_SWEEP_BYTES = 65536,
    MAX_PUSHED_BYTES = 1 << 24,
    BYTE_PUSH_EBP = 0x55,
    BYTE_PUSH_SMALL = 0x6a,
    BYTE_PUSH_LARGE = 0x68,
};

/* MSVC's functions with handlers leave it to a helper such as __SEH_prolog4, which points EBP into
 * the words that they pushed. */
static bool is_frame_helper(struct code *code, uint64_t function)
{
    struct x86_instruction at = {.next = function};
    for (unsigned count = 0; count < 2 * MAX_SETUP_INSTRUCTIONS && x86_is_straight(&at); count++) {
        struct x86_instruction before = at;
        at = x86_decode(code, at.next);
        if (before.kind == X86_STORE && before.source == REGISTER_BP && at.kind == X86_SUM &&
            at.destination == REGISTER_BP && at.source == REGISTER_SP && at.amount == before.amount)
            return true;
    }
    return false;
}

uint64_t x86_frame_setup(struct code *code, uint64_t start)
{
    /* The `mov edi, edi` that leaves room for a patch. */
    struct x86_instruction at =
        x86_decode(code, X86_MATCHES(code, start, "\x8b\xff") ? start + 2 : start);
    if (at.kind != X86_PUSH)
        return 0;
    if (at.source == X86_NO_REGISTER) {
        at = x86_decode(code, x86_decode(code, at.next).next);
        return at.kind == X86_CALL && at.target && is_frame_helper(code, at.target) ? at.next : 0;
    }
    bool is_saved = at.source == REGISTER_BP;
    for (unsigned count = 0; is_saved && count < MAX_SETUP_INSTRUCTIONS; count++) {
        at = x86_decode(code, at.next);
        if (x86_sets_frame_pointer(&at))
            return at.next;
        is_saved = (at.kind == X86_OTHER || at.kind == X86_SUM || at.kind == X86_LOAD) &&
                   !x86_writes(&at, REGISTER_SP) && !x86_writes(&at, REGISTER_BP);
    }
    return 0;
}

bool x86_ends_frame_setup(struct code *code, uint64_t address, uint64_t next)
{
    for (uint32_t back = 1; back <= MAX_SETUP_SIZE; back++) {
        if (x86_frame_setup(code, address - back) == next)
            return true;
    }
    return false;
}

struct reachability x86_reach_from_frame_setup(struct code *code, uint64_t address)
{
    struct reachability nearest = {0};
    unsigned tried = 0;
    for (uint32_t back = 1; back <= MAX_BYTES_TO_PROLOGUE && tried < MAX_PROLOGUES_TRIED; back++) {
        struct cursor bytes = code->at(code, address - back);
        uint8_t byte = cursor_u8(&bytes);
        if (bytes.failed)
            break;
        if (byte != BYTE_PUSH_EBP && byte != BYTE_PUSH_SMALL && byte != BYTE_PUSH_LARGE)
            continue;
        uint64_t body = x86_frame_setup(code, address - back);
        if (!body || body > address)
            continue;
        struct reachability flow = x86_reach_within_frame(code, body, address);
        if (flow.is_reached)
            return flow;
        if (!tried++)
            nearest = flow;
    }
    return nearest;
}

bool x86_skip_system_call(struct code *code, uint64_t *address)
{
    /* mov eax, NUMBER; mov edx, GATE; call edx, or call [edx] */
    if (X86_MATCHES(code, *address - 12, "\xb8????\xba????\xff?"))
        return x86_decode(code, *address).kind == X86_RETURN;
    /* call fs:[0xc0], which before Windows 8 comes back without popping its return address */
    if (!X86_MATCHES(code, *address - 7, "\x64\xff\x15\xc0\0\0\0"))
        return false;
    struct x86_instruction next = x86_decode(code, *address);
    if (x86_adjusts_stack(&next))
        *address = next.next;
    return true;
}

static bool is_probe(struct code *code, uint64_t function)
{
    /* push ecx; lea ecx, [esp + N]; and then MSVC's sub ecx, eax or MinGW's cmp eax, PAGE */
    return X86_MATCHES(code, function, "\x51\x8d\x4c\x24?\x2b\xc8") ||
           X86_MATCHES(code, function, "\x51\x8d\x4c\x24\x08\x3d\0\x10\0\0");
}

bool x86_calls_probe(struct code *code, uint64_t callee, uint64_t next, int32_t *size)
{
    struct cursor operand = code->at(code, next - 9);
    uint32_t amount = cursor_u32(&operand);
    /* mov eax, SIZE; call PROBE */
    *size =
        X86_MATCHES(code, next - 10, "\xb8") && amount <= MAX_PUSHED_BYTES ? (int32_t)amount : -1;
    return is_probe(code, callee);
}

bool x86_is_in_probe(struct code *code, uint64_t address, int32_t *height)
{
    uint64_t start = address;
    while (!is_probe(code, start)) {
        if (address - --start > MAX_PROBE_SIZE)
            return false;
    }
    *height = 0;
    bool has_grown = false;
    for (struct x86_instruction at = {.next = start}; at.next < address;) {
        at = x86_decode(code, at.next);
        *height += at.kind == X86_PUSH ? 4 : at.kind == X86_POP ? -4 : 0;
        has_grown |= (at.kind == X86_SUM || at.kind == X86_OTHER) && x86_writes(&at, REGISTER_SP);
        /* MSVC's loop lies after its return. */
        if (at.kind == X86_RETURN) {
            *height = 4;
            has_grown = false;
        }
    }
    *height = has_grown ? -1 : *height;
    return pe_rules_reach(code, start, address).is_reached;
}

static int64_t bytes_after_call(struct pe_rules *rules, const struct x86_instruction *call,
                                int64_t bytes, bool is_prologue)
{
    struct code *code = rules->code;
    int32_t count;
    if (x86_calls_probe(code, call->target, call->next, &count))
        return bytes + MAX(count, 0);
    count = x86_dropped_bytes(rules, call->target);
    if (count >= 0 || is_prologue)
        return bytes - MAX(count, 0);
    /* Where the arguments have a fixed place, the caller takes back what the callee dropped. */
    struct x86_instruction next = x86_decode(code, call->next);
    return x86_adjusts_stack(&next) ? MIN(next.amount, MAX(bytes, 0)) : 0;
}

struct x86_pushes x86_count_pushes(struct pe_rules *rules, uint64_t start, uint64_t goal,
                                   bool is_prologue)
{
    struct x86_pushes pushes = {0};
    CLEANUP(map_deinit) struct map at_labels = {0}; /* one more than the bytes */
    int64_t bytes = 0;
    for (uint64_t address = start; goal - address < MAX_SWEEP_BYTES;) {
        /* The depth at a jump to here is surer than that after a call, which may never return. */
        uint64_t at_label = map_get(&at_labels, address, 0);
        if (at_label)
            bytes = (int64_t)at_label - 1;
        struct x86_instruction at = x86_decode(rules->code, address);
        if (at.next > goal) {
            pushes.bytes = (int32_t)bytes;
            break;
        }
        address = at.next;
        if (at.kind == X86_CALL) {
            bytes = bytes_after_call(rules, &at, MAX(bytes, 0), is_prologue);
            continue;
        }
        bytes += at.kind == X86_PUSH ? 4 : at.kind == X86_POP ? -4 : 0;
        bytes -= x86_adjusts_stack(&at) ? at.amount : 0;
        if (bytes < 0 || bytes > MAX_PUSHED_BYTES)
            bytes = 0;
        if (at.kind == X86_PUSH && at.source <= REGISTER_DI && !pushes.depths[at.source])
            pushes.depths[at.source] = (int32_t)bytes;
        if (at.target > address)
            map_put(&at_labels, at.target, 0, (uint64_t)bytes + 1);
        if (!x86_falls_through(&at))
            bytes = 0;
    }
    return pushes;
}
