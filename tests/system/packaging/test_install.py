"""Installs outside the checkout, in each way that the manual gives, and profiles a service."""

import os
import re
import shutil
import tarfile
import zipfile

import pytest

from support.chains import SERVICE
from support import ROOT, require, run

COMMANDS = {"record", "agent", "report", "view", "export", "diff", "import", "symbolize", "ps",
            "doctor", "dump"}


@pytest.fixture(scope="module")
def clone(public):
    """What is committed, as someone else would get it."""
    run(require("git"), "-c", "safe.directory=*", "clone", f"file://{ROOT}", public / "clone")
    run(public / "clone" / "scripts" / "package", timeout=1800)
    return public / "clone"


@pytest.fixture(scope="module")
def package(clone):
    return lambda suffix: next((clone / "build" / "packages").glob(f"*{suffix}"))


@pytest.fixture(scope="module")
def usr(package, public):
    """The .deb, installed in a root of its own."""
    (public / "root" / "var" / "lib" / "dpkg").mkdir(parents=True)
    run(require("dpkg"), f"--root={public}/root", "--log=/dev/null", "--force-depends",
        "--force-script-chrootless", "--install", package(".deb"))
    return public / "root" / "usr"


@pytest.fixture
def expect_profile(build, launch, record):
    def expect_profile(program, engine="bpf", **options):
        service = launch(build("service.c"), user="daemon")
        record(service, program=program, engine=engine, **options).stacks.expect(SERVICE)

    return expect_profile


def test_from_a_clone(clone, tmp_path, expect_profile):
    run(require("cmake"), "--install", clone / "build" / "linux", "--prefix", tmp_path)
    expect_profile(tmp_path / "bin" / "stackout")
    assert (tmp_path / "share" / "doc" / "stackout" / "docs" / "guide.md").is_file()


def test_the_deb(package, usr, expect_profile):
    expect_profile(usr / "bin" / "stackout")
    field = [require("dpkg-deb"), "--field", package(".deb")]
    assert run(usr / "bin" / "stackout", "--version").stdout == (
        f"stackout {run(*field, 'Version').stdout}")
    assert re.search("libbpf.*libdw.*libpfm", run(*field, "Depends").stdout)
    assert "MIT License" in (usr / "share" / "doc" / "stackout" / "copyright").read_text()


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
def test_the_tarball_needs_only_the_c_library(package, tmp_path, public, expect_profile,
                                              engine):
    with tarfile.open(package(".tar.gz")) as archive:
        archive.extractall(tmp_path)
    [folder] = tmp_path.iterdir()
    for name in ("lib64/ld-linux-x86-64.so.2", "lib/x86_64-linux-gnu/libc.so.6",
                 "lib/x86_64-linux-gnu/libm.so.6"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"/{name}", tmp_path / name)
    mounts = "".join(f"mount -R -m {path} {tmp_path}{path}; " for path in ("/proc", "/sys", public))
    bare = [require("unshare"), "--mount", "sh", "-ec", f'{mounts} exec "$@"', "sh",
            require("chroot"), tmp_path]
    expect_profile(f"/{folder.name}/bin/stackout", engine, wrap=bare)
    notices = os.listdir(folder / "share" / "doc" / "stackout" / "notices")
    assert {"libbpf1.txt", "LGPL-3.txt", "preact.txt"} <= set(notices)


def test_the_zip(package, tmp_path, wine):
    zipfile.ZipFile(package(".zip")).extractall(tmp_path)
    [folder] = tmp_path.iterdir()
    recording = ROOT / "tests" / "data" / "format-1" / "one-sample.stackout"
    assert "serve" in wine(folder / "stackout.exe", "export", recording, "--format=folded").stdout
    assert "--app-pool" in (folder / "manual.txt").read_text()
    assert "Jean-loup Gailly" in (folder / "notices" / "libz-mingw-w64-dev.txt").read_text()


def test_the_manual_page_has_every_flag(usr):
    page = run(require("man"), "--warnings", "-M", usr / "share" / "man", "stackout",
               env=os.environ | {"LC_ALL": "C", "MANWIDTH": "200"})
    assert not page.stderr
    for command in COMMANDS:
        section = re.search(rf"(?s)\nSTACKOUT {command.upper()}\n(.*?)\n\S", page.stdout)[1]
        flags = re.findall(r"--[a-z-]+", run(usr / "bin" / "stackout", command, "--help").stdout)
        assert flags == re.findall(r"--[a-z-]+", section)


# Each prints what it offers at the end of the line in $LINE, with the files below $SHARE.
SHELLS = {
    "bash": """source "$SHARE/bash-completion/completions/stackout"
        read -ra COMP_WORDS <<<"$LINE."; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _stackout stackout "${COMP_WORDS[-1]%.}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """,
    "zsh": """words=(${=${:-$LINE.}}); CURRENT=$#words; PREFIX=${words[-1]%.}
        _describe() { print -l -- ${(M)${(P)2}:#$PREFIX*} | cut -d : -f 1 }
        () { source $SHARE/zsh/vendor-completions/_stackout }""",
    "fish": """source $SHARE/fish/vendor_completions.d/stackout.fish
        complete -C $LINE | cut -f 1""",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(usr, tmp_path, shell):
    def offers(line):
        environment = {"PATH": f"{usr}/bin:{os.defpath}", "SHARE": f"{usr}/share", "LINE": line,
                       "HOME": str(tmp_path)}
        return set(run(require(shell), "-c", SHELLS[shell], env=environment).stdout.split())

    assert offers("stackout ") == COMMANDS | {"help"}
    assert offers("stackout record --max-") == {
        "--max-frames", "--max-stack", "--max-overhead", "--max-size"}
    if shell == "bash":
        assert offers("stackout record --engine p") == {"perf", "ptrace"}
        assert offers("stackout report --view to") == {"top-down"}
