#include "symbol/elf/folding.h"

#include <string.h>

#include "format/elf/elf_code.h"
#include "format/elf/elf_data.h"
#include "symbol/elf/demangle.h"
#include "symbol/shared_name.h"
#include "symbol/spelling.h"

enum {
    MAX_ALIASES = 16384,
    MAX_DESCRIBED = 16, /* in a larger group, functions get no lines or inlined calls */
    MAX_JUMP_SIZE = 9,  /* a landing pad and a jump */
};

struct member {
    const char *name;
    const char *symbol;
    bool is_strong;
    bool is_jump;
    bool is_overloaded; /* it stands for several functions of one name */
    bool is_defined;
    struct definition definition;
};

typedef ARRAY(struct member) member_list;

/* The distinct functions whose code starts at one address. */
struct group {
    const struct member *members;
    uint32_t count;
    uint32_t total;
    bool is_overloaded;
    bool has_jumps;
};

enum {
    MAX_COMMENT_BYTES = 1 << 20, /* a sparse file's section can claim a terabyte */
};

static bool has_text(struct cursor bytes, const char *text)
{
    return bytes.left && memmem(bytes.next, MIN(bytes.left, MAX_COMMENT_BYTES), text, strlen(text));
}

enum linker folding_linker_of(const struct elf_file *file)
{
    GElf_Shdr header;
    struct cursor comment = elf_file_section(file, ".comment", &header)
                                ? elf_data_stored(file, &header)
                                : (struct cursor){0};
    if (elf_file_section(file, ".note.gnu.gold-version", NULL))
        return LINKER_GOLD;
    return has_text(comment, " LLD ") || has_text(comment, "mold ") ? LINKER_LLD_OR_MOLD
                                                                    : LINKER_OTHER;
}

/* 0 if the function does more than jump. */
static uint64_t jump_target(const struct elf_file *file, const struct symbol *symbol)
{
    struct code_span span;
    if (!symbol->has_size || symbol->size > MAX_JUMP_SIZE ||
        !elf_code_around(file, symbol->start, &span))
        return 0;
    uint64_t address = symbol->start, target = 0;
    while (address < symbol->start + symbol->size) {
        if (!code_next_instruction(&span.code, &address, &target))
            return 0;
    }
    return target;
}

static int compare_jumps(const void *left, const void *right)
{
    const struct jump *one = left, *other = right;
    return COMPARE(one->target, other->target);
}

static void list_jumps(struct folding *self)
{
    self->has_listed_jumps = true;
    array_each (symbol, &self->symbols->symbols) {
        uint64_t target = jump_target(self->code, symbol);
        if (target)
            array_push(&self->jumps, (struct jump){target, symbol});
    }
    array_sort(&self->jumps, compare_jumps);
}

static void add_member(member_list *members, const struct symbol *symbol, bool is_jump)
{
    if (symbol_is_plain_function(symbol) && members->count < MAX_ALIASES)
        array_push(members, (struct member){.symbol = symbol->name,
                                            .is_strong = !symbol_is_weak_or_old(symbol),
                                            .is_jump = is_jump});
}

/* GCC keeps the address of an exported function distinct, so it folds one by making it a jump. It
 * gives that no code in DWARF, unlike a tail call in the source. */
static void add_jumps(struct folding *self, uint64_t start, member_list *members)
{
    if (!self->has_listed_jumps)
        list_jumps(self);
    size_t index = array_count_up_to(&self->jumps, start);
    for (; index && self->jumps.items[index - 1].target == start; index--) {
        const struct symbol *symbol = self->jumps.items[index - 1].symbol;
        if (!debug_info_facts(self->dwarf, symbol->start).has_function)
            add_member(members, symbol, true);
    }
}

/* gold drops the symbol of a static function that it folds, but keeps its address in DWARF. */
static void add_definitions(struct folding *self, uint64_t start, member_list *members,
                            struct arena *arena)
{
    size_t first = members->count;
    bool has_others = false;
    struct member member = {.is_defined = true};
    while (members->count < MAX_ALIASES &&
           (member.name = debug_info_definition_at(self->dwarf, start, members->count - first,
                                                   arena, &member.definition))) {
        Dwarf_Die die = definition_die(&member.definition);
        member.symbol = die_names_symbol(&die) ?: member.name;
        array_push(members, member);
        has_others |= strcmp(member.name, members->items[first].name) != 0;
    }
    if (!has_others)
        members->count = first;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *one = left, *other = right;
    return strcmp(one->name, other->name) ?: strcmp(one->symbol, other->symbol);
}

/* The variants of a constructor or a destructor differ in one digit, as in C1 and C2. */
static bool are_overloads(const char *one, const char *other)
{
    if (!demangle_is_mangled(one) || !demangle_is_mangled(other))
        return false;
    size_t length = strcspn(one, ".@");
    if (length != strcspn(other, ".@"))
        return true;
    for (size_t at = 1; at < length; at++) {
        if (one[at] != other[at] && one[at - 1] != 'C' && one[at - 1] != 'D')
            return true;
    }
    return false;
}

static bool find_definition(struct folding *self, const struct member *member, uint64_t start,
                            struct definition *definition)
{
    if (!debug_info_find_definition(self->dwarf, member->symbol, member->name, start,
                                    self->linker != LINKER_OTHER, definition))
        return false;
    /* glibc has old versions that are aliases, and also inline functions of their names. */
    Dwarf_Die die = definition_die(definition);
    return member->is_strong || demangle_is_mangled(member->symbol) || die_has_code(&die);
}

/* Leaves one member for each name that reports would show, in the order of the names. */
static void merge_namesakes(struct folding *self, uint64_t start, member_list *members,
                            struct arena *arena)
{
    array_each (member, members)
        member->name = member->name ?: demangle(arena, member->symbol);
    array_sort(members, compare_members);
    size_t count = 0;
    array_each (member, members) {
        struct member *last = count ? &members->items[count - 1] : NULL;
        if (!last || strcmp(last->name, member->name) != 0)
            *(last = &members->items[count++]) = *member;
        last->is_overloaded |= are_overloads(last->symbol, member->symbol);
        last->is_strong |= member->is_strong;
        if (member->is_defined) {
            last->is_defined = true;
            last->definition = member->definition;
        }
        bool has_others = strcmp(members->items[0].name, members->items[members->count - 1].name);
        if (self->dwarf && has_others && !last->is_defined)
            last->is_defined = find_definition(self, member, start, &last->definition);
    }
    members->count = count;
}

/* Nobody writes an alias between mangled names, except allocators for the operators new and
 * delete, and libstdc++ for its transactional clones and old versions. */
static bool is_compiler_made(const struct member *member)
{
    static const char *const prefixes[] = {"_Znw", "_Zna", "_Zdl", "_Zda", "_ZGT"};
    for (size_t index = 0; index < COUNT_OF(prefixes); index++) {
        if (strncmp(member->symbol, prefixes[index], strlen(prefixes[index])) == 0)
            return false;
    }
    return demangle_is_mangled(member->symbol) && !member->is_jump;
}

static bool resembles_any(const struct member *member, const struct member *others, size_t count)
{
    for (size_t index = 0; index < MIN(count, FRAME_MAX_SHARERS); index++) {
        if (spelling_suggests_alias(member->name, others[index].name))
            return true;
    }
    return false;
}

/* `goes_by_spelling` says that the linker may have folded functions which DWARF does not list. */
static void drop_aliases(member_list *members, bool goes_by_spelling)
{
    size_t mangled = 0, count = 0;
    array_each (member, members)
        mangled += is_compiler_made(member);
    array_each (member, members) {
        if (member->is_defined || (is_compiler_made(member) && mangled > 1) ||
            (goes_by_spelling && !member->is_jump &&
             (member->is_strong || is_compiler_made(member)) &&
             !resembles_any(member, members->items, count)))
            members->items[count++] = *member;
    }
    members->count = count;
}

static struct group *make_group(struct folding *self, const struct symbol *symbol)
{
    struct group *group = arena_allocate(&self->storage, sizeof(*group));
    struct debug_facts facts =
        self->dwarf ? debug_info_facts(self->dwarf, symbol->start) : (struct debug_facts){0};
    AUTO_ARRAY member_list members = {0};
    add_member(&members, symbol, false);
    if (!members.count)
        return group;
    size_t alias_count;
    const struct symbol *aliases = symbol_table_aliases(self->symbols, symbol, &alias_count);
    for (size_t index = 0; index < alias_count; index++)
        add_member(&members, &aliases[index], false);
    if (facts.has_function && facts.has_functions_without_code)
        add_jumps(self, symbol->start, &members);
    CLEANUP(arena_deinit) struct arena names = {0};
    if (self->dwarf && self->linker == LINKER_GOLD)
        add_definitions(self, symbol->start, &members, &names);
    if (members.count < 2)
        return group;

    merge_namesakes(self, symbol->start, &members, &names);
    array_each (member, &members)
        group->is_overloaded |= member->is_overloaded;
    bool dwarf_decides =
        facts.has_function && !facts.is_assembly && debug_info_has_all_definitions(self->dwarf);
    drop_aliases(&members, self->linker != LINKER_OTHER && !dwarf_decides);
    if (members.count < 2)
        return group;
    group->total = (uint32_t)members.count;
    group->count = MIN(group->total, FRAME_MAX_SHARERS);
    for (struct member *member = members.items; member < members.items + group->count; member++) {
        member->name = arena_copy(&self->storage, member->name, strlen(member->name));
        group->has_jumps |= member->is_jump;
    }
    group->members =
        arena_copy(&self->storage, members.items, group->count * sizeof(*members.items));
    return group;
}

static const struct group *group_of(struct folding *self, const struct symbol *symbol)
{
    struct group *group = map_get_pointer(&self->groups, symbol->start, symbol->size);
    if (!group) {
        group = make_group(self, symbol);
        map_put_pointer(&self->groups, symbol->start, symbol->size, group);
    }
    return group;
}

/* The function that a direct call goes to, if one ends with the byte at the address. */
static const struct symbol *call_target(const struct folding *self, uint64_t address)
{
    struct code_span span;
    uint64_t target;
    if (!elf_code_around(self->code, address, &span) ||
        !code_follows_call(&span.code, address + 1, &target))
        return NULL;
    const struct symbol *symbol = symbol_table_find(self->symbols, target);
    return symbol && symbol->start == target ? symbol : NULL;
}

/* Within a unit, GCC calls past the jumps that it made, and gives each such call as one to the
 * function that kept the code. */
static bool may_skip_jump(struct folding *self, uint64_t address)
{
    struct debug_facts caller = debug_info_facts(self->dwarf, address);
    const struct symbol *target =
        caller.has_functions_without_code ? call_target(self, address) : NULL;
    return target && debug_info_facts(self->dwarf, target->start).unit == caller.unit &&
           group_of(self, target)->has_jumps;
}

/* lld and mold erase the addresses of the call sites of a function that they drop. If that calls
 * only one of the functions at the call's target anywhere, it does so here. */
static const char *infer_callee(struct folding *self, const struct member *caller, uint64_t address)
{
    const struct symbol *target = call_target(self, address);
    const struct group *group = target ? group_of(self, target) : NULL;
    CLEANUP(intern_deinit) struct intern_table called = {0};
    if (!group || !group->count || group->count < group->total ||
        !debug_info_list_callees(self->dwarf, &caller->definition, &called))
        return NULL;
    const char *callee = NULL;
    for (uint32_t index = 0; index < group->count; index++) {
        if (!intern_find(&called, group->members[index].name))
            continue;
        if (callee)
            return NULL;
        callee = group->members[index].name;
    }
    return callee;
}

static struct frame_name describe(struct folding *self, const struct group *group,
                                  const struct member *member, uint64_t start, uint64_t address,
                                  struct arena *arena)
{
    if (!member->is_defined || member->is_overloaded || group->count > MAX_DESCRIBED)
        return shared_name_bare(member->name, start, arena);
    struct location locations[FRAME_MAX_LOCATIONS];
    struct frame_name name = {.start = start};
    name.count = debug_info_find_within(self->dwarf, &member->definition, address, arena, locations,
                                        &name.callee);
    name.callee = may_skip_jump(self, address) ? NULL : name.callee ?: infer_callee(self, member, address);
    locations[name.count - 1].function = member->name;
    name.locations = arena_copy(arena, locations, name.count * sizeof(*locations));
    return name;
}

void folding_apply(struct folding *folding, const struct symbol *symbol, uint64_t address,
                   struct arena *arena, struct frame_name *name)
{
    const struct group *group = group_of(folding, symbol);
    /* Each overload may have called another function from here. */
    if (group->is_overloaded || (name->callee && may_skip_jump(folding, address)))
        name->callee = NULL;
    if (!group->count)
        return;
    struct frame_name *functions = arena_allocate(arena, group->count * sizeof(*functions));
    for (uint32_t index = 0; index < group->count; index++)
        functions[index] =
            describe(folding, group, &group->members[index], symbol->start, address, arena);
    shared_name_set(name, functions, group->count, group->total, arena);
}

void folding_deinit(struct folding *folding)
{
    map_deinit(&folding->groups);
    array_deinit(&folding->jumps);
    arena_deinit(&folding->storage);
}
