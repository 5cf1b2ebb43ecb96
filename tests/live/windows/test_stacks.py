"""Unwinding of x64 and x86 code: at every instruction against the true callers, and live."""

import shutil
import subprocess
from collections import Counter

import pytest

from support import run
from support.conda import WINDOWS_PYTHON, conda_prefix

FRAMELESS = ("-fomit-frame-pointer",)
FRAMED = ("-fno-omit-frame-pointer",)

PYTHON_WORK = """
import decimal, json, re
while True:
    text = json.dumps([{'n': n, 'name': f'item {n}' * 3} for n in range(300)])
    rows = sorted(json.loads(text), key=lambda row: row['name'])
    sum(map(decimal.Decimal, re.findall(r'[a-z]+ (\\d+)', text)))
    compile('def f(x): return [y * 2 for y in x if y]\\n' * 30, 'made', 'exec')
"""


@pytest.fixture
def verdicts(wine, tool, tmp_path):
    """Steps through a program, and counts how the walks from its instructions went."""

    def verdicts(program, *arguments, pdbs=()):
        wine(program, tmp_path / "steps", *arguments)
        lines = run(tool("replay_steps"), tmp_path / "steps", *pdbs).stdout.splitlines()
        print(*(line for line in lines if not line.startswith("whole")), sep="\n")
        return Counter(tuple(line.split()[:2]) for line in lines)

    return verdicts


@pytest.mark.parametrize("flags", [FRAMELESS, FRAMED], ids=["frameless", "framed"])
def test_every_instruction_has_its_true_callers(build, verdicts, bits, flags):
    program = build("stepper.c", bits=bits, flags=flags)
    counts = verdicts(program, pdbs=[program.with_suffix(".pdb")])
    assert counts.total() > 300
    assert {verdict for verdict, _ in counts} <= {"whole", "cut"}
    assert counts["whole", "sure"] + counts["whole", "guessed"] >= 0.98 * counts.total()


def test_without_frame_data_a_wrong_walk_is_always_marked(build, verdicts):
    counts = verdicts(build("stepper.c", bits=32, flags=FRAMELESS))
    assert counts["whole", "guessed"] > 100
    assert counts["skips", "sure"] == counts["invents", "sure"] == counts["invents", "guessed"] == 0


def test_every_instruction_of_code_from_msvc(build, verdicts):
    library = conda_prefix(WINDOWS_PYTHON) / "python312.dll"
    counts = verdicts(build("stepper.c"), library, "sorted(repr({n: n / 3 for n in range(9)}))")
    assert counts.total() > 10000
    assert {verdict for verdict, _ in counts} <= {"whole", "cut"}
    assert counts["whole", "sure"] >= 0.99 * counts.total()


CHAINS = {
    "shape_plain": "keeps_arguments;drops_arguments",
    "shape_pointers": "(?:keeps_arguments;)?drops_arguments",
    "shape_large|shape_growing|shape_aligned|shape_unoptimised": "",
    "shape_recursive": ";".join(["recurse"] * 5),
    "shape_library": "(?:[^;]+;)+compare",
}


def test_each_kind_of_frame_in_a_live_process(build, launch, record, bits):
    recording = record(launch(build("shapes.c", bits=bits, flags=FRAMELESS)), seconds=1.5)
    stacks = recording.stacks.through("leaf")
    stacks.expect_whole(0.98)
    for shape, below in CHAINS.items():
        chain = ";".join(filter(None, [".*;main;call_shapes", f"(?:{shape})", below, "leaf"]))
        stacks.through(shape).expect(chain, share=1, samples=2)
    stacks.through("on_exception").expect(".*;main;faults;.*;on_exception;leaf", samples=2)
    stacks.through("on_apc").expect(".*;main;waits;.*;on_apc;leaf", samples=2)
    stacks.through("in_fiber").expect("(?!.*main).*in_fiber;leaf", samples=2)


@pytest.mark.parametrize("has_pdb", [True, False], ids=["with its PDB", "without"])
def test_x86_is_approximate_only_without_frame_data(build, launch, record, tmp_path, has_pdb):
    program = build("shapes.c", bits=32, flags=(*FRAMELESS, "-Wl,-Xlink=-pdbaltpath:shapes.pdb"))
    shutil.copy(program, tmp_path)
    recording = record(launch((program.parent if has_pdb else tmp_path) / program.name))
    summary = recording.report("--symbols", program.parent, "--function", "shape_plain")
    assert summary["guessed_stacks"] == (0 if has_pdb else summary["samples"])
    warning = "stacks through shapes.exe are approximate"
    assert (warning in recording.result.stderr) != has_pdb


def test_python_from_msvc(launch, attach):
    python = conda_prefix(WINDOWS_PYTHON) / "python.exe"
    # Under Wine, it takes a file for a broken handle.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "ready": None}
    process = launch(python, "-B", "-c", PYTHON_WORK, **quiet)
    process.work(1)
    recorder = attach("--process", python, "-F", 999)
    process.work(4)
    recording = recorder.stop()
    summary = recording.summary
    print(recording.result.stdout)
    assert summary["samples"] > 300
    assert summary["whole_stacks_percent"] >= 98 and summary["named_frames_percent"] >= 98
    recording.stacks.expect(".*;Py_RunMain;.*", share=0.98)
