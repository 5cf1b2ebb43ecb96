"""stackout doctor --self-test, on Linux."""

import os

from support.fixtures import every_engine


@every_engine
def test_each_engine_passes_and_leaves_nothing(stackout, engine, tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    printed = stackout("doctor", "--self-test", "--engine", engine, env=env).stdout
    assert printed.startswith(f"{engine}: passed\n") and "ok     names" in printed
    assert not list(tmp_path.iterdir())


def test_a_missing_folder_is_not_blamed_on_an_engine(stackout, tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path / "none")}
    result = stackout("doctor", "--self-test", env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "") and "set TMPDIR" in result.stderr
