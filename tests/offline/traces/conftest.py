import itertools

import pytest

from support.recorder import Recording
from support.synthetic.etl import Trace


@pytest.fixture
def imported(stackout, tmp_path):
    """Imports a file, or a Trace. The recording's `counts` has the samples of each stack."""
    numbers = itertools.count()

    def imported(trace, *options, check=True, has_samples=True, **layout):
        path = tmp_path / f"{next(numbers)}.stackout"
        if isinstance(trace, Trace):
            trace = trace.write(path.with_suffix(".etl"), **layout)
        result = stackout("import", trace, "-o", path, *options, check=check)
        recording = Recording(stackout, path, result)
        if result.returncode == 0:
            stacks = recording.folded(check=has_samples)
            recording.counts = {";".join(stack.frames): stack.weight for stack in stacks}
        return recording

    return imported
