"""Finds and runs programs, ours and the machine's."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "sanitize"
# scripts/environment.sh has the same default.
CACHE = Path(
    os.environ.get("STACKOUT_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stackout-build"
)

# The sanitizers exit with 1 by default, which a test of a failure would take for success.
SANITIZER_EXIT = 99


def unavailable(reason):
    """Skips the test for want of something that the machine could have. In CI, fails it."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require(program):
    """Returns the path of a program that the test cannot do without."""
    search = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
    return shutil.which(program, path=search) or unavailable(
        f"{program} is not installed: run scripts/setup"
    )


def shared_file(name):
    """A file of others' data that the checkout does not hold. Without it, the test is skipped."""
    path = Path(os.environ.get("STACKOUT_SHARED", ROOT.parent / "shared")) / name
    return path if path.exists() else pytest.skip(f"{path} is missing: see CONTRIBUTING.md")


def verify(result, check=True):
    """Fails the test on a sanitizer's report, and with `check` on any exit code but 0."""
    __tracebackhide__ = True
    if result.returncode == SANITIZER_EXIT or (check and result.returncode != 0):
        command = shlex.join(result.args)
        pytest.fail(f"{command} exited with {result.returncode}\n{result.stderr}")
    return result


def run(*command, check=True, timeout=120, text=True, **options):
    """Runs a command to its end and returns its CompletedProcess, with both outputs captured.

    Other options go to subprocess.run. With text=False the outputs are bytes.
    """
    __tracebackhide__ = True
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    if text:
        options.update(encoding="utf-8", errors="surrogateescape")
    result = subprocess.run([str(word) for word in command], timeout=timeout, **options)
    return verify(result, check)
