"""Which stacks are those of exceptions, whose they are, and when they are a finding."""

import csv
import io
import json

import pytest

from support.synthetic import made_up
from support.synthetic.made_up import LIBC, Module, Recording, Thread, frame, unnamed

STANDARD = Module("/usr/lib/libstdc++.so.6")
CORECLR = Module("/dotnet/libcoreclr.so")
JVM = Module("/jdk/lib/server/libjvm.so")
JAVA = Module("[java]", made_up.JIT, runtime=made_up.JAVA)
THROW = frame("__cxa_throw", STANDARD)
HELPER, DISPATCH, ALLOCATE = (unnamed(CORECLR, offset) for offset in (0x100, 0x200, 0x300))
EXCEPTIONS, LABEL = 10, 42


def dll(name):
    return Module(rf"C:\Windows\System32\{name}.dll", size=0x1000)


def net(*names):
    def method(name):
        file = "System.Private.CoreLib.dll" if name.startswith("System.") else "Shop.dll"
        module = Module(file, made_up.JIT, runtime=made_up.DOTNET)
        return frame(name, module)._replace(kind=made_up.COMPILED)

    return [method(name) for name in names]


def java(*names):
    def package(name):
        return "java.lang" if name.startswith("java.") else "shop"

    return [frame(name, JAVA)._replace(kind=made_up.COMPILED, parts=(package(name),))
            for name in names]


@pytest.fixture
def report(stackout, tmp_path):
    def report(made, *options, form="json", **header):
        path = made.save(tmp_path / "made.stackout", **{"seconds": 1} | header)
        output = stackout("report", path, "--format", form, *options).stdout
        return json.loads(output) if form == "json" else output

    return report


def made_of(*stacks):
    made = Recording()
    for count, stack in stacks:
        made.add(stack, count)
    return made


def rows_of(view, *keys):
    return [tuple(row[key] for key in ("function", "samples", *keys)) for row in view["rows"]]


def findings_of(summary):
    return [found for found in summary["findings"] if found["kind"] != "hot"]


def test_cpp_throws_unwinds_and_catches(report):
    made = made_of(
        (50, ["main", "serve", "parse", "std::stoi", "std::__throw_invalid_argument", THROW]),
        (30, ["main", "serve", "_Unwind_Resume", "uw_update_context"]),
        (2, ["main", "__cxa_end_catch"]),
        (18, ["main", "serve", "log_stack", "_Unwind_Backtrace", "uw_update_context"]),
    )
    view = report(made, "--view", "exceptions")
    assert rows_of(view, "step", "call", "handler") == [
        ("parse", 50, "throw", "std::stoi", "main"),
        ("serve", 30, "unwind", None, "main"),
        ("main", 2, "catch", None, "main"),
    ]
    assert (view["exception_seconds"], view["count"], view["wait_seconds"]) == (0.082, None, None)
    table = list(csv.DictReader(io.StringIO(report(made, "--view", "exceptions", form="csv"))))
    assert (table[0]["function"], table[0]["percent"]) == ("parse", "50.0")
    assert "Their number is not known." in report(made, "--view", "exceptions", form="text")


def test_a_catch_block_of_msvc_is_the_programs_own_work(report):
    raises = [frame("_CxxThrowException", dll("vcruntime140")),
              frame("RaiseException", dll("kernelbase")), unnamed(dll("ntdll"), 0x10)]
    catches = [frame("RcConsolidateFrames", dll("ntdll")), "__CxxCallCatchBlock"]
    made = made_of(
        (40, ["main", "parse", *raises, "__CxxFrameHandler4", "FindHandler"]),
        (9, ["main", "parse", *raises, "__CxxFrameHandler4", "_CallSettingFrame", "dtor$0"]),
        (7, ["main", "parse", *raises, unnamed(dll("vcruntime140"), 0x10), "dtor$0"]),
        (1, ["main", *catches]),
        (30, ["main", *catches, "_CallSettingFrame", "catch$0", "retry"]),
        (5, ["main", *catches, "_CallSettingFrame", "catch$0", "retry", *raises]),
    )
    assert rows_of(report(made, "--view", "exceptions"), "handler") == [
        ("parse", 40, "main"), ("retry", 5, "main"), ("main", 1, "main")]


def test_the_helper_of_a_stripped_dotnet_is_known_by_where_it_leads(report):
    check = net("Shop.Main", "Shop.Reserve", "Shop.Check")
    made = made_of(
        (30, [*check, HELPER, DISPATCH]),
        (10, [*check, HELPER, DISPATCH, THROW]),
        (25, [*check, HELPER, DISPATCH, *net("Shop.Reserve", "Shop.Log")]),
        (99, [*check, ALLOCATE, DISPATCH]),
        (1, [*check, ALLOCATE, DISPATCH, THROW]),
    )
    assert rows_of(report(made, "--view", "exceptions"), "handler") == [
        ("Shop.Check", 41, "Shop.Reserve")]


def test_from_dotnet_9_the_dispatch_is_managed(report):
    parse = net("Shop.Parse", "System.Int32.Parse")
    made = made_of(
        (10, [*parse, HELPER]),
        (10, [*parse, HELPER, *net("System.Runtime.EH.DispatchEx", "System.Runtime.Frames.Next")]),
        (5, [*parse, *net("System.Number.ThrowFormatException", "System.SR.Format")]),
        (20, [*parse, *net("System.ArgumentNullException.ThrowIfNull")]),
    )
    assert rows_of(report(made, "--view", "exceptions"), "call") == [
        ("Shop.Parse", 25, "System.Int32.Parse")]


def test_java_has_its_types_from_constructors(report):
    builds = java("java.lang.RuntimeException.<init>", "java.lang.Throwable.<init>")
    made = made_of(
        (60, [*java("shop.Cart.<init>", "shop.StockException.<init>"), *builds, unnamed(JVM, 1)]),
        (8, [*java("shop.Api.get"), frame("ExceptionBlob", JAVA), unnamed(JVM, 2)]),
        (30, java("shop.Api.get", "shop.FieldError.<init>")),
        (30, java("shop.Api.get", "shop.Api.handle_exception")),
    )
    assert rows_of(report(made, "--view", "exceptions"), "step", "sampled_type") == [
        ("shop.Cart.<init>", 60, "throw", "shop.StockException"),
        ("shop.Api.get", 8, "unwind", None)]
    [found] = findings_of(report(made))
    assert found["functions"] == ["shop.Cart.<init>"] and "shop.StockException" in found["text"]


def test_waits_for_the_unwinders_lock_are_no_second_finding(report):
    made = made_of((100, ["main", "parse", THROW]))
    lock = [frame("dl_iterate_phdr", LIBC), frame("pthread_mutex_lock", LIBC)]
    for tid in range(101, 109):
        for turn in range(10):
            made.wait(["main", "parse", THROW, *lock], "lock", turn / 10, 0.08,
                      Thread(100, tid, "shop", "shop"), address=0x5000)
    view = report(made, "--view", "exceptions", analysis="waits")
    assert rows_of(view, "wait_seconds") == [("parse", 100, 6.4)]
    [found] = findings_of(report(made, analysis="waits"))
    assert (found["kind"], found["seconds"], found["functions"]) == ("exceptions", 6.5, ["parse"])


def test_counts_follow_the_filter_and_belong_to_their_process(report):
    made = made_of((100, [*net("Shop.Check"), HELPER, THROW]))
    whole = Thread(100, 0, "", "shop")
    made.add([], 3, whole, weight=1000, kind=EXCEPTIONS)
    made.add([], 2, whole, seconds=0.6, weight=1, kind=EXCEPTIONS,
             attributes=[LABEL, made.string("Shop.Gone") // 2])
    view = report(made, "--view", "exceptions", "--process", "shop")
    assert (view["count"], view["types"]) == (3002, [{"count": 2, "type": "Shop.Gone"}])
    assert report(made, "--view", "exceptions", "--time", "0:0.5")["count"] == 3000
    assert findings_of(report(made))[0]["text"].startswith("3,002 exceptions take 100")
    made.add(["main", THROW], 200, Thread(200, 200, "other", "other"))
    assert findings_of(report(made))[0]["text"].startswith("Exceptions take 100")
    made.add(net("Shop.Work"))
    assert report(made, "--view", "exceptions", "--function", "Shop.Check")["count"] is None


@pytest.mark.parametrize("throwing, other, seconds, is_found", [
    (100, 899, 1, True),
    (90, 910, 1, False),
    (100, 0, 10, False),
    (19, 10, 1, False),
])
def test_only_a_large_cost_is_a_finding(report, throwing, other, seconds, is_found):
    made = made_of((throwing, ["main", "parse", THROW]), (other, ["main", "work"]))
    assert len(findings_of(report(made, seconds=seconds))) == is_found


def test_the_finding_names_the_thrower_before_a_costlier_frame_on_its_way(report):
    made = made_of((30, ["main", "serve", "parse", THROW]),
                   (70, ["main", "serve", "_Unwind_Resume"]))
    assert findings_of(report(made))[0]["functions"] == ["parse"]
