"""Folded stacks, and through them the filters that every command shares."""

import pytest

from support.synthetic import made_up
from support.synthetic.made_up import (
    JIT, LIBC, LIBZ, VMLINUX, Module, Recording, Thread, frame, unnamed,
)


@pytest.fixture
def fold(stackout, tmp_path):
    def run(recording, *flags, **options):
        path = recording.save(tmp_path / "made.stackout")
        return stackout("export", path, "--format", "folded", *flags, **options)
    return run


def weights(result):
    pairs = [line.rsplit(" ", 1) for line in result.stdout.splitlines()]
    assert len(dict(pairs)) == len(pairs), "equal lines must be merged"
    return {stack: int(weight) for stack, weight in pairs}


def test_folded_stacks(fold):
    assert fold(made_up.shop(), "--metric", "cpu").stdout == """\
compression-wor;work;libz.so.1+0x2000 16
compression-wor;[truncated];parse 5
helper;do_exit_[k] 3
helper;[no frames] 1
shop;main;serve;parse 30
shop;main;serve;parse;hash_[i] 20
shop;main;serve;fwrite;write;sys_write_[k] 15
shop;main;walk;walk;walk;parse 10
"""


def test_marks_and_labels(fold):
    recording = Recording()
    recording.add([frame("Server.main", Module("[jit]", JIT)), unnamed(VMLINUX, 2**64 - 16)])
    recording.add([], end=made_up.NO_UNWIND_INFO)
    recording.add(["main"], thread=Thread(1, 1, "", ""))
    assert weights(fold(recording)) == {
        "shop;Server.main_[j];[kernel]+0xfffffffffffffff0_[k]": 1,
        "shop;[truncated]": 1,
        "[unnamed];main": 1,
    }


def test_lines_that_read_the_same_are_merged(fold):
    recording = Recording()
    recording.add(["main", "a;b"], 1)
    recording.add(["main", frame("a:b", LIBZ)], 2, Thread(7, 8, "shop", "other"))
    assert weights(fold(recording)) == {"shop;main;a:b": 3}


def test_names_cannot_forge_lines(fold):
    recording = Recording()
    recording.add(["x 9\nforged\x1b\udcff"], thread=Thread(1, 1, "a;b\r", "p"))
    assert weights(fold(recording)) == {"a:b\\x0d;x 9\\x0aforged\\x1b\\xff": 1}


def test_weight_is_cpu_time_over_the_period(fold):
    recording = Recording()
    recording.add(["slow"], 2, weight=4 * recording.period)
    for index in range(30):
        recording.add([f"fast{index}"], weight=recording.period // 10)
    folded = weights(fold(recording))
    assert (folded["shop;slow"], sum(folded.values())) == (8, 11)


@pytest.mark.parametrize("flags, samples", [
    ("--process shop", 96),
    ("--process 200", 4),
    ("--process 200 --process shop", 100),
    ("--thread 101", 21),
    ("--thread compression-worker-3", 21),
    ("--thread compr*", 21),
    ("--module LIBC.so.6", 15),
    ("--module /usr/lib/x86_64-linux-gnu/libz.so.1", 16),
    ("--module LIB?.so*", 31),
    ("--module [kernel]", 18),
    ("--function parse", 65),
    ("--function hash", 20),
    ("--function walk --function hash", 30),
    ("--function *write", 15),
    ("--function w??k", 26),
    ("--function libz.so.1+0x2000", 16),
    ("--function parse --thread 101", 5),
    ("--function write --frames user", 15),
    ("--time 2:4", 35),
    ("--time :2", 30),
    ("--time 6.5:", 4),
    ("--time 1500ms:0.05m", 20),
    ("--time :2 --time 7: --time 0:1.5", 34),
])
def test_filters(fold, flags, samples):
    result = fold(made_up.shop(), *flags.split())
    assert (sum(weights(result).values()), result.stderr) == (samples, "")


@pytest.mark.parametrize("flags, message", [
    ("--process sh", "no process matches 'sh'\n  these processes have samples:\n"
                     "    shop (100)\n    helper (200)\n"),
    ("--thread shopping", "    compression-wor (101)\n"),
    ("--module libc", "have samples:\n    libc.so.6\n    shop\n"),
    ("--function Hash", "have samples:\n    hash\n    main\n"),
    ("--function walk --time :2", "no function matches 'walk' in that time range"),
    ("--time 20:", "the samples run from 1.000 to 8.000 seconds"),
    ("--function hash --thread 101", "no sample passes all the filters together"),
])
def test_filter_that_matches_nothing(fold, flags, message):
    result = fold(made_up.shop(), *flags.split(), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_one_idle_pattern_among_several_is_a_warning(fold):
    result = fold(made_up.shop(), "--thread", "101", "--thread", "typo")
    assert sum(weights(result).values()) == 21
    assert result.stderr == "stackout: warning: no thread matches 'typo'\n"


@pytest.mark.parametrize("pattern, names", [
    ("operator*", {"operator*"}),
    ("operator[]", {"operator[]"}),
    ("operator?", {"operator*", "operator+"}),
    ("*tor*=", {"operator*="}),
    ("gr??e", {"größe"}),
])
def test_exact_name_comes_before_glob(fold, pattern, names):
    recording = Recording()
    for name in ("operator*", "operator*=", "operator+", "operator[]", "größe"):
        recording.add([name])
    assert set(weights(fold(recording, "--function", pattern))) == {f"shop;{n}" for n in names}


@pytest.mark.parametrize("frames, stack", [
    ("all", "start;main;qsort;sort_[i];merge;compare;memcmp;fault_[k]"),
    ("user", "main;compare"),
    ("user-plus-one", "main;qsort;compare;memcmp"),
])
def test_frames(fold, frames, stack):
    recording = Recording()
    qsort = frame("qsort", LIBC, inlined=[("sort", "", 0)])
    recording.add([frame("start", LIBC), "main", qsort, frame("merge", LIBC), "compare",
                   frame("memcmp", LIBC), frame("fault", VMLINUX)], 3)
    recording.add([frame("exit", VMLINUX)], 2, end=made_up.FRAME_LIMIT)
    only_system = "exit_[k]" if frames == "all" else "[system]"
    assert weights(fold(recording, "--frames", frames)) == {
        f"shop;{stack}": 3, f"shop;[truncated];{only_system}": 2}


def test_which_modules_are_the_systems(fold):
    system = ["[vdso]", "/lib/ld-linux.so.2", "/lib/ld-musl-x86_64.so.1", "/lib/libc-2.31.so",
              "/lib/libm.so.6", "/opt/app/libstdc++.so.6.0.30", "/lib/libgcc_s.so.1"]
    user = ["/usr/sbin/nginx", "/usr/lib/libcrypto.so.3", "/usr/lib/libc-client.so.2007e",
            "/usr/bin/ld.gold", "/usr/lib/libmagic.so.1"]
    recording = Recording()
    recording.add([frame(path, Module(path)) for path in system + user])
    assert weights(fold(recording, "--frames", "user")) == {";".join(["shop", *user]): 1}
