"""Builds orders.c for Windows, and makes up recordings of it from a machine without its PDB."""

import re
import struct
import uuid
import zlib
from pathlib import Path

from support import require, run
from support.symbols.pe_naming import pdb_identity
from support.synthetic.made_up import Module, Recording, unnamed

SOURCE = Path(__file__).with_name("orders.c")
NAMED = "shop;serve;price;add_tax_[i] 7\n"


class Orders:
    """One build. Its ids and addresses come from LLVM's tools."""

    def __init__(self, folder, tax=1, pdb_path=r"D:\build\Orders.pdb"):
        self.image, self.pdb = folder / "Orders.exe", folder / "Orders.pdb"
        run(require("clang"), "--target=x86_64-pc-windows-msvc", "-O1", "-g", "-gcodeview", "-c",
            f"-DTAX={tax}", "-ffile-compilation-dir=D:\\build", SOURCE, "-o", folder / "orders.obj")
        run(require("lld-link"), "/debug", "/entry:serve", "/subsystem:console", "/nodefaultlib",
            "/map:orders.map", f"/pdbaltpath:{pdb_path}", f"/timestamp:{0xABC0000 + tax}",
            "/out:Orders.exe", "orders.obj", cwd=folder)
        headers = run(require("llvm-readobj"), "-h", self.image).stdout
        guid = pdb_identity(self.image)[:16]
        size = int(re.search(r"SizeOfImage: (\d+)", headers)[1])
        self.module = Module(r"C:\Shop\Orders.exe", size=size, time=0xABC0000 + tax,
                             build_id=guid + struct.pack("<I", 1), debug_path=pdb_path)
        self.key = f"{uuid.UUID(bytes_le=guid).hex.upper()}1"
        self.image_key = f"{self.module.time:08X}{size:x}"
        addresses = re.findall(r" (\w+) +000000014(\w{7}) ", (folder / "orders.map").read_text())
        self.offsets = {name: int(offset, 16) for name, offset in addresses}

    def stack(self, **changes):
        module = self.module._replace(**changes)
        return [unnamed(module, self.offsets[name]) for name in ("serve", "price")]

    def save(self, path, /, **changes):
        recording = Recording()
        recording.add(self.stack(**changes), 7)
        return recording.save(path)


def cabinet(data, method=1):
    """What `symstore /compress` makes of a file: MSZIP, unless another method is only claimed."""
    blocks = []
    for start in range(0, len(data), 32768):
        plain = data[start:start + 32768]
        deflater = zlib.compressobj(wbits=-15, zdict=data[max(start - 32768, 0):start])
        packed = b"CK" + deflater.compress(plain) + deflater.flush() if method else plain
        blocks.append(struct.pack("<IHH", 0, len(packed), len(plain)) + packed)
    entry = struct.pack("<IIHHHH", len(data), 0, 0, 0x21, 0, 0x20) + b"Orders.pdb\0"
    body = struct.pack("<IHH", 44 + len(entry), len(blocks), method) + entry + b"".join(blocks)
    return b"MSCF" + struct.pack("<5IBB5H", 0, 36 + len(body), 0, 44, 0, 3, 1, 1, 1, 0, 0, 0) + body


def place(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.read_bytes() if isinstance(data, Path) else data)
    return path
