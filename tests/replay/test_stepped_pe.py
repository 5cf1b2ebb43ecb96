"""PE programs step through themselves under Wine, and each walk is compared with the true one."""

from collections import Counter

import pytest

from support import full, run
from support.conda import WINDOWS_PYTHON, conda_prefix
from support.fixtures import both_widths
from support.wine import cached_workload

FRAMELESS = ("-fomit-frame-pointer",)
FRAMED = ("-fno-omit-frame-pointer",)


@pytest.fixture
def verdicts(wine, tool, tmp_path):
    """Steps through a program, and counts how the walks from its instructions went."""

    def verdicts(program, *arguments, pdbs=()):
        wine(program, tmp_path / "steps", *arguments)
        lines = run(tool("replay_steps"), tmp_path / "steps", *pdbs).stdout.splitlines()
        print(*(line for line in lines if not line.startswith("whole")), sep="\n")
        return Counter(tuple(line.split()[:2]) for line in lines)

    return verdicts


@both_widths
@pytest.mark.parametrize("flags", [FRAMELESS, full(FRAMED)], ids=["frameless", "framed"])
def test_every_instruction_has_its_true_callers(verdicts, bits, flags):
    program = cached_workload("stepper.c", bits=bits, flags=flags)
    counts = verdicts(program, pdbs=[program.with_suffix(".pdb")])
    assert counts.total() > 300
    assert {verdict for verdict, _ in counts} <= {"whole", "cut"}
    # On x86, three instructions in the C runtime have no frame data and cannot be inferred.
    assert counts["cut", "sure"] + counts["cut", "guessed"] <= (3 if bits == 32 else 0)


def test_without_frame_data_a_wrong_walk_is_always_marked(verdicts):
    counts = verdicts(cached_workload("stepper.c", bits=32, flags=FRAMELESS))
    assert counts["whole", "guessed"] > 100
    assert counts["skips", "sure"] == counts["invents", "sure"] == counts["invents", "guessed"] == 0


@pytest.mark.full
def test_every_instruction_of_code_from_msvc(verdicts):
    library = conda_prefix(WINDOWS_PYTHON) / "python312.dll"
    work = "sorted(repr({n: n / 3 for n in range(9)}))"
    counts = verdicts(cached_workload("stepper.c"), library, work)
    assert counts.total() > 10000
    assert {verdict for verdict, _ in counts} <= {"whole", "cut"}
    assert counts["whole", "sure"] >= 0.99 * counts.total()
