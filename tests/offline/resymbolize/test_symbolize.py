"""stackout symbolize, and VTune's -finalize, keep names in a recording and lose nothing of it."""

import json
import os

import pytest

from support import ROOT, require, run, unavailable
from support.synthetic.made_up import NAMES, Module, Recording, chunk, numbers, unnamed

from .orders import NAMED, place

UNKNOWN_CHUNK = chunk(77, b"of a later version")
UNKNOWN_SECTION = chunk(2, numbers(99, 3) + b"abc")


@pytest.fixture
def symbolize(stackout, orders):
    return lambda *words, **options: stackout(
        "symbolize", *words, "--symbols", orders.pdb.parent, **options
    )


@pytest.fixture
def folded(stackout):
    return lambda *paths: stackout("export", *paths, "--format", "folded").stdout


def without(capability):
    program = ROOT / "build" / "sanitize" / "stackout"
    return require("setpriv"), "--bounding-set", f"-{capability}", program


def test_in_place(stackout, symbolize, folded, orders, recording, tmp_path):
    before = recording.read_bytes() + UNKNOWN_CHUNK + UNKNOWN_SECTION
    recording.write_bytes(before)
    recording.chmod(0o640)
    os.utime(recording, (1e9, 1e9))
    if os.geteuid() == 0:
        os.chown(recording, 1234, 5678)
    old = recording.stat()
    (link := tmp_path / "latest").symlink_to(recording)
    assert symbolize(link).stderr.splitlines() == [
        "stackout: Orders.exe: new names for 2 of its 2 addresses",
        f"stackout: saved {link}: 2 of its 2 addresses have names",
    ]
    after, new = recording.read_bytes(), recording.stat()
    assert after.startswith(before) and folded(recording) == NAMED
    for field in ("st_mode", "st_uid", "st_gid", "st_mtime"):
        assert getattr(new, field) == getattr(old, field)
    assert link.is_symlink() and sorted(tmp_path.iterdir()) == [link, recording]
    log = stackout("report", recording, "--view", "log")
    assert f"names from {orders.pdb}" in log.stdout and not log.stderr
    assert "did not change" in symbolize(recording).stderr and recording.read_bytes() == after


def test_to_another_file(symbolize, folded, recording, tmp_path):
    before, copy = recording.read_bytes(), tmp_path / "named.stackout"
    symbolize(recording, "-o", copy)
    assert folded(copy) == NAMED and recording.read_bytes() == before
    assert copy.stat().st_mode & 0o777 == 0o600
    copy.write_text("precious")
    assert "--force" in symbolize(recording, "-o", copy, check=False).stderr
    assert copy.read_text() == "precious"
    symbolize(recording, "-o", copy, "--force")
    assert folded(copy) == NAMED


def test_several_and_one_that_fails(symbolize, folded, orders, recording, tmp_path):
    second, text = orders.save(tmp_path / "2.stackout"), place(tmp_path / "notes.txt", b"notes")
    result = symbolize(recording, text, second, check=False)
    assert result.returncode == 1 and "not a stackout recording" in result.stderr
    assert folded(recording) == folded(second) == NAMED and text.read_text() == "notes"


@pytest.mark.parametrize("tail", [UNKNOWN_SECTION[:-2], UNKNOWN_SECTION[:-1] + b"?more"])
def test_a_cut_recording_keeps_its_tail(stackout, symbolize, folded, orders, recording, tail):
    made = Recording()
    made.add(orders.stack(), 7)
    intact = made.save(recording, complete=False).read_bytes()
    recording.write_bytes(intact + tail)
    assert "is incomplete" in symbolize(recording).stderr
    after = recording.read_bytes()
    assert after.startswith(intact) and after.endswith(tail) and folded(recording) == NAMED
    assert "is incomplete" in stackout("report", recording).stderr


def test_a_malformed_chunk_is_refused(symbolize, recording):
    before = recording.read_bytes() + chunk(2, numbers(1, 2) + b"a\0" + numbers(NAMES, 1, 60))
    recording.write_bytes(before)
    result = symbolize(recording, check=False)
    assert "stackout report" in result.stderr and recording.read_bytes() == before


def test_a_file_that_is_being_written_is_refused(symbolize, orders, recording, tmp_path):
    made = Recording()
    made.add(orders.stack(), 7)
    growing = made.save(tmp_path / "growing.stackout", complete=False)
    before = growing.read_bytes()
    with growing.open("ab"):
        for words in ([growing], [recording, "-o", growing, "--force"]):
            assert "still being written" in symbolize(*words, check=False).stderr
    assert growing.read_bytes() == before


def test_a_fresh_file_is_refused_where_the_system_does_not_tell_of_writers(orders, tmp_path):
    """NFS has no leases. Here they are refused, for want of the capability."""
    if os.geteuid() != 0:
        unavailable("giving a file to another account needs root")
    made = Recording()
    made.add(orders.stack(), 7)
    growing = made.save(tmp_path / "growing.stackout", complete=False)
    os.chown(growing, 1234, 5678)
    command = [*without("lease"), "symbolize", growing, "--symbols", orders.pdb.parent]
    assert "still being written" in run(*command, check=False).stderr
    os.utime(growing, (1e9, 1e9))
    assert f"saved {growing}" in run(*command).stderr


@pytest.mark.parametrize("mode, is_named", [(0o600, True), (0o640, False)])
def test_a_file_of_a_group_that_we_are_not_in(folded, orders, recording, mode, is_named):
    if os.geteuid() != 0:
        unavailable("giving a file to another group needs root")
    os.chown(recording, 0, 5678)
    recording.chmod(mode)
    run(*without("chown"), "symbolize", recording, "--symbols", orders.pdb.parent, check=False)
    assert (folded(recording) == NAMED) == is_named and recording.stat().st_mode & 0o777 == mode


def test_a_failed_write_leaves_the_recording(stackout, orders, recording, tmp_path):
    before = recording.read_bytes()
    limit = ["sh", "-c", 'trap "" XFSZ; exec "$@"', "-", "prlimit", f"--fsize={len(before) + 9}"]
    result = run(*limit, ROOT / "build" / "sanitize" / "stackout", "symbolize", recording,
                 "--symbols", orders.pdb.parent, check=False)
    assert result.returncode == 1 and "which is unchanged" in result.stderr
    assert recording.read_bytes() == before and list(tmp_path.iterdir()) == [recording]


def test_it_says_what_is_still_unnamed(symbolize, orders, recording):
    made = Recording()
    made.add(orders.stack(path=r"C:\Windows\System32\ntdll.dll", debug_path="ntdll.pdb"))
    made.add(orders.stack())
    said = symbolize(made.save(recording)).stderr
    assert f"ntdll.dll still lacks names: it needs ntdll.pdb with the id {orders.key}" in said
    assert "add --symbol-server microsoft" in said and "2 of its 4 addresses" in said


def test_elf(stackout, folded, folder, recording):
    (folder / "shop.c").write_text("int main(void) { return 0; }")
    run(require("gcc"), "-g", "-Wl,--build-id=0x0123456789abcdef", "-o", "shop", "shop.c",
        cwd=folder)
    symbols = run(require("llvm-nm"), folder / "shop").stdout
    (address,) = (int(line[:16], 16) for line in symbols.splitlines() if line.endswith(" main"))
    made = Recording()
    made.add([unnamed(Module("/srv/shop", build_id=bytes.fromhex("0123456789abcdef")), address)])
    stackout("symbolize", made.save(recording), "--symbols", folder)
    assert folded(recording) == "shop;main 1\n"


def test_unnamed_frames_learn_their_function_and_cause(stackout, folded, orders, folder, recording):
    made = Recording()
    for offset in (0, 6):
        made.add([unnamed(orders.module, orders.offsets["price"] + offset)])
    place(folder / "Orders.exe", orders.image)
    place(folder / "Orders.pdb", orders.pdb.read_bytes()[:5000])
    stackout("symbolize", made.save(recording), "--symbols", folder)
    assert folded(recording) == f"shop;Orders.exe+{orders.offsets['price']:#x} 2\n"
    facts = json.loads(stackout("report", recording, "--format", "json").stdout)
    assert facts["unnamed_frames"] == {"damaged_pdb": 2}


def test_finalize(stackout, folded, orders, recording, tmp_path):
    result = place(tmp_path / "r000hs" / "recording.stackout", recording).parent
    said = stackout("-finalize", "-q", "-search-dir", f"sym={orders.pdb.parent}", cwd=tmp_path)
    assert folded(result) == NAMED and not said.stderr


def test_on_windows(wine, stackout_exe, folded, orders, tmp_path):
    made = Recording()
    made.add(orders.stack(), 7)
    recording = made.save(tmp_path / "caf\u00e9 1.stackout")
    os.utime(recording, (1e9, 1e9))
    wine(stackout_exe, "symbolize", recording, "--symbols", orders.pdb.parent)
    assert folded(recording) == NAMED and recording.stat().st_mtime == 1e9
    assert list(tmp_path.iterdir()) == [recording]
