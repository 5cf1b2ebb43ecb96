"""Unwinding of live x64 and x86 code. tests/replay/test_stepped_pe.py checks each instruction."""

import shutil
import subprocess

import pytest

from support import full
from support.bounds import min_count
from support.conda import WINDOWS_PYTHON, conda_prefix
from support.processes import wait_until

from .chains import CALLED_BACK, EVERY_SHAPE, MAIN, SHAPES, THREAD

FRAMELESS = ("-fomit-frame-pointer",)

PYTHON_WORK = """
import decimal, json, re, sys
open(sys.argv[1], "w").close()
while True:
    text = json.dumps([{'n': n, 'name': f'item {n}' * 3} for n in range(300)])
    rows = sorted(json.loads(text), key=lambda row: row['name'])
    sum(map(decimal.Decimal, re.findall(r'[a-z]+ (\\d+)', text)))
    compile('def f(x): return [y * 2 for y in x if y]\\n' * 30, 'made', 'exec')
"""


@pytest.mark.parametrize("bits", [full(64, id="64-bit"), pytest.param(32, id="32-bit")])
def test_each_kind_of_frame_in_a_live_process(build, launch, record, bits):
    # The rarest has a twentieth of the time, and 400 samples miss that once in a billion runs.
    stacks = record(launch(build("shapes.c", bits=bits, flags=FRAMELESS)), samples=400).stacks
    # A stack is cut while Wine enters the handler of an exception.
    stacks.expect(EVERY_SHAPE, cut=0.02)
    stacks.through("leaf").expect(EVERY_SHAPE, cut=0)
    for function in (*SHAPES, *CALLED_BACK, "in_fiber"):
        assert stacks.through(function).through("leaf").total, function


def test_the_dispatch_code_after_an_image(build, launch, record):
    recording = record(launch(build("guarded.c")))
    dispatch = recording.folded("--module", "guarded.exe").through(r"\[CFG dispatch\]")
    assert dispatch.total > 0.5 * recording.stacks.total
    dispatch.expect(rf"{MAIN};serve;\[CFG dispatch\]", cut=0)


@pytest.mark.full
@pytest.mark.parametrize("has_pdb", [True, False], ids=["with its PDB", "without"])
def test_x86_is_approximate_only_without_frame_data(build, launch, record, tmp_path, has_pdb):
    program = build("shapes.c", bits=32, flags=(*FRAMELESS, "-Wl,-Xlink=-pdbaltpath:shapes.pdb"))
    shutil.copy(program, tmp_path)
    workload = launch((program.parent if has_pdb else tmp_path) / program.name)
    recording = record(workload, samples=200)
    summary = recording.report("--symbols", program.parent, "--function", "shape_plain")
    assert summary["samples"] > 0
    assert summary["guessed_stacks"] == (0 if has_pdb else summary["samples"])
    warning = "stacks through shapes.exe are approximate"
    assert (warning in recording.result.stderr) != has_pdb


@pytest.mark.full
def test_python_from_msvc(launch, attach, tmp_path):
    python = conda_prefix(WINDOWS_PYTHON) / "python.exe"
    # Under Wine, it takes a file for a broken handle.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "ready": None}
    launch(python, "-B", "-c", PYTHON_WORK, tmp_path / "ready", **quiet)
    wait_until((tmp_path / "ready").exists, "Python to start")
    recording = attach("--process", python, "-F", 999).gather(1000).stop()
    summary = recording.summary
    print(recording.result.stdout)
    count = summary["samples"]
    assert summary["named_frames_percent"] >= 100 * min_count(0.99, count) / count
    start = "__scrt_common_main_seh;Py_RunMain;pymain_run_python;PyRun_SimpleStringFlags"
    script = "PyRun_StringFlags;run_mod;run_eval_code_obj;PyEval_EvalCode;<module>"
    recording.stacks.expect(f"{THREAD};{start};{script}(?:;[^;]+)*")
