"""Builds Windows programs, and runs them under Wine in a prefix of the tests' own."""

import contextlib
import functools
import inspect
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from .cache import cached_folder
from .processes import Process, wait_until
from .programs import ROOT, require, run

WINDOWS_BUILD = ROOT / "build" / "windows"
WORKLOADS = ROOT / "tests" / "workloads" / "windows"
WINDOWS_WITHOUT_SCREEN = [r"HKCU\Software\Wine\Drivers", "/v", "Graphics", "/d", "null"]


def windows_path(path):
    """How a program under Wine spells a path of this machine."""
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


class Wine:
    """Calling it runs a Windows program to its end, with the options of support.run. Arguments that
    are Paths are spelled the Windows way."""

    def __init__(self, prefix):
        self.prefix = Path(prefix)
        self.program = require("wine")
        self.env = {
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            # Wine would offer to download its .NET and its browser.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
            "LC_ALL": "C.UTF-8",
            "DISPLAY": "",
        }
        self.prefix.mkdir(exist_ok=True)
        # Debian's Wine picks a random folder for a prefix's socket at its first use. Two programs
        # that start together may each pick their own and never meet, so one goes first, alone.
        self.signal_server(0)
        self.server = Process(require("wineserver"), "--foreground", "--persistent", env=self.env)
        # A program that finds no server starts one of its own.
        wait_until(lambda: self.signal_server(0) or not self.server.running(), "Wine's server")
        # Wine's own services inherit the outputs of the first program, and never close them.
        self("wineboot", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=300)
        # So does the desktop, which the fake's first window would start. This one keeps it.
        self.window = self.start("notepad")

    def signal_server(self, number):
        command = [require("wineserver"), f"--kill={number}"]
        return run(*command, env=os.environ | self.env, check=False).returncode == 0

    def close(self):
        """The server takes every program with it."""
        self.signal_server(signal.SIGINT.value)
        self.server.wait(check=False)
        self.server.close()
        self.window.close()

    def watchdogs(self):
        """The pids of this prefix's watchdogs, each of which has a session of its own."""
        own = f"WINEPREFIX={self.prefix}\0".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_watchdog = b"--guardian-of" in (process / "cmdline").read_bytes()
                if is_watchdog and own in (process / "environ").read_bytes():
                    yield int(process.name)

    @contextlib.contextmanager
    def urgent(self, recorder, needed=True):
        """Wine ignores the priority that the sampler asks for, so it would tend to run when its
        target sleeps. This gives that priority to the server, to the watchdog, which reads the
        registers, and to a running stackout's threads. It does not give it to stackout's first
        thread, which unwinds, nor to a workload: those could starve other tests.
        Where it is not allowed, the test is skipped if it is `needed`."""
        threads = [self.server.pid]
        watchdogs = list(self.watchdogs())
        for pid in [*recorder.members(), *watchdogs]:
            with contextlib.suppress(FileNotFoundError):
                threads += set(map(int, os.listdir(f"/proc/{pid}/task"))) - {pid}
        threads += watchdogs
        try:
            for thread in threads:
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(1))
        except PermissionError:
            if needed:
                pytest.skip("real-time priority is not allowed here")
        try:
            yield
        finally:
            os.sched_setscheduler(self.server.pid, os.SCHED_OTHER, os.sched_param(0))

    def command(self, *words):
        return [self.program, *(windows_path(w) if isinstance(w, Path) else w for w in words)]

    def __call__(self, *words, env=None, **options):
        __tracebackhide__ = True
        return run(*self.command(*words), env=os.environ | self.env | (env or {}), **options)

    def start(self, *words, env=None, **options):
        """The caller closes the Process. Its pid is this machine's, not the Windows one."""
        return Process(*self.command(*words), env=self.env | (env or {}), **options)


def copy_prefix(folder):
    """Fills an empty folder from a prefix that is made once for each version of Wine. Making one
    takes ten seconds or so, and writes over a gigabyte."""

    def make(template):
        with contextlib.closing(Wine(template)) as wine:
            wine("reg", "add", *WINDOWS_WITHOUT_SCREEN)
        # Debian's Wine keeps the name of the server's socket here, and each copy needs its own.
        (template / "wineserver").unlink(missing_ok=True)
        # An update would write to the files that the copies share.
        (template / ".update-timestamp").write_text("disable\n")

    def share_or_copy(source, target):
        with contextlib.suppress(OSError):
            if source.endswith((".dll", ".exe", ".drv", ".sys", ".ocx", ".cpl")):
                return os.link(source, target)
        return shutil.copy(source, target)

    # Debian's Wine has 32-bit programs only if their package is installed.
    loaders = sorted(path.name for path in Path("/usr/lib/wine").glob("wine*"))
    version = run(require("wine"), "--version").stdout
    inputs = [version, os.getuid(), *loaders, *WINDOWS_WITHOUT_SCREEN]
    template = cached_folder("wine", inputs, make)
    shutil.copytree(
        template, folder, symlinks=True, copy_function=share_or_copy, dirs_exist_ok=True
    )
    return folder


def build_windows(output, *sources, bits=64, flags=(), pdb=True):
    """Builds an optimised, stripped program whose names are only in OUTPUT's PDB, if there is one.
    A source that is a bare name lies in tests/workloads/windows."""
    target = f"{'x86_64' if bits == 64 else 'i686'}-w64-mingw32"
    libraries = Path(run(require(f"{target}-gcc-win32"), "-print-libgcc-file-name").stdout).parent
    names = ["-g", "-gcodeview", f"-Wl,--pdb={Path(output).with_suffix('.pdb')}"] if pdb else []
    options = ["-O2", "-fno-optimize-sibling-calls", "-fuse-ld=lld", "-s", f"-L{libraries}"]
    paths = [WORKLOADS / source for source in sources]
    run(require("clang"), f"--target={target}", *options, *names, *paths, *flags, "-o", output)
    return Path(output)


@functools.cache
def common_inputs():
    compilers = ("clang", "x86_64-w64-mingw32-gcc-win32")
    inputs = [run(require(compiler), "--version").stdout for compiler in compilers]
    inputs += [inspect.getsource(build_windows)]
    return inputs + [path.read_bytes() for path in sorted(WORKLOADS.glob("*.h"))]


def cached_workload(source, name=None, **options):
    """Builds NAME.exe from a workload, once for each set of options, in a folder of its own that
    no test may change."""
    name = name or f"{Path(source).stem}.exe"
    own = [name, (WORKLOADS / source).read_bytes(), sorted(options.items())]
    folder = cached_folder(
        "windows", common_inputs() + own, lambda into: build_windows(into / name, source, **options)
    )
    return folder / name
