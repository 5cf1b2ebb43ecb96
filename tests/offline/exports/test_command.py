"""Where an export comes from and goes to, and what the command refuses."""

import gzip
import os
import pty
import subprocess

import pytest

from support.synthetic.made_up import Recording

from support.synthetic import export_recordings as recordings

FORMATS = ["folded", "pprof", "firefox", "chrome", "callgrind"]


@pytest.fixture
def terminal():
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    yield ours, theirs
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("form", FORMATS)
def test_pipes_give_the_same_bytes_as_files(stackout, export, mixed, form):
    piped = stackout("export", "/dev/stdin", "--format", form, input=mixed.read_bytes(), text=False)
    assert piped.stdout == export(mixed, form).read_bytes()


@pytest.mark.parametrize("form", FORMATS)
def test_windows_gives_the_same_bytes(wine, stackout_exe, export, mixed, form):
    unpack = gzip.decompress if form == "pprof" else bytes
    result = wine(stackout_exe, "export", mixed, "--format", form, text=False)
    assert unpack(result.stdout) == unpack(export(mixed, form).read_bytes())


def test_binary_output_is_kept_off_a_terminal(stackout, mixed, terminal):
    ours, theirs = terminal
    for flags in ([], ["-o", "-"], ["-o", os.ttyname(theirs)]):
        result = stackout("export", mixed, "--format", "pprof", *flags, stdout=theirs, check=False)
        assert result.returncode == 2
        assert "cannot write pprof to a terminal: it is binary\n  give a file" in result.stderr
    with pytest.raises(BlockingIOError):
        os.read(ours, 1)


@pytest.mark.parametrize("form", FORMATS)
def test_output_that_cannot_be_written(stackout, mixed, tmp_path, form):
    for path, cause in [("/dev/full", "No space left"), (tmp_path / "no" / "x", "No such file")]:
        result = stackout("export", mixed, "--format", form, "-o", path, check=False)
        assert result.returncode == 1
        assert cause in result.stderr
    reading, writing = os.pipe()
    os.close(reading)
    result = stackout("export", mixed, "--format", form, stdout=writing, check=False)
    os.close(writing)
    assert result.stderr == stackout("export", mixed, "--format", form, "-o", os.devnull).stderr


@pytest.mark.parametrize("form", FORMATS[2:])
def test_without_cpu_samples_the_other_metrics_are_offered(stackout, mixed, tmp_path, form):
    result = stackout("export", mixed, "--format", form, "--thread", "listener", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    advice = "no CPU sample passes the filters\n  for its wait time, add --metric wait\n"
    assert advice in result.stderr
    recording = Recording()
    recordings.count_calls(recording, ["main", "parse"], 5)
    result = stackout("export", recording.save(tmp_path / "x"), "--format", form, check=False)
    assert "holds no CPU samples\n  for its calls, add --metric calls\n" in result.stderr


@pytest.mark.parametrize("form", FORMATS)
def test_extreme_recordings(stackout, tmp_path, form):
    """A cost that grew with the square of the depth would not end, and the sanitizers watch."""
    recording = Recording(period=1)
    deep = recording.add(["recurse"] * 100_000, count=0)
    recording.add([], 20_000, under=deep)
    recording.add(["late"], seconds=2**64 // 10**9, weight=2**62)
    recording.add(["weightless"], weight=0)
    recording.wait([], "sleep", 2**64 // 10**9, 10**9)
    recording.wait([], "sleep", 0, 0)
    path = recording.save(tmp_path / "x", complete=False)
    for metric in ("cpu", "wait"):
        result = stackout("export", path, "--format", form, "--metric", metric,
                          stdout=subprocess.DEVNULL)
        assert "is incomplete" in result.stderr
