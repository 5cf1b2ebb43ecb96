#include "analysis/exceptions/throw_rules.h"

#include "base/glob.h"
#include "runtime/runtime_type.h"

#define SYSTEM_DLLS "ntdll.dll kernelbase.dll kernel32.dll"

/* clang-format off */
static const struct throw_rule native_rules[] = {
    /* The Itanium C++ ABI's "Exception Handling", as libstdc++, libc++abi, libgcc and libunwind
     * have it, also under MinGW. */
    {"__cxa_throw* __cxa_rethrow* __cxa_allocate_exception* __cxa_init_primary_exception "
     "std::__throw_* std::__1::__throw_* std::rethrow_exception* _Unwind_RaiseException* "
     "_Unwind_SjLj_RaiseException _Unwind_Resume_or_Rethrow",
     THROW_RAISES, 0, NULL},
    {"std::*_error::~*", THROW_CATCHES, 0, NULL},
    {"std::*_error::*_error std::invalid_argument::invalid_argument std::out_of_range::out_of_range",
     THROW_RAISES, 0, NULL},
    {"_Unwind_Resume* _Unwind_SjLj_Resume __gxx_personality_*", THROW_UNWINDS, 0, NULL},
    {"__cxa_begin_catch* __cxa_end_catch* __gxx_exception_cleanup", THROW_CATCHES, 0, NULL},
    /* Microsoft's C++: throw.cpp, frame.cpp and handlers.asm, in vcruntime's source. */
    {"_CxxThrowException* __CxxThrowException* std::_Xlength_error std::_Xout_of_range "
     "std::_Xinvalid_argument std::_Xruntime_error __ExceptionPtrRethrow",
     THROW_RAISES, THROW_RUNS_HANDLERS, NULL},
    {"_CallSettingFrame* __CallSettingFrame*",
     THROW_UNWINDS, THROW_RUNS_HANDLERS | THROW_CALLS_HANDLER, NULL},
    {"__CxxCallCatchBlock __FrameHandler?::CxxCallCatchBlock CallCatchBlock",
     THROW_CATCHES, THROW_RUNS_HANDLERS, NULL},
    {"__CxxFrameHandler* __InternalCxxFrameHandler*", THROW_UNWINDS, THROW_RUNS_HANDLERS, NULL},
    /* Structured exception handling, on which those and .NET are built. */
    {"RaiseException* RtlRaiseException* KiUserExceptionDispatch* RtlDispatchException*",
     THROW_RAISES, THROW_RUNS_HANDLERS, SYSTEM_DLLS},
    /* It calls a catch block of C++, in Windows and in Wine. */
    {"RcConsolidateFrames call_consolidate_callback",
     THROW_CATCHES, THROW_RUNS_HANDLERS, SYSTEM_DLLS},
    {0},
};
/* clang-format on */

static const struct throw_rule *find_rule(const struct throw_rule *rules,
                                          const struct function *function)
{
    for (const struct throw_rule *rule = rules; rule && rule->functions; rule++) {
        if ((!rule->modules || glob_matches_any(rule->modules, function->module->name, true)) &&
            glob_matches_any(rule->functions, function->name, false))
            return rule;
    }
    return NULL;
}

const struct throw_rule *throw_rule_for(const struct function *function)
{
    if (!function->module->name || function->module->kind == MODULE_KERNEL)
        return NULL;
    const struct throw_rule *rule =
        function->module->runtime ? NULL : find_rule(native_rules, function);
    runtime_each (type)
        rule = rule ?: find_rule(type->throw_rules, function);
    return rule;
}

const struct throw_rule *throw_rule_for_unnamed(const struct catalog_module *module)
{
    static const struct throw_rule helper = {"", THROW_RAISES, THROW_RUNS_HANDLERS, NULL};
    if (!module->name || module->kind != MODULE_NATIVE || module->runtime)
        return NULL;
    /* A program may hold its runtime, as a single-file one of .NET does. */
    bool is_library = glob_matches_any("*.so *.so.* *.dll", module->name, true);
    return module->system || !is_library ? &helper : NULL;
}
