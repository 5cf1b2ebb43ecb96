#include "runtime/go/unwind_rules.h"

#include "arch/sysv_rules.h"
#include "base/glob.h"

enum role {
    ROLE_PLAIN,
    ROLE_GOROUTINE_BASE, /* each goroutine's first function returns into it */
    ROLE_INJECTED,       /* a signal handler makes the interrupted code seem to have called it */
    ROLE_CALLED_FROM_C,  /* it preserves the registers that C expects */
    ROLE_CLONE,
    ROLE_PREEMPTS,
    /* These load the pointer of another stack. */
    ROLE_SCHEDULES,
    ROLE_BORROWS_SYSTEM_STACK,
    ROLE_CALLS_C,
    ROLE_GROWS_STACK,
    ROLE_CALLS_BACK,
};

/* From Go's src/runtime: asm_*.s, sys_linux_*.s, cgo/asm_*.s, race_amd64.s, proc.go, and
 * `injectedCall` in traceback.go. */
static const struct {
    const char *functions;
    enum role role;
} roles[] = {
    {"runtime.goexit", ROLE_GOROUTINE_BASE},
    {"runtime.asyncPreempt runtime.sigpanic runtime.sigpanic0 runtime.debugCallV2", ROLE_INJECTED},
    {"crosscall2* runtime.sigtramp runtime.cgoSigtramp sigprofNonGoWrapper _cgo_topofstack "
     "setg_gcc _rt0_*_lib *racecallbackthunk",
     ROLE_CALLED_FROM_C},
    {"runtime.clone", ROLE_CLONE},
    {"runtime.goschedImpl runtime.preemptPark", ROLE_PREEMPTS},
    {"runtime.mcall gogo", ROLE_SCHEDULES},
    {"runtime.systemstack", ROLE_BORROWS_SYSTEM_STACK},
    {"runtime.asmcgocall", ROLE_CALLS_C},
    {"runtime.morestack", ROLE_GROWS_STACK},
    {"runtime.cgocallback", ROLE_CALLS_BACK},
};

struct site {
    const struct go_table *table;
    struct go_function function;
    struct code_span span;
    uint64_t offset;
    uint64_t address; /* of the next instruction to run */
    bool interrupted;
    int32_t frame_size;
    enum role role;
};

static enum role role_of(const struct go_table *table, const struct go_function *function)
{
    const char *name = go_table_name(table, function);
    /* A wrapper between Go's two calling conventions has the name of what it calls. */
    for (size_t index = 0; index < COUNT_OF(roles) && !function->is_wrapper; index++) {
        if (glob_matches_any(roles[index].functions, name, false))
            return roles[index].role;
    }
    return ROLE_PLAIN;
}

/* Go's functions preserve no register. Once the innermost frame has marked those of C as lost, the
 * outer ones need not, and so have plain rules. */
static struct rule rule_with(const struct site *site, struct rule_value cfa, bool loses_registers)
{
    uint8_t word_size = site->span.code.word_size;
    struct rule rule = {.flags = site->role == ROLE_CALLED_FROM_C ? 0 : RULE_HAS_CALLER,
                        .cfa = cfa};
    rule_set(&rule, REGISTER_IP, rule_load(RULE_BASE_CFA, -word_size));
    for (uint32_t left = loses_registers ? registers_preserved(word_size) : 0; left;
         left &= left - 1)
        rule_set(&rule, (enum register_id)__builtin_ctz(left), RULE_UNKNOWN_VALUE);
    return rule;
}

static struct rule_value cfa_by_table(const struct site *site)
{
    return rule_value_add(rule_sum(REGISTER_SP, site->span.code.word_size), site->frame_size);
}

static bool holds_only_wrappers(const struct site *site)
{
    struct go_location locations[4];
    size_t count =
        go_table_locate(site->table, &site->function, site->offset, locations, COUNT_OF(locations));
    size_t wrappers = 0;
    for (size_t index = 0; index < count; index++)
        wrappers += locations[index].is_wrapper;
    return wrappers == count && count < COUNT_OF(locations);
}

static struct rule rule_by_table(struct site *site)
{
    struct rule_value cfa = cfa_by_table(site);
    struct rule rule;
    /* syscall.rawVforkSyscall pops its return address. A caller is read as if it were interrupted,
     * since Go does not align the stack for a call. */
    if ((site->role == ROLE_CALLED_FROM_C || site->frame_size < 0) &&
        sysv_infer_rule(&site->span, site->address, true, &rule) &&
        rule_value_is_sum(rule.cfa, REGISTER_SP) && rule.cfa.offset == cfa.offset) {
        rule.flags = 0;
        return rule;
    }
    rule = rule_with(site, cfa, site->interrupted && site->role != ROLE_CALLED_FROM_C);
    if (site->role == ROLE_INJECTED)
        rule.flags |= RULE_SIGNAL;
    else if (site->function.is_wrapper && !site->interrupted && holds_only_wrappers(site))
        rule.flags |= RULE_HIDDEN;
    return rule;
}

static enum go_exit exit_after_switch(const struct site *site, const struct go_frame_place *place,
                                      struct rule *rule)
{
    *rule = rule_with(site, cfa_by_table(site), true);
    switch (site->role) {
    case ROLE_BORROWS_SYSTEM_STACK:
        return GO_EXIT_TO_GOROUTINE;
    case ROLE_CALLS_C: /* in 32-bit code, the same call serves if it was on the system stack already
                        */
        return site->span.code.word_size == 4 && !site->interrupted ? GO_EXIT_TO_STACK_OF_G
                                                                    : GO_EXIT_TO_GOROUTINE;
    case ROLE_GROWS_STACK:
        return GO_EXIT_TO_SAVED_CONTEXT;
    case ROLE_CALLS_BACK:
        return GO_EXIT_TO_SYSTEM_STACK;
    case ROLE_SCHEDULES: /* on an emptied stack, and on no goroutine's behalf */
    case ROLE_CLONE:
        *rule = rule_ending(STACK_WHOLE);
        return GO_EXIT_BY_RULE;
    default:
        *rule = rule_with(site, place->cfa, true);
        return GO_EXIT_BY_SAVED_FRAME;
    }
}

static enum go_exit exit_by_code(struct site *site, struct rule *rule)
{
    struct go_frame_place place;
    if (!go_frames_find_place(&site->span.code, site->function.start, site->function.end,
                              site->address, site->interrupted, &place)) {
        *rule = rule_ending(STACK_CUT_NO_UNWIND_INFO);
        return GO_EXIT_BY_RULE;
    }
    if (place.has_switched || place.clone == GO_PAST_CLONE_RESULT)
        return exit_after_switch(site, &place, rule);
    *rule = rule_with(site, place.cfa, true);
    if (place.clone && site->interrupted)
        rule->flags |= RULE_AFTER_CLONE;
    return site->role == ROLE_CALLS_BACK ? GO_EXIT_FROM_CALLBACK : GO_EXIT_BY_RULE;
}

static enum go_exit find_exit(struct site *site, struct rule *rule)
{
    uint64_t callee;
    if (site->role != ROLE_GOROUTINE_BASE && !site->interrupted &&
        !code_follows_call(&site->span.code, site->address, &callee)) {
        *rule = (struct rule){.flags = RULE_NO_CALL};
        return GO_EXIT_BY_RULE;
    }
    /* Go's own walks stop at sigtramp, but the kernel's signal frame leads on. */
    if ((site->function.flags & GO_TOP_FRAME) && site->role != ROLE_CALLED_FROM_C) {
        *rule = rule_ending(STACK_WHOLE);
        return GO_EXIT_BY_RULE;
    }
    if (site->role == ROLE_CLONE ||
        ((site->function.flags & GO_WRITES_STACK_POINTER) && site->role != ROLE_CALLED_FROM_C))
        return exit_by_code(site, rule);
    *rule = rule_by_table(site);
    return site->role == ROLE_PREEMPTS ? GO_EXIT_FROM_PREEMPTION : GO_EXIT_BY_RULE;
}

struct go_unwind_rule go_unwind_rule_at(const struct go_binary *binary, uint64_t offset,
                                        bool interrupted)
{
    struct site site = {.table = &binary->table,
                        .offset = offset,
                        .address = offset + !interrupted,
                        .interrupted = interrupted};
    struct go_unwind_rule found = {.exit = GO_EXIT_NOT_GO};
    if (!go_table_find(site.table, offset, &site.function) ||
        !go_table_frame_size(site.table, &site.function, offset, &site.frame_size) ||
        !go_binary_code(binary, offset, &site.span) ||
        sysv_find_trampoline(&site.span.code, site.address, &found.rule))
        return found;
    site.role = role_of(site.table, &site.function);
    found.function = site.function.start;
    found.exit = find_exit(&site, &found.rule);
    return found;
}
