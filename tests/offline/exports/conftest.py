import itertools

import pytest


from support.synthetic import export_recordings as recordings


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    path = tmp_path_factory.mktemp("exports") / "mixed.stackout"
    return recordings.mixed().save(path, lost=3, analysis="waits")


@pytest.fixture(scope="session")
def export(stackout, tmp_path_factory):
    """Exports a recording into a new file, and gives its path."""
    folder = tmp_path_factory.mktemp("exported")
    numbers = itertools.count()
    # By these speedscope knows the formats.
    names = {"pprof": "{}.pb.gz", "callgrind": "callgrind.out.{}"}

    def run(recording, form, *flags):
        path = folder / names.get(form, "{}.json").format(next(numbers))
        stackout("export", recording, "--format", form, *flags, "-o", path)
        return path
    return run
