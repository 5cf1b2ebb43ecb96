"""The stacks that the Windows workloads can have under Wine."""

import re

from support.stacks import down
from support.wine import WORKLOADS

FUNCTIONS = {
    name
    for source in WORKLOADS.glob("*.[ch]")
    for name in re.findall(r"^\w[^=;{\n]*?(\w+)\([^()]*\)\n\{", source.read_text(), re.M)
}
# Any further frames, as long as none is a workload's own.
SYSTEM = rf"(?:;(?!(?:{'|'.join(sorted(FUNCTIONS))})(?:;|$))[^;]+)*"
THREAD = "(?:RtlUserThreadStart|call_thread_func;call_thread_func_wrapper);BaseThreadInitThunk"
# The C runtime's start has no name, and on x86 is reached by a jump.
MAIN = rf"{THREAD};(?:mainCRTStartup;)?\w+\.exe\+0x\w+;main"
START_OR_EXIT = (
    rf"LdrInitializeThunk{SYSTEM}|RtlUserThreadStart|{THREAD}(?:;RtlExitUserThread{SYSTEM})?"
)


def any_of(*chains):
    return f"(?:{'|'.join(chains)})"


def calls(function, *callees):
    """That function, alone or under one of those chains. SYSTEM stands for its calls to Windows."""
    return f"{function}(?:{'|'.join(c if c == SYSTEM else f';{c}' for c in callees)})?"


ORDERS = down(f"{THREAD};serve", any_of("parse", "compute", "reply"))

STEP = any_of("first_step", "second_step", "rare_step")
ROLES = (
    calls(any_of("large", "lasting", "medium", "small"), "first_step"),
    calls(any_of("sleeper", "reader"), STEP, SYSTEM),
    calls(any_of("feeder", "churn"), SYSTEM),
    calls(any_of("fibers", "deep"), "first_step", SYSTEM),
    calls("brief", "first_step", down("wind_down", "rare_step")),
)
PACES = any_of(
    calls(f"{THREAD};play", *ROLES, SYSTEM),
    calls(f"{THREAD};serve_once", "second_step"),
    calls("start_fiber", calls("run_fiber", "second_step", SYSTEM)),
    MAIN + SYSTEM,
    START_OR_EXIT,
)

STALLS = any_of(
    calls(f"{THREAD};refresher", calls("refresh_cache", SYSTEM), SYSTEM),
    calls(f"{THREAD};reader", calls(any_of("look_up", "nap"), SYSTEM), SYSTEM),
    calls(f"{THREAD};{any_of('mixer', 'stuck', 'stuck_on_local', 'frozen', 'idle')}", SYSTEM),
    # The service manager's threads.
    calls(f"{THREAD};service_thread", calls("run_service", SYSTEM)),
    f"{THREAD};service_control_dispatcher{SYSTEM}",
    MAIN + SYSTEM,
)

DROPS = down("drops_arguments", "leaf")
KEEPS = calls("keeps_arguments", DROPS)
SHAPES = {
    "shape_plain": (KEEPS,),
    "shape_pointers": (KEEPS, DROPS),
    "shape_large": ("leaf", r"\w*(?:chkstk|alloca)\w*"),
    "shape_growing": ("leaf", r"\w*(?:chkstk|alloca)\w*"),
    "shape_aligned": ("leaf",),
    "shape_unoptimised": ("leaf",),
    "shape_recursive": (down(*["recurse"] * 5, "leaf"),),
    "shape_switch": (calls("choose", KEEPS, DROPS, down("recurse", "leaf")),),
    "shape_library": (rf"(?:qsort|shapes\.exe\+0x\w+){SYSTEM}(?:;{down('compare', 'leaf')})?",),
}
CALLED_BACK = {
    "on_exception": f"faults(?:;KiUserExceptionDispatcher{SYSTEM}(?:;on_exception(?:;leaf)?)?)?",
    "on_apc": f"waits{SYSTEM}(?:;KiUserApcDispatcher{SYSTEM};on_apc(?:;leaf)?)?",
}
EVERY_SHAPE = any_of(
    calls(
        MAIN,
        calls("call_shapes", *(calls(shape, *callees) for shape, callees in SHAPES.items())),
        *CALLED_BACK.values(),
        SYSTEM,
    ),
    calls("start_fiber;in_fiber", "leaf", SYSTEM),
)
