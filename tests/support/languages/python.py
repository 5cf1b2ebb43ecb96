"""The builds of CPython that the tests and the benchmark run on, and their workloads."""

import shutil
from pathlib import Path

from ..cache import cached_folder
from ..conda import conda_prefix
from ..programs import ROOT, require, run

WORKLOADS = ROOT / "tests/workloads/languages/python"
DEBIAN = "/usr/bin/python3"
# conda-forge's. A "t" is free-threaded.
PACKAGES = {
    "3.8": "python=3.8.20", "3.9": "python=3.9.23", "3.10": "python=3.10.19",
    "3.11": "python=3.11.13", "3.12": "python=3.12.14", "3.13": "python=3.13.16",
    "3.13t": "python=3.13.13=*_cp313t", "3.14": "python=3.14.8", "3.14t": "python=3.14.7=*_cp314t",
    "3.15": "python=3.15.1",
}
GEVENT_PACKAGES = {
    version: f"{PACKAGES[version]} gevent=25.9.1" for version in ("3.10", "3.11", "3.13")}
WINDOWS_PACKAGES = {
    "3.8": "python=3.8.20", "3.11": "python=3.11.13", "3.12": "python=3.12.14",
    "3.14": "python=3.14.6=*_cp314", "3.14t": "python=3.14.6=*_cp314t",
}


def debian_name():
    return Path(DEBIAN).resolve().name


def embedding():
    """A program of another name around Debian's shared, stripped library."""
    source = "int Py_BytesMain(); int main(int n, char **v) { return Py_BytesMain(n, v); }"
    command = [require("gcc"), "-xc", "-", f"-l:lib{debian_name()}.so.1.0"]
    return cached_folder("python", [*command, source], lambda into: run(
        *command, "-o", into / "embedding", input=source)) / "embedding"


def debian_32_bit():
    """It cannot be installed beside the system's, so its packages are only unpacked."""
    name = debian_name()
    packages = [f"{name}-minimal:i386", f"lib{name}-minimal:i386", f"lib{name}-stdlib:i386"]

    def make(into):
        run(require("apt-get"), "download", *packages, cwd=into)
        for package in list(into.glob("*.deb")):
            run(require("dpkg"), "--extract", package, into)

    return cached_folder("python", packages, make) / "usr/bin" / name


def interpreter(build="debian"):
    """`build` is "debian", "shared", "32-bit" or one of PACKAGES."""
    if build in PACKAGES:
        return conda_prefix(PACKAGES[build], "linux-64") / "bin/python"
    return {"debian": lambda: DEBIAN, "shared": embedding, "32-bit": debian_32_bit}[build]()


def windows_interpreter(build):
    prefix = conda_prefix(WINDOWS_PACKAGES[build])
    # On Linux, micromamba puts pip there, which hides Lib from a version that looks for "lib".
    shutil.rmtree(prefix / "lib", ignore_errors=True)
    return prefix / "python.exe"


def shares_command(folder, build="debian"):
    return [interpreter(build), shutil.copy(WORKLOADS / "shares.py", folder)]


def service_command(folder, port, depth=40, options=()):
    """Django on gunicorn."""
    shutil.copy(WORKLOADS / "shop.py", folder)
    return [require("gunicorn"), "--chdir", folder, "--bind", f"127.0.0.1:{port}",
            "--env", f"DEPTH={depth}", *options, "shop"]
