"""A Windows recording gets its names from folders on this machine."""

import json
import random

import pytest

from support import require, run
from support.synthetic.made_up import KERNEL, Recording, frame

from .orders import NAMED, Orders, cabinet, place


@pytest.mark.parametrize("layout", [
    "Orders.pdb", "ORDERS.PDB", "Orders.pdb/{key}/Orders.pdb", "orders.pdb/{lower}/orders.PDB",
    "or/Orders.pdb/{key}/Orders.pdb", "exe/Orders.pdb", "Symbols/EXE/orders.pdb",
])
def test_layouts(orders, export, folder, recording, layout):
    before = recording.read_bytes()
    place(folder / layout.format(key=orders.key, lower=orders.key.lower()), orders.pdb)
    result = export("--symbols", folder)
    assert result.stdout == NAMED
    assert result.stderr == "stackout: Orders.exe: new names for 2 of its 2 addresses\n"
    assert recording.read_bytes() == before


def test_lines_and_filters_see_the_new_names(stackout, orders, recording):
    flags = ["--symbols", orders.pdb.parent, "--function", "price", "--view", "lines"]
    assert stackout("report", recording, *flags).stdout.splitlines()[-1].split()[3:] == [
        "orders.c:6", "Orders.exe", "add_tax"]


def test_a_driver(export, orders, recording):
    orders.save(recording, kind=KERNEL, path=r"\SystemRoot\System32\drivers\orders.sys")
    folded = export("--symbols", orders.pdb.parent).stdout
    assert folded == "shop;serve_[k];price_[k];add_tax_[k] 7\n"


def test_another_build_is_refused_once_with_both_ids(export, orders, other, folder):
    wrong = place(folder / "Orders.pdb", other.pdb)
    result = export("--symbols", folder, "--symbols", folder)
    assert result.stdout == export().stdout
    refusal, nothing, need = result.stderr.splitlines()
    assert f"ignoring {wrong}" in refusal and f"{other.key}, not {orders.key}" in refusal
    assert "no names were added" in nothing
    assert need.endswith(f"it needs Orders.pdb with the id {orders.key}")
    place(folder / "orders.pdb", orders.pdb)
    assert export("--symbols", folder).stdout == NAMED


def test_another_age_is_refused(export, orders, recording):
    orders.save(recording, build_id=orders.module.build_id[:16] + b"\x1a\0\0\0")
    result = export("--symbols", orders.pdb.parent)
    assert f"{orders.key}, not {orders.key[:-1]}1A" in result.stderr
    assert "price" not in result.stdout


def test_an_image_gives_its_exports(export, orders, other, folder, recording):
    orders.save(recording, build_id=b"", debug_path="")
    place(folder / "Orders.exe", other.image)
    assert f"{other.image_key}, not {orders.image_key}" in export("--symbols", folder).stderr
    place(folder / "orders.exe" / orders.image_key / "orders.exe", orders.image)
    assert export("--symbols", folder).stdout.startswith("shop;serve;")


def test_an_image_leads_to_its_pdb(export, orders, recording):
    orders.save(recording, build_id=b"", debug_path="")
    assert export("--symbols", orders.pdb.parent).stdout == NAMED


def test_names_never_get_worse(export, orders, folder, recording):
    place(folder / "Orders.exe", orders.image)
    made = Recording()
    made.add([
        frame("kept", orders.module, "a.c", 3)._replace(offset=orders.offsets["serve"]),
        frame("kept_too", orders.module)._replace(offset=orders.offsets["price"]),
    ])
    made.save(recording)
    assert export("--symbols", folder).stdout == "shop;kept;kept_too 1\n"


def test_paths_in_the_recording_are_not_opened(export, orders, folder, recording):
    orders.save(recording, path=str(orders.image), debug_path=str(orders.pdb))
    assert "serve" not in export("--symbols", folder).stdout


@pytest.mark.parametrize("name", [
    "../Orders.pdb", "..\\Orders.pdb", "..", "..Orders.pdb", "x/", "NUL.pdb", "C:Orders.pdb"
])
def test_a_name_stays_inside_the_folder(export, orders, folder, recording, name):
    for outside in ("Orders.pdb", f"{orders.key}/._", f"..Orders.pdb/{orders.key}/..Orders.pdb"):
        place(folder.parent / outside, orders.pdb)
    orders.save(recording, debug_path=name)
    result = export("--symbols", folder)
    assert "serve" not in result.stdout
    assert ("no file's name" in result.stderr) == (name in ("..", "x/", "NUL.pdb", "C:Orders.pdb"))


@pytest.mark.parametrize("value", [
    "{}", ' /absent ;; "{}" ', "SRV*{}", "srv*/absent*{}*http://127.0.0.1:1", "cache*{};srv*",
    "symsrv*symsrv.dll*{}",
])
def test_the_symbol_path(export, orders, folder, tmp_path, monkeypatch, value):
    place(tmp_path / "my store" / "Orders.pdb" / orders.key / "Orders.pdb", orders.pdb)
    monkeypatch.setenv("_NT_SYMBOL_PATH", value.format(tmp_path / "my store"))
    assert export("--symbols", folder).stdout == NAMED


def test_a_share_on_the_symbol_path_needs_asking_for(export, orders, folder, monkeypatch):
    monkeypatch.setenv("_NT_SYMBOL_PATH", f"srv*/{orders.pdb.parent}")
    assert "serve" not in export("--symbols", folder).stdout
    assert export("--symbol-server", "env").stdout == NAMED


@pytest.mark.parametrize("method", [0, 1])
def test_compressed(export, orders, folder, method):
    packed = place(folder / "Orders.pdb" / orders.key / "Orders.pd_",
                   cabinet(orders.pdb.read_bytes(), method))
    assert run(require("cabextract"), "-p", packed, text=False).stdout == orders.pdb.read_bytes()
    assert export("--symbols", folder).stdout == NAMED


def test_cabinets_that_cannot_be_read(export, orders, folder):
    place(folder / "Orders.pd_", cabinet(orders.pdb.read_bytes(), method=3))
    assert "compressed with LZX" in export("--symbols", folder).stderr
    whole = cabinet(orders.pdb.read_bytes())
    generator = random.Random(1)
    for size in [4, 30, 60, len(whole) - 1]:
        place(folder / "Orders.pd_", whole[:size])
        assert "cut short" in export("--symbols", folder).stderr
    for _ in range(15):
        damaged = bytearray(whole)
        damaged[generator.randrange(4, 90)] = generator.randrange(256)
        place(folder / "Orders.pd_", damaged)
        result = export("--symbols", folder)
        assert result.stdout == NAMED or "ignoring" in result.stderr


def test_pointers(export, orders, folder):
    pointer = folder / "Orders.pdb" / orders.key / "file.ptr"
    place(pointer, f"PATH:{orders.pdb}\r\n".encode())
    assert export("--symbols", folder).stdout == NAMED
    place(pointer, f"PATH:/{orders.pdb}".encode())
    assert f"it points to /{orders.pdb}, which is not on" in export("--symbols", folder).stderr


def test_while_recording(tool, orders, other, folder, tmp_path):
    def find(*arguments):
        return run(tool("find_pdb"), *arguments).stdout.splitlines()

    assert find(orders.image) == [str(orders.pdb)]
    built = Orders(folder, pdb_path=str(folder / "Orders.pdb"))
    image = place(tmp_path / "deployed" / "Orders.exe", built.image)
    place(image.with_suffix(".pdb"), other.pdb)
    refusal, found = find(image)
    assert other.key in refusal and found == str(built.pdb)
    *refusals, found = find(image, place(tmp_path / "empty", b""), other.pdb, built.pdb)
    assert len(refusals) == 2 and found == "Orders.pdb in the archive"


def test_a_compressed_pdb_beside_its_binary(tool, orders, folder):
    packed = place(folder / "Orders.pd_", cabinet(orders.pdb.read_bytes()))
    said = run(tool("find_pdb"), place(folder / "Orders.exe", orders.image)).stdout
    assert said.splitlines()[-1] == str(packed)


def test_a_share_that_a_binary_names_is_not_opened(tool, folder, tmp_path):
    """Two slashes start a share on Windows. Here they lead to the file, so an open would show."""
    built = Orders(folder, pdb_path=f"/{folder}/Orders.pdb")
    said = run(tool("find_pdb"), place(tmp_path / "Orders.exe", built.image)).stdout
    assert said.endswith("which may be on another machine\nnone\n")


@pytest.mark.parametrize("flags, message", [
    (["--symbols", "https://127.0.0.1"], "a server goes after --symbol-server"),
    (["--symbols", __file__], "give the folder that holds it"),
    (["--symbol-server", "/srv/symbols"], "a folder or a share goes after --symbols"),
    (["--symbol-server", "env"], "_NT_SYMBOL_PATH names no server"),
    (["--symbols", ".", "--view", "log"], "does not apply to the log"),
])
def test_wrong_flags(stackout, recording, flags, message):
    result = stackout("report", recording, *flags, check=False)
    assert result.returncode == 2 and message in result.stderr


def test_the_summary_counts_the_new_names(stackout, orders, recording):
    result = stackout("report", recording, "--format", "json", "--symbols", orders.pdb.parent)
    assert json.loads(result.stdout)["named_frames_percent"] == 100
