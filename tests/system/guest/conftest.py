import os

import pytest

from support.fixtures import kernel_engine as engine  # noqa: F401
from support.recorder import Recording

from .qemu import HERE, boot


@pytest.fixture(scope="session")
def guest(stackout, build, tmp_path_factory):
    """Boots once, for all jobs or for those that $STACKOUT_JOBS names. `guest(JOB, NAME)` is then
    the recording NAME.stackout that the job made."""
    jobs = os.environ.get("STACKOUT_JOBS", "").split()
    jobs = jobs or sorted(path.stem for path in (HERE / "jobs").glob("*.sh"))
    work, console = boot(tmp_path_factory.mktemp("guest"), jobs, build)

    def recording(job, name):
        if job not in jobs:
            pytest.skip(f"STACKOUT_JOBS leaves out {job}")
        status = work / job / "status"
        assert status.exists(), f"the guest did not finish {job}:\n{console}"
        assert status.read_text() == "0\n", (work / job / "output").read_text()
        return Recording(stackout, work / job / f"{name}.stackout")

    return recording
