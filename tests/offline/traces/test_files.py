"""Import of archives, and of files that are damaged or are no trace."""

import random
import re
import shutil
import uuid
import zipfile

import pytest

from support import require, run
from support.recorder import Recording
from support.symbols.pe_naming import pdb_identity
from support.synthetic import made_up
from support.synthetic.etl import FORMATS
from support.synthetic.shop_trace import APP, CHAIN, JIT, PID, Shop
from support.wine import build_windows, windows_path

COUNTS = {f"{CHAIN};app.exe+0x10": 400}


@pytest.fixture
def shop():
    shop = Shop()
    shop.work(APP + 0x10, count=400)
    return shop


@pytest.fixture
def trace(shop, tmp_path):
    return shop.write(tmp_path / "Läden.ETL")


def archive(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as output:
        output.comment = b"made by a test"
        for name, content in members.items():
            output.writestr(name, content)
    return path


def store_key(identity):
    return f"{uuid.UUID(bytes_le=identity[:16]).hex}{identity[16]:x}"


def refusal(recording):
    assert recording.result.returncode == 1
    assert not list(recording.path.parent.glob(f"{recording.path.name}*"))
    return recording.result.stderr


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_archive_of_any_name(imported, trace, tmp_path, method):
    members = {"a/": "", "a/log.txt": "", "a/t.Etl": trace.read_bytes(), "__MACOSX/._t.etl": "x"}
    assert imported(archive(tmp_path / "upload.bin", members, method)).counts == COUNTS


def test_an_archive_with_64_bit_sizes(imported, trace, tmp_path):
    run(require("zip"), "--force-zip64", tmp_path / "t.zip", trace)
    assert imported(tmp_path / "t.zip").counts == COUNTS


def test_the_pdb_that_matches_is_taken_from_the_archive(imported, tmp_path):
    program = build_windows(tmp_path / "orders.exe", "orders.c")
    other = build_windows(tmp_path / "other.exe", "rates.c")
    pdb = program.with_suffix(".pdb")
    listing = run(require("llvm-pdbutil"), "dump", "--symbols", pdb).stdout
    offset = int(listing.split("`compute`")[1].split("addr = 0001:")[1].split(",")[0])
    shop = Shop()
    identity = (r"D:\b\orders.pdb", pdb_identity(program))
    shop.image(PID, JIT, 0x100000, r"C:\orders.exe", pdb=identity)
    shop.work(JIT + 0x1000 + offset)
    members = {
        "t.etl": shop.write(tmp_path / "t.etl").read_bytes(),
        r"symbols\orders.pdb\1\orders.pdb": other.with_suffix(".pdb").read_bytes(),
        r"symbols\orders.pdb\2\ORDERS.PDB": pdb.read_bytes(),
    }
    named = {f"{CHAIN};compute": 1}
    assert imported(archive(tmp_path / "t.zip", members)).counts == named
    for folder in ("t.etl.NGENPDB", "t.ngenpdb"):
        key = tmp_path / folder / "orders.pdb" / store_key(identity[1])
        key.mkdir(parents=True)
        shutil.copy(pdb, key)
        assert imported(tmp_path / "t.etl").counts == named
        assert imported(tmp_path / folder, tmp_path / "t.etl").counts == named
        shutil.rmtree(tmp_path / folder)
    assert imported(tmp_path / "t.etl", "--symbols", tmp_path).counts == named
    assert imported(tmp_path / "t.etl").folded("--symbols", tmp_path).through("compute").total == 1


def test_the_windows_build_imports_too(wine, stackout_exe, stackout, trace, tmp_path):
    members = {"t.etl": trace.read_bytes(), "copy.etl": trace.read_bytes()}
    path = archive(tmp_path / "東京.etl.zip", members)
    assert "400 samples" in wine(stackout_exe, "import", windows_path(path), cwd=tmp_path).stdout
    assert [made.name for made in tmp_path.glob("*.stackout*")] == ["東京.stackout"]
    folded = stackout("export", tmp_path / "東京.stackout", "--format", "folded").stdout
    assert folded == f"worker;{CHAIN};app.exe+0x10 400\n"
    piped = wine(stackout_exe, "view", "-", "-o", "-", text=False,
                 input=(tmp_path / "東京.stackout").read_bytes())
    assert b"<script" in piped.stdout


def test_no_file_is_replaced_unasked(stackout, trace, tmp_path):
    stackout("import", trace, cwd=tmp_path)
    assert "--force" in stackout("import", trace, cwd=tmp_path, check=False).stderr
    stackout("import", trace, "--force", cwd=tmp_path)
    assert (tmp_path / "Läden.stackout").stat().st_mode & 0o077 == 0
    content = trace.read_bytes()
    assert stackout("import", trace, "-o", trace, "--force", check=False).returncode == 2
    assert trace.read_bytes() == content


def test_a_pipe(stackout, trace, tmp_path):
    for content in (trace, archive(tmp_path / "t.zip", {"t.etl": trace.read_bytes()})):
        stackout("import", "-", "--force", input=content.read_bytes(), text=False, cwd=tmp_path)
        stacks = Recording(stackout, tmp_path / "trace.stackout").folded()
        assert {";".join(stack.frames): stack.weight for stack in stacks} == COUNTS
    assert "it is an ETW trace (.etl), not" in stackout("report", trace, check=False).stderr


def test_what_is_no_trace_is_refused(imported, trace, tmp_path):
    def cause(content):
        (tmp_path / "bad.etl").write_bytes(content)
        return refusal(imported(tmp_path / "bad.etl", check=False))

    def packed(members, method=zipfile.ZIP_DEFLATED):
        return archive(tmp_path / "t.zip", members, method).read_bytes()

    good = {"t.etl": trace.read_bytes()}
    assert "No such file" in refusal(imported(tmp_path / "none.etl", check=False))
    assert "it is a folder" in refusal(imported(tmp_path, check=False))
    assert "is empty" in cause(b"")
    assert "an HTML page, not an ETW trace" in cause(b"<html>Sign in</html>" * 100)
    assert "it is not an ETW trace" in cause(bytes(5000))
    assert "it is a stackout recording, not" in cause(made_up.MAGIC)
    assert "no .etl file" in cause(packed({}))
    assert "u.etl in it cannot be read" in cause(packed(good | {"u.etl": ""}))
    assert "end is missing" in cause(packed(good)[:-100])
    assert "not Deflate" in cause(packed(good, zipfile.ZIP_BZIP2))
    stored = packed(good, zipfile.ZIP_STORED)
    assert "t.etl in it is damaged" in cause(stored[:9000] + b"?" + stored[9001:])
    run(require("zip"), "--password", "secret", tmp_path / "locked.zip", trace)
    assert "has a password" in refusal(imported(tmp_path / "locked.zip", check=False))


def test_a_trace_without_work_is_refused(imported):
    shop = Shop()
    message = refusal(imported(shop, check=False))
    assert "wpr -start CPU" in message and "stackout record --system" in message
    assert re.search(r" 4  loaded images\n +2  processes and threads\n", message)
    assert ".kernel.etl" not in message
    user = shop.part()
    user.manifest(uuid.UUID("0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9"), 1, PID, b"")
    message = refusal(imported(user, check=False))
    assert "1  the provider {0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9}" in message
    assert ".kernel.etl" in message
    shop.tick(0, shop.driver)
    assert "idle CPU" in refusal(imported(shop, check=False))


def test_a_trace_that_is_cut_gives_its_start(imported, trace):
    trace.write_bytes(trace.read_bytes()[:20000])
    recording = imported(trace)
    assert "cut short" in recording.result.stderr
    assert 100 < recording.counts[f"{CHAIN};app.exe+0x10"] < 200


def test_a_ruined_buffer_costs_only_its_own_samples(imported, trace):
    content = trace.read_bytes()
    trace.write_bytes(content[:3 * 4096] + b"\xee" * 4096 + content[4 * 4096:])
    recording = imported(trace)
    assert "4096 bytes between buffers were skipped" in recording.result.stderr
    assert 400 - 50 < recording.counts[f"{CHAIN};app.exe+0x10"] < 400
    assert recording.summary["lost_samples"] >= 400 - recording.summary["samples"]


@pytest.mark.parametrize("compression", [0, *FORMATS, "zip"])
def test_random_damage_never_crashes(stackout, tmp_path, compression):
    shop = Shop()
    shop.method(PID, JIT, 0x40, "Shop.Cart.Add")
    shop.work(JIT + 4, count=10, in_driver=True)
    path = shop.write(tmp_path / "t.etl", 1024, 0 if compression == "zip" else compression)
    if compression == "zip":
        path = archive(tmp_path / "t.zip", {"t.etl": path.read_bytes()})
    content = path.read_bytes()
    chance = random.Random(1)
    for _ in range(25):
        damaged = bytearray(content)
        for _ in range(chance.choice([1, 3, 20])):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(damaged)
        result = stackout("import", path, "--force", cwd=tmp_path, check=False)
        assert result.returncode in (0, 1) and result.stderr.startswith("stackout: ")
