import functools
import os

import pytest

from support.fixtures import kernel_engine as engine  # noqa: F401
from support.recorder import Recording

from .qemu import HERE, boot, cpus_of


@pytest.fixture(scope="session")
def guest(stackout, build, tmp_path_factory):
    """Boots once for each number of CPUs, for all jobs or for those that $STACKOUT_JOBS names.
    `guest(JOB, NAME)` is then the recording NAME.stackout that the job made."""
    jobs = os.environ.get("STACKOUT_JOBS", "").split()
    jobs = jobs or sorted(path.stem for path in (HERE / "jobs").glob("*.sh"))

    @functools.cache
    def run_jobs(cpus):
        chosen = [job for job in jobs if cpus_of(job) == cpus]
        return boot(tmp_path_factory.mktemp("guest"), chosen, build, cpus)

    def recording(job, name):
        if job not in jobs:
            pytest.skip(f"STACKOUT_JOBS leaves out {job}")
        work, console = run_jobs(cpus_of(job))
        status = work / job / "status"
        assert status.exists(), f"the guest did not finish {job}:\n{console}"
        assert status.read_text() == "0\n", (work / job / "output").read_text()
        return Recording(stackout, work / job / f"{name}.stackout")

    return recording
