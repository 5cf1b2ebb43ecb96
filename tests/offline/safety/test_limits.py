"""Input past a stated limit is refused without working through it, and within 1 GiB."""

import struct
import zipfile
import zlib

import pytest

from support import require, run
from support.synthetic import made_up
from support.synthetic.made_up import chunk, numbers
from support.synthetic.shop_trace import APP, Shop


@pytest.fixture
def capped(optimised, tmp_path):
    """The kernel kills it after so many seconds of CPU time."""

    def run_capped(*words, seconds=2):
        limits = [require("prlimit"), f"--as={1 << 30}", f"--cpu={seconds}"]
        return run(*limits, optimised, *words, check=False, cwd=tmp_path)

    return run_capped


def section(kind, body, level=0):
    return chunk(2, numbers(kind, len(body)) + body, level)


def huffman_only(kind, body):
    """As small as the limit on expansion allows."""
    payload = numbers(kind, len(body)) + body
    deflater = zlib.compressobj(1, wbits=-15, strategy=zlib.Z_HUFFMAN_ONLY)
    stored = deflater.compress(payload) + deflater.flush()
    fields = struct.pack("<III", 2, len(stored), len(payload))
    return fields + struct.pack("<I", zlib.crc32(fields + stored)) + stored


EXCESSES = {
    "a chunk of 4 GB": lambda: struct.pack("<4I", 2, 0xFFFFFFF0, 1, 0),
    "a bomb": lambda: section(made_up.STRINGS, bytes(15 << 20), 9),
    "a long text": lambda: section(made_up.STRINGS, b"x" * 20000 + b"\0"),
    "a deep stack": lambda: section(made_up.NODES, numbers(1, 2) * (3 << 20)),
}


@pytest.mark.parametrize("excess", EXCESSES)
def test_a_recording_gives_what_came_before(capped, tmp_path, excess):
    path = made_up.shop().save(tmp_path / "shop.stackout", complete=False)
    path.write_bytes(path.read_bytes() + EXCESSES[excess]())
    result = capped("report", path)
    assert result.returncode == 0 and "100 samples" in result.stdout, result.stderr
    assert "only its intact part" in result.stderr and "cut" not in result.stderr


def test_tables_that_are_too_large(capped, tmp_path):
    path = made_up.shop().save(tmp_path / "shop.stackout", complete=False)
    path.write_bytes(path.read_bytes() + huffman_only(made_up.THREADS, bytes(15_000_000)) * 7)
    # The 384 MiB before the limit are sound, and have to be read.
    result = capped("report", path, seconds=10)
    assert result.returncode == 1 and "past the limit of 384 MiB" in result.stderr


def test_a_zip_bomb(capped, tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bomb.etl", bytes(100 << 20))
    result = capped("import", "bomb.zip", "-o", "out")
    assert result.returncode == 1 and "would expand more than 200 times" in result.stderr


def test_a_trace_whose_buffers_claim_gigabytes(capped, tmp_path):
    shop = Shop()
    shop.work(APP + 0x10)
    data = shop.write(tmp_path / "shop.etl", compression=3).read_bytes()
    claims = (struct.pack("<II32xH2xIIH18x8x", 80, 16 << 20, cpu, 3, 16 << 20, 0x40)
              for cpu in range(1000))
    (tmp_path / "shop.etl").write_bytes(data + b"".join(claims))
    result = capped("import", "shop.etl", "-o", "out")
    assert result.returncode == 0 and "damaged" in result.stderr, result.stderr
