/* The first pass collects the starts that are certain: exports, and the targets of direct calls.
 * The second splits the code between two of them wherever no path leads on. */
#include "symbol/pe/function_starts.h"

#include "base/map.h"
#include "format/pe/pe_exports.h"
#include "format/pe/pe_thunks.h"
#include "symbol/pe/image_code.h"
#include "symbol/range_index.h"
#include "unwind/pe/opcode.h"

enum {
    BREAKPOINT = 0xcc,
    FUNCTION_ALIGNMENT = 16,
    MAX_CASES = 4096,
    TABLE_ENTRY_SIZE = 4,
};

typedef ARRAY(struct pe_range) range_list;

struct call {
    uint32_t target;
    uint32_t resumes; /* the first instruction after it that is no padding */
};

typedef ARRAY(struct call) call_list;

struct sweep {
    struct image_code code;
    const struct pe_file *image;
    struct function_starts *starts;
    ARRAY(uint32_t) known;
    struct map never_returns; /* by a function's address */
    size_t cases_left;        /* bounds the work that tables which overlap can cause */
};

/* What the second pass knows of the function that it is in. */
struct function_state {
    uint32_t reach;      /* the farthest target of its branches and switches */
    uint32_t jump_reach; /* and of the jumps that do not look like tail calls */
    uint32_t table;      /* its first table of cases in the code, or 0 */
    bool has_frame;
};

/* The code outside the exception directory's entries. Sections count once, and in order. */
static range_list list_ranges(const struct pe_file *image)
{
    range_list ranges = {0};
    struct cursor entries = pe_file_directory(image, PE_DIRECTORY_EXCEPTION);
    entries.left = image->word_size == 8 ? entries.left : 0;
    struct pe_function listed = {0};
    uint64_t at = 0, bytes_left = image->size;
    for (size_t index = 0; index < image->section_count; index++) {
        const struct pe_section *section = &image->sections[index];
        uint64_t size = MIN(pe_file_at(image, section->range.address).left, bytes_left);
        uint64_t end = MIN(section->range.address + size, INT32_MAX);
        if (!section->is_code)
            continue;
        bytes_left -= size;
        for (at = MAX(at, section->range.address); at < end;) {
            while (listed.end <= at && entries.left)
                listed = pe_function_read(&entries);
            uint64_t stop = listed.end > at ? MIN(listed.start, end) : end;
            if (stop > at)
                array_push(&ranges, (struct pe_range){(uint32_t)at, (uint32_t)(stop - at)});
            at = stop < end ? MAX(listed.end, stop) : end;
        }
    }
    return ranges;
}

static bool has_bytes(const struct sweep *sweep, uint32_t address, const char *bytes)
{
    struct cursor code = pe_file_at(sweep->image, address);
    return code.left >= strlen(bytes) && memcmp(code.next, bytes, strlen(bytes)) == 0;
}

static bool is_padding(const struct sweep *sweep, uint32_t at, const struct opcode *opcode)
{
    return opcode->kind == OPCODE_PADDING ||
           (opcode->kind == OPCODE_TRAP && has_bytes(sweep, at, "\xcc"));
}

static void find_calls(struct sweep *sweep, struct pe_range range, call_list *calls)
{
    for (uint32_t at = range.address; at - range.address < range.size;) {
        struct opcode opcode = opcode_decode(&sweep->code.code, at);
        struct call *last = calls->count ? &calls->items[calls->count - 1] : NULL;
        if (last && last->resumes == at && is_padding(sweep, at, &opcode))
            last->resumes = opcode.next;
        if (opcode.kind == OPCODE_CALL && opcode.target) {
            array_push(&sweep->known, opcode.target);
            array_push(calls, (struct call){opcode.target, opcode.next});
        }
        /* One breakpoint may follow a call that never returns. Several lie between functions. */
        if (opcode.kind == OPCODE_TRAP && has_bytes(sweep, at - 1, "\xcc\xcc") &&
            !has_bytes(sweep, at + 1, "\xcc"))
            array_push(&sweep->known, at + 1);
        at = opcode.next;
    }
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void find_known_starts(struct sweep *sweep, const range_list *ranges)
{
    const struct pe_file *image = sweep->image;
    struct pe_symbol_list exports = {0};
    pe_exports_read(image, &exports);
    array_each (symbol, &exports.symbols)
        array_push(&sweep->known, (uint32_t)symbol->address);
    array_deinit(&exports.symbols);
    array_push(&sweep->known, image->entry);
    struct pe_range table = pe_thunks_find_table(image);
    for (uint32_t at = table.address, start, target;
         pe_thunks_find(image, table, at, &start, &target); at += PE_THUNK_SIZE) {
        array_push(&sweep->known, start);
        array_push(&sweep->known, target);
    }
    AUTO_ARRAY call_list calls = {0};
    array_each (range, ranges)
        find_calls(sweep, *range, &calls);
    array_sort(&sweep->known, compare_addresses);
    /* A call that is the last instruction of any function shows that its callee never returns. */
    array_each (call, &calls) {
        if (bsearch(&call->resumes, sweep->known.items, sweep->known.count, sizeof(uint32_t),
                    compare_addresses))
            map_put(&sweep->never_returns, call->target, 0, true);
    }
}

/* For `jmp [table + 4 * register]`. */
static void follow_switch(struct sweep *sweep, uint32_t at, uint32_t start, uint32_t end,
                          struct function_state *state)
{
    const struct pe_file *image = sweep->image;
    struct cursor operand = pe_file_at(image, at + 2);
    if (!has_bytes(sweep, at, "\xff\x24") || (cursor_u8(&operand) & 0xc7) != 0x85)
        return;
    uint32_t base = (uint32_t)image->preferred_base, table = cursor_u32(&operand) - base;
    if (table > at && table < end)
        state->table = state->table ? MIN(state->table, table) : table;
    struct cursor cases = pe_file_at(image, table);
    for (size_t count = 0; count < MAX_CASES && sweep->cases_left; count++, sweep->cases_left--) {
        uint32_t target = cursor_u32(&cases) - base;
        if (target < start || target >= end)
            break;
        state->reach = MAX(state->reach, target);
    }
}

static bool has_prologue(const struct sweep *sweep, uint32_t at)
{
    return has_bytes(sweep, at, "\x55\x8b\xec") || has_bytes(sweep, at, "\x55\x89\xe5") ||
           has_bytes(sweep, at, "\x8b\xff\x55");
}

static bool ends_frame(const struct opcode *opcode)
{
    return opcode->kind == OPCODE_POP || opcode->kind == OPCODE_LEAVE ||
           (opcode_moves_stack(opcode) && opcode->amount > 0);
}

static struct inferred_function *current(const struct sweep *sweep)
{
    return &sweep->starts->functions.items[sweep->starts->functions.count - 1];
}

static void begin_function(struct sweep *sweep, uint32_t at, struct function_state *state)
{
    array_push(&sweep->starts->functions, (struct inferred_function){at, UINT32_MAX});
    *state = (struct function_state){0};
}

static void doubt_from(struct sweep *sweep, uint32_t at)
{
    current(sweep)->certain_end = MIN(current(sweep)->certain_end, at);
}

/* Code that jumps back into the middle of a function is a part of that function. */
static void rejoin(struct sweep *sweep, uint32_t target, struct function_state *state)
{
    const struct inferred_function *functions = sweep->starts->functions.items;
    size_t count = array_count_up_to(&sweep->starts->functions, target);
    if (count == sweep->starts->functions.count || functions[count - 1].address == target)
        return;
    uint32_t first_part = (uint32_t)functions[count].address;
    sweep->starts->functions.count = count;
    doubt_from(sweep, first_part);
    state->has_frame = true;
}

/* `last` is the instruction before, not counting padding. */
static void check_boundary(struct sweep *sweep, uint32_t at, const struct opcode *last,
                           struct function_state *state)
{
    if (at <= state->reach || (last->kind < OPCODE_JUMP && last->kind != OPCODE_CALL))
        return;
    bool is_padded = last->next != at;
    bool is_cut_off =
        last->kind != OPCODE_CALL || map_get(&sweep->never_returns, last->target, 0) ||
        (is_padded && (at % FUNCTION_ALIGNMENT == 0 || has_bytes(sweep, at - 1, "\xcc")));
    if (has_prologue(sweep, at) || (is_cut_off && at > state->jump_reach))
        begin_function(sweep, at, state);
    else if (is_cut_off || is_padded)
        doubt_from(sweep, at);
}

static void split(struct sweep *sweep, uint32_t start, uint32_t end, bool is_known)
{
    struct function_state state;
    begin_function(sweep, start, &state);
    /* Otherwise it may begin with the padding after a listed function. */
    struct opcode last = {is_known ? OPCODE_OTHER : OPCODE_TRAP, .next = start};
    state.reach = start;
    for (uint32_t at = start; at < end;) {
        if (state.table && at >= state.table) {
            uint32_t base = (uint32_t)sweep->image->preferred_base;
            struct cursor cases = pe_file_at(sweep->image, at = state.table);
            while (at < end && cursor_u32(&cases) - base - start < end - start)
                at += TABLE_ENTRY_SIZE;
            state = (struct function_state){0};
            last = (struct opcode){OPCODE_TRAP, .next = at};
            continue;
        }
        struct opcode opcode = opcode_decode(&sweep->code.code, at);
        if (is_padding(sweep, at, &opcode)) {
            at = opcode.next;
            continue;
        }
        check_boundary(sweep, at, &last, &state);
        state.has_frame |= opcode.kind == OPCODE_PUSH || opcode_moves_stack(&opcode);
        bool stays = opcode.kind != OPCODE_CALL && opcode.target > start && opcode.target < end;
        if (stays && opcode.target < at)
            rejoin(sweep, opcode.target, &state);
        else if (stays && opcode.kind == OPCODE_BRANCH)
            state.reach = MAX(state.reach, opcode.target);
        else if (stays && state.has_frame && !ends_frame(&last))
            state.jump_reach = MAX(state.jump_reach, opcode.target);
        if (opcode.kind == OPCODE_SWITCH && sweep->image->word_size == 4)
            follow_switch(sweep, at, start, end, &state);
        last = opcode;
        at = opcode.next;
    }
}

static void read_all(struct function_starts *starts, const struct pe_file *image)
{
    struct sweep sweep = {image_code_of(image), image, starts, .cases_left = image->size};
    AUTO_ARRAY range_list ranges = list_ranges(image);
    find_known_starts(&sweep, &ranges);
    size_t next = 0;
    array_each (range, &ranges) {
        for (uint32_t at = range->address, end = at + range->size; at < end;) {
            while (next < sweep.known.count && sweep.known.items[next] <= at)
                next++;
            uint32_t stop = next < sweep.known.count ? MIN(sweep.known.items[next], end) : end;
            split(&sweep, at, stop, next && sweep.known.items[next - 1] == at);
            at = stop;
        }
    }
    array_deinit(&sweep.known);
    map_deinit(&sweep.never_returns);
}

const struct inferred_function *function_starts_find(struct function_starts *starts,
                                                     const struct pe_file *image, uint32_t address)
{
    const struct pe_section *section = image ? pe_file_section(image, address) : NULL;
    if (!section || !section->is_code || !pe_file_at(image, address).left)
        return NULL;
    if (!starts->is_read)
        read_all(starts, image);
    starts->is_read = true;
    size_t count = array_count_up_to(&starts->functions, address);
    const struct inferred_function *function = count ? &starts->functions.items[count - 1] : NULL;
    return function && function->address >= section->range.address ? function : NULL;
}

void function_starts_deinit(struct function_starts *starts)
{
    array_deinit(&starts->functions);
}
