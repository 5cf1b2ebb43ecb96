import pytest

from support.vtune import Shell


@pytest.fixture
def vtune(stackout, tmp_path, cleanup):
    """The Linux build, for what needs no workload. Its `save` makes a result of a recording."""
    shell = Shell(tmp_path, cleanup, stackout.path)

    def save(recording, name="r000hs", **options):
        (tmp_path / name).mkdir(parents=True)
        return recording.save(tmp_path / name / "recording.stackout", **options)

    shell.save = save
    return shell


@pytest.fixture
def windows(wine, stackout_exe, tmp_path, cleanup):
    return Shell(tmp_path, cleanup, stackout_exe, prefix=[wine.program], env=wine.env)
