"""The time of exceptions in C++, Java and .NET, against each program's own measurement."""

import pytest

from support import full
from support.runtimes import DOTNET_SETTINGS, build_csharp, build_java, dotnet, jdk
from support.throws import ask_times, expect_shares, times_since


@pytest.fixture
def measure(attach):
    """Gives the recording, the view of the main function, and the program's own times."""

    def measure(process, main, seconds=0.6):
        recorder = attach("-p", process.pid, "-F", 2999)
        before = ask_times(process)
        process.work(seconds)
        times = times_since(process, before)
        recording = recorder.stop()
        return recording, recording.report("--view", "exceptions", "--function", main), times

    return measure


def finding(recording):
    """The machine may also be short of CPU."""
    [found] = [one for one in recording.summary["findings"] if one["kind"] == "exceptions"]
    return found


def by_function(view):
    return {row["function"]: row for row in view["rows"]}


@pytest.mark.parametrize("flags", [
    pytest.param(("-g",), id="shared"),
    full(("-static",), id="static"),
    full(("-static-libgcc", "-static-libstdc++", "-g"), id="static-libraries"),
    full(("-Wl,--no-as-needed", "-l:libc++abi.so.1", "-l:libunwind.so.1"), id="llvm"),
])
def test_cpp(build, launch, measure, flags):
    recording, view, times = measure(launch(build("exceptions/throws.cpp", *flags)), "main")
    expect_shares(view, times, "parse_qty", "check_stock", "label_and_check", "reserve")
    rows = by_function(view)
    assert (rows["check_stock"]["step"], rows["label_and_check"]["step"]) == ("throw", "unwind")
    assert rows["check_stock"]["handler"] in (None, "reserve") and view["count"] is None
    assert finding(recording)["functions"][0] == "parse_qty"


@pytest.mark.full
def test_a_stripped_cpp_program_has_the_time_without_the_names(build, launch, measure):
    process = launch(build("exceptions/throws.cpp", "-s"))
    _, view, times = measure(process, "__libc_start_main")
    total = {"function": "all", "seconds": view["exception_seconds"]}
    times = times._replace(parsing=times.parsing + times.checking, checking=0)
    expect_shares(view | {"rows": [total]}, times, "all")
    assert {row["module"] for row in view["rows"]} <= {"throws", None}


@pytest.mark.full
@pytest.mark.parametrize("version", [8, None, 25])
def test_java(launch, measure, scratch, version):
    classes = build_java(scratch, "../exceptions/Throws.java")
    process = launch(jdk(version) / "bin/java", "-cp", classes, "Throws")
    process.work(1)
    recording, view, times = measure(process, "Throws.main", seconds=1)
    expect_shares(view, times, "Throws.parseQty", "Throws.checkStock", "Throws.reserve")
    rows = by_function(view)
    assert rows["Throws.parseQty"]["sampled_type"] == "java.lang.NumberFormatException"
    assert rows["Throws.parseQty"]["call"] == "java.lang.Integer.parseInt"
    assert rows["Throws.checkStock"]["sampled_type"] == "Throws$StockException"
    assert finding(recording)["functions"][0] == "Throws.parseQty"


@pytest.fixture(scope="session")
def throws_dll(public):
    return build_csharp(public / "throws", "../exceptions/Throws.cs")


@pytest.mark.parametrize("version", [full(6), full(7), 8, full(9), full(10)])
def test_dotnet(launch, measure, throws_dll, version):
    process = launch(dotnet(version), throws_dll, env=DOTNET_SETTINGS)
    before = ask_times(process)
    recording, view, times = measure(process, "Throws.Main")
    expect_shares(view, times, "Throws.ParseQty", "Throws.CheckStock")
    assert by_function(view)["Throws.CheckStock"]["handler"] in (None, "Throws.Reserve")
    assert finding(recording)["functions"][0] == "Throws.ParseQty"
    assert view["count"] is None
    # The last poll comes after the recording's end, and its count is left out.
    count = recording.report("--view", "exceptions")["count"]
    assert times.count * 0.8 <= count <= times_since(process, before).count


@pytest.mark.full
@pytest.mark.parametrize("version", [6, 10])
def test_other_work_of_a_stripped_runtime_is_not_taken_for_throwing(launch, measure, throws_dll,
                                                                    version):
    process = launch(dotnet(version), throws_dll, "calm", env=DOTNET_SETTINGS)
    recording, view, _ = measure(process, "Throws.Main")
    assert view["rows"] == [] and recording.report("--view", "exceptions")["count"] is None
