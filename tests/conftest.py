"""Fixtures for every test."""

import os
import tempfile
from pathlib import Path

import pytest

from support import BUILD, ROOT, SANITIZER_EXIT, require, run
from support.fixtures import bits, build, cleanup, public, scratch, unprivileged  # noqa: F401
from support.page.browser import Browser
from support.selection import pytest_addoption, pytest_collection_modifyitems  # noqa: F401
from support.wine import WINDOWS_BUILD, Wine, copy_prefix


def pytest_configure(config):
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "LSAN_OPTIONS"):
        os.environ[name] = f"{os.environ.get(name, '')}:exitcode={SANITIZER_EXIT}"
    os.environ["UBSAN_OPTIONS"] += ":print_stacktrace=1"
    # The developer's own surroundings must not send a test to the network or give its files away.
    for name in ("DEBUGINFOD_URLS", "SUDO_UID", "SUDO_GID", "SUDO_USER"):
        os.environ.pop(name, None)


def built(path):
    if not path.is_file():
        pytest.fail(f"{path} is not built: run scripts/test", pytrace=False)
    return path


class Stackout:
    """The program under test. Calling it takes the options of support.run."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *arguments, **options):
        __tracebackhide__ = True
        return run(self.path, *arguments, **options)


@pytest.fixture(scope="session")
def stackout():
    """Runs build/sanitize/stackout, or the program that $STACKOUT names."""
    return Stackout(built(Path(os.environ.get("STACKOUT", BUILD / "stackout")).resolve()))


@pytest.fixture(scope="session")
def tool():
    """Gives the path of the program built from tests/tools/NAME.c."""
    return lambda name: built(BUILD / "tests" / name)


@pytest.fixture(scope="module")
def browser():
    browser = Browser(require("node"), require("chromium"))
    yield browser
    browser.close()


@pytest.fixture(scope="session")
def wine():
    """Each worker has its own prefix and server, and so sees only its own Windows processes."""
    with tempfile.TemporaryDirectory(prefix="stackout-wine-") as folder:
        wine = Wine(copy_prefix(folder))
        yield wine
        wine.close()


@pytest.fixture(scope="session")
def stackout_exe():
    return built(WINDOWS_BUILD / "stackout.exe")


@pytest.fixture(scope="session")
def windows_tool():
    """Gives the path of the program built from tests/tools/windows/NAME.c."""
    return lambda name: built(WINDOWS_BUILD / "tests" / "tools" / "windows" / f"{name}.exe")


@pytest.fixture(scope="session")
def optimised():
    """For where the sanitizers cannot run: under a limit on memory, or without ptrace."""
    return built(ROOT / "build" / "linux" / "stackout")
