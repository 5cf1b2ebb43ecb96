"""The patterns for runtimes and for Windows are not so wide that a wrong stack passes."""

import re

import pytest

from live.windows.chains import EVERY_SHAPE, FUNCTIONS, PACES
from support.runtimes import JNI_CHAIN, SHOP_CHAIN, expect_chain
from support.stacks import Stacks

JAVA = (
    "clone3;start_thread;JavaMain;call_stub_[j];shop.Server.main;shop.Server.handle_[i];"
    "shop.Server.compress_[j];Java_shop_Server_compress;codec::compress;jni_CallStaticLongMethod;"
    "call_stub_[j];shop.Server.onBlock_[j];shop.Server.hash_[i]"
)
DOTNET = "coreclr_execute_assembly;Shop.Main_[j];Shop.Checkout_[j];Shop.Tax_[j]"
THREAD = "RtlUserThreadStart;BaseThreadInitThunk"
SHAPE = f"{THREAD};shapes.exe+0x10;main;call_shapes;shape_switch;choose;drops_arguments;leaf"


@pytest.mark.parametrize(
    "check, chain, stack",
    [
        (expect_chain, JNI_CHAIN, JAVA),
        (expect_chain, SHOP_CHAIN, DOTNET),
        (Stacks.expect, EVERY_SHAPE, SHAPE),
        (Stacks.expect, PACES, f"{THREAD};play;brief;wind_down;rare_step"),
    ],
    ids=["Java", ".NET", "shapes", "rates"],
)
def test_one_stack_with_a_caller_dropped_or_invented_fails(check, chain, stack):
    check(Stacks.parse(f"thread;{stack} 1000"), chain)
    frames = stack.split(";")
    for at, frame in enumerate(frames[:-1]):
        if frame not in FUNCTIONS and not re.match(r"[Ss]hop\.|Java_|codec", frame):
            continue
        for change in ([], [frame, frame]):
            wrong = ";".join([*frames[:at], *change, *frames[at + 1:]])
            with pytest.raises(pytest.fail.Exception, match="1 of 1001 samples are not"):
                check(Stacks.parse(f"thread;{stack} 1000\nthread;{wrong} 1"), chain)
