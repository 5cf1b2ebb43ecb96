/* The first pass collects the starts that are certain, such as the targets of direct calls. The
 * second splits the code between two of them wherever no path leads on. */
#include "arch/function_bounds.h"

#include "arch/x86/decoder.h"
#include "base/map.h"

enum {
    FUNCTION_ALIGNMENT = 16,
    MAX_CASES = 4096,
    TABLE_ENTRY_SIZE = 4,
};

struct call {
    uint32_t target;
    uint32_t resumes; /* the first instruction after it that is no padding */
};

typedef ARRAY(struct call) call_list;

struct sweep {
    struct function_scan *scan;
    struct code *code;
    inferred_function_list *functions;
    struct map never_returns; /* by a function's address */
};

/* What the second pass knows of the function that it is in. */
struct function_state {
    uint32_t reach;      /* the farthest target of its branches and switches */
    uint32_t jump_reach; /* and of the jumps that do not look like tail calls */
    uint32_t table;      /* its first table of cases in the code, or 0 */
    bool has_frame;
};

static bool is_padding(const struct sweep *sweep, uint32_t at,
                       const struct x86_instruction *instruction)
{
    return instruction->kind == X86_NOP ||
           (instruction->kind == X86_TRAP && X86_MATCHES(sweep->code, at, "\xcc"));
}

static void find_calls(struct sweep *sweep, struct code_range range, call_list *calls)
{
    for (uint32_t at = range.address; at - range.address < range.size;) {
        struct x86_instruction instruction = x86_decode(sweep->code, at);
        struct call *last = calls->count ? &calls->items[calls->count - 1] : NULL;
        if (last && last->resumes == at && is_padding(sweep, at, &instruction))
            last->resumes = (uint32_t)instruction.next;
        if (instruction.kind == X86_CALL && instruction.target) {
            array_push(&sweep->scan->known, (uint32_t)instruction.target);
            array_push(calls,
                       (struct call){(uint32_t)instruction.target, (uint32_t)instruction.next});
        }
        /* One breakpoint may follow a call that never returns. Several lie between functions. */
        if (instruction.kind == X86_TRAP && X86_MATCHES(sweep->code, at - 1, "\xcc\xcc") &&
            !X86_MATCHES(sweep->code, at + 1, "\xcc"))
            array_push(&sweep->scan->known, at + 1);
        at = (uint32_t)instruction.next;
    }
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void find_known_starts(struct sweep *sweep)
{
    AUTO_ARRAY call_list calls = {0};
    array_each (range, &sweep->scan->ranges)
        find_calls(sweep, *range, &calls);
    array_sort(&sweep->scan->known, compare_addresses);
    /* A call that is the last instruction of any function shows that its callee never returns. */
    array_each (call, &calls) {
        if (bsearch(&call->resumes, sweep->scan->known.items, sweep->scan->known.count,
                    sizeof(uint32_t), compare_addresses))
            map_put(&sweep->never_returns, call->target, 0, true);
    }
}

/* For `jmp [table + 4 * register]`: FF 24, a SIB byte without a base, and the table. */
static void follow_switch(struct sweep *sweep, uint32_t at, uint32_t start, uint32_t end,
                          struct function_state *state)
{
    struct cursor operand = sweep->code->at(sweep->code, at + 2);
    if (!X86_MATCHES(sweep->code, at, "\xff\x24") || (cursor_u8(&operand) & 0xc7) != 0x85)
        return;
    uint32_t base = sweep->scan->preferred_base, table = cursor_u32(&operand) - base;
    if (table > at && table < end)
        state->table = state->table ? MIN(state->table, table) : table;
    struct cursor cases = sweep->code->at(sweep->code, table);
    for (size_t count = 0; count < MAX_CASES && sweep->scan->cases_left;
         count++, sweep->scan->cases_left--) {
        uint32_t target = cursor_u32(&cases) - base;
        if (target < start || target >= end)
            break;
        state->reach = MAX(state->reach, target);
    }
}

/* push ebp; mov ebp, esp in either encoding; or mov edi, edi; push ebp */
static bool has_prologue(const struct sweep *sweep, uint32_t at)
{
    return X86_MATCHES(sweep->code, at, "\x55\x8b\xec") ||
           X86_MATCHES(sweep->code, at, "\x55\x89\xe5") ||
           X86_MATCHES(sweep->code, at, "\x8b\xff\x55");
}

static bool ends_frame(const struct x86_instruction *instruction)
{
    return instruction->kind == X86_POP || instruction->kind == X86_LEAVE ||
           (x86_adjusts_stack(instruction) && instruction->amount > 0);
}

static struct inferred_function *current(const struct sweep *sweep)
{
    return &sweep->functions->items[sweep->functions->count - 1];
}

static void begin_function(struct sweep *sweep, uint32_t at, struct function_state *state)
{
    array_push(sweep->functions, (struct inferred_function){at, UINT32_MAX});
    *state = (struct function_state){0};
}

static void mark_uncertain_from(struct sweep *sweep, uint32_t at)
{
    current(sweep)->certain_end = MIN(current(sweep)->certain_end, at);
}

/* Code that jumps back into the middle of a function is a part of that function. */
static void rejoin(struct sweep *sweep, uint32_t target, struct function_state *state)
{
    const struct inferred_function *functions = sweep->functions->items;
    size_t count = array_count_up_to(sweep->functions, target);
    if (count == sweep->functions->count || functions[count - 1].address == target)
        return;
    uint32_t first_part = (uint32_t)functions[count].address;
    sweep->functions->count = count;
    mark_uncertain_from(sweep, first_part);
    state->has_frame = true;
}

/* `last` is the instruction before, not counting padding. */
static void check_boundary(struct sweep *sweep, uint32_t at, const struct x86_instruction *last,
                           struct function_state *state)
{
    if (at <= state->reach || (x86_falls_through(last) && last->kind != X86_CALL))
        return;
    bool is_padded = last->next != at;
    bool is_cut_off =
        last->kind != X86_CALL || map_get(&sweep->never_returns, (uint32_t)last->target, 0) ||
        (is_padded && (at % FUNCTION_ALIGNMENT == 0 || X86_MATCHES(sweep->code, at - 1, "\xcc")));
    if (has_prologue(sweep, at) || (is_cut_off && at > state->jump_reach))
        begin_function(sweep, at, state);
    else if (is_cut_off || is_padded)
        mark_uncertain_from(sweep, at);
}

static void split(struct sweep *sweep, uint32_t start, uint32_t end, bool is_known)
{
    struct function_state state;
    begin_function(sweep, start, &state);
    /* Otherwise it may begin with the padding after a listed function. */
    struct x86_instruction last = {is_known ? X86_OTHER : X86_TRAP, .next = start};
    state.reach = start;
    for (uint32_t at = start; at < end;) {
        if (state.table && at >= state.table) {
            uint32_t base = sweep->scan->preferred_base;
            struct cursor cases = sweep->code->at(sweep->code, at = state.table);
            while (at < end && cursor_u32(&cases) - base - start < end - start)
                at += TABLE_ENTRY_SIZE;
            state = (struct function_state){0};
            last = (struct x86_instruction){X86_TRAP, .next = at};
            continue;
        }
        struct x86_instruction instruction = x86_decode(sweep->code, at);
        if (is_padding(sweep, at, &instruction)) {
            at = (uint32_t)instruction.next;
            continue;
        }
        check_boundary(sweep, at, &last, &state);
        state.has_frame |= instruction.kind == X86_PUSH || x86_adjusts_stack(&instruction);
        bool stays =
            instruction.kind != X86_CALL && instruction.target > start && instruction.target < end;
        if (stays && instruction.target < at)
            rejoin(sweep, (uint32_t)instruction.target, &state);
        else if (stays && instruction.kind == X86_BRANCH)
            state.reach = MAX(state.reach, (uint32_t)instruction.target);
        else if (stays && state.has_frame && !ends_frame(&last))
            state.jump_reach = MAX(state.jump_reach, (uint32_t)instruction.target);
        if (instruction.kind == X86_INDIRECT_JUMP && sweep->code->word_size == 4)
            follow_switch(sweep, at, start, end, &state);
        last = instruction;
        at = (uint32_t)instruction.next;
    }
}

void function_scan_run(struct function_scan *scan, inferred_function_list *functions)
{
    struct sweep sweep = {scan, scan->code, .functions = functions};
    find_known_starts(&sweep);
    size_t next = 0;
    array_each (range, &scan->ranges) {
        for (uint32_t at = range->address, end = at + range->size; at < end;) {
            while (next < scan->known.count && scan->known.items[next] <= at)
                next++;
            uint32_t stop = next < scan->known.count ? MIN(scan->known.items[next], end) : end;
            split(&sweep, at, stop, next && scan->known.items[next - 1] == at);
            at = stop;
        }
    }
    map_deinit(&sweep.never_returns);
}
