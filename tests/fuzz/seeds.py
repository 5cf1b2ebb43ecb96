"""Makes the first inputs of each target, in the form that the comment atop its source describes."""

import io
import random
import re
import struct
import zipfile
import zlib

from support import require, run
from support.languages import go_tables
from support.runtimes import aot_library
from support.symbols.pe_naming import build_library, read_streams, write_streams
from support.synthetic import export_recordings as recordings
from support.synthetic import etl, made_up
from support.synthetic.clr_memory import ClrMemory
from support.synthetic.gc_recordings import stripped_service
from support.synthetic.shop_trace import APP, JIT, PID, TID, CompactShop, Shop
from support.synthetic.wait_recordings import calls
from support.workloads import SOURCES

from .php_seeds import php_walker
from .python_seeds import python_frames
from .ruby_seeds import ruby_walker

CODE = 0x10000
WINDOWS = ["x86_64-pc-windows-msvc", "i686-pc-windows-msvc"]


def script():
    return random.Random(0).randbytes(256)


def hung(sample):
    """A deadlock, a stuck holder with a queue, an abandoned lock and a starved pool."""
    made = made_up.Recording()
    threads = [made_up.Thread(100, 101 + index, f"worker-{index}", "shop") for index in range(9)]

    def hang(index, names, kind, flags=0, owner=None, address=0):
        made.wait(calls(*names.split(), into="futex"), kind, 1, 9, threads[index], sample=sample,
                  flags=made_up.UNFINISHED | flags | made_up.HAS_OWNER * (owner is not None),
                  address=address, waker=owner is not None and (threads[owner], []))

    for index, owner in (0, 1), (1, 0), (2, 3):
        hang(index, "serve pay", "lock", owner=owner, address=0x5000 + 64 * index)
    hang(3, "serve ask", "network", made_up.PEER_WAITS)
    hang(4, "serve log", "lock", made_up.OWNER_EXITED, address=0x6000)
    for index in range(5, 9):
        hang(index, "work handle_request ask", "condition")
    return made


def throwing_and_stalling():
    made = made_up.Recording()
    for tick in range(60):
        made.add(["main", "handle_request", "parse", "__cxa_throw"], seconds=tick / 100)
    for tick in range(80):
        made.add(["main", "handle_request", "rebuild"], seconds=1 + tick / 1000)
    made.add([], weight=1000, kind=10)
    return made


def recording(folder):
    short_of_cpu = made_up.shop()
    short_of_cpu.delay(0, 10, 5)
    short_of_cpu.load(0, 10, [("backup", 777, 0.9)], capacity=1, busy=1, machine_capacity=2)
    # Positions in the target's table of commands.
    every, with_findings = range(32), [0, 1, 10, 11, 22, *range(25, 32)]
    for made, analysis, commands in [
        (short_of_cpu, "hotspots", every), (recordings.mixed(), "waits", every),
        (hung(made_up.THREAD_STATE), "hotspots", with_findings),
        (hung(made_up.WAIT), "waits", with_findings),
        (stripped_service(), "waits", with_findings),
        (throwing_and_stalling(), "hotspots", with_findings),
    ]:
        data = made.save(folder / "made", analysis=analysis).read_bytes()[len(made_up.MAGIC) + 4:]
        yield b"\0\0\0" + data
        chunks = b""
        while data:
            kind, stored, size = struct.unpack_from("<III", data)
            chunks += struct.pack("<BH", kind, size) + zlib.decompress(data[16:16 + stored], -15)
            data = data[16 + stored:]
        yield from (bytes([command, 0]) + chunks for command in commands)


def windows_libraries(folder):
    for target in WINDOWS:
        for debug in (True, False):
            image = build_library(folder, target, debug)
            write_streams(image.pdb, read_streams(image.pdb))
            yield image.path.read_bytes(), image.pdb.read_bytes()


def mingw_libraries(folder):
    for machine in ("i686", "x86_64"):
        run(require(f"{machine}-w64-mingw32-gcc-win32"), "-O2", "-shared", "-nostdlib",
            SOURCES / "symbols" / "second.c", "-o", folder / "second.dll")
        yield (folder / "second.dll").read_bytes()


def pe(folder):
    yield from (image for image, _ in windows_libraries(folder))
    yield from mingw_libraries(folder)


def pdb(folder):
    return (symbols for _, symbols in windows_libraries(folder))


def pe_walker(folder):
    for image, symbols in windows_libraries(folder):
        for extra in (b"", symbols):
            yield script() + struct.pack("<H", len(image)) + image + extra


def elf_libraries(folder, *variants):
    for variant in variants:
        for bits in (32, 64):
            *flags, source = f"-m{bits} {variant}".split()
            run(require("gcc"), "-shared", "-fPIC", "-O2", "-D_GNU_SOURCE", "-nostartfiles", *flags,
                "-Wl,-z,noseparate-code,-z,norelro", SOURCES / source, "-o", folder / "so")
            yield (folder / "so").read_bytes()


def elf_symbols(folder):
    return elf_libraries(folder, "-gdwarf-4 symbols/calls.c", "-gdwarf-5 symbols/calls.c",
                         "-g1 symbols/shapes.cpp", "-s chain.c",
                         "-g -fno-semantic-interposition symbols/folded.c",
                         "-g -ffunction-sections -fuse-ld=lld -Wl,--icf=all symbols/folded.c")


def go_walker(folder):
    return (script() + image for image in go_tables.excerpts(folder))


def elf_walker(folder):
    bare = "-fno-asynchronous-unwind-tables"
    variants = ["-s signals.c", f"-s {bare} deep.c",
                f"-g1 {bare} chain.c"]
    return (script() + library for library in elf_libraries(folder, *variants))


def generated_walker(_):
    """A trampoline, a function with a frame pointer, and a subroutine that moves its address."""
    code = "4883ec08 e805000000 4883c408 c3 55 4889e5 7405 e802000000 c9 c3 8f0424 488b0424 50 c3"
    yield script() + bytes.fromhex(code).ljust(4096, b"\xcc")


def dotnet_walker(_):
    """One method: a pointer to its header, its code, its unwind information and the header."""
    code = bytes.fromhex("55 4883ec20 e8f6ffffff 90 4883c420 5d c3").ljust(24, b"\xcc")
    unwind = bytes.fromhex("01050200 0532 0150")
    header = struct.pack("<24xQ4I", CODE, 1, 8, 8 + 17, 8 + len(code))
    yield script() + struct.pack("<Q", CODE + 40) + code + unwind + header


def dotnet_names(_):
    for word_size in (4, 8):
        memory = ClrMemory(CODE, word_size)
        offsets = (address - CODE for address in memory.names)
        yield struct.pack("<B4H", word_size == 8, *offsets) + memory.data


def dotnet_counters(_):
    """A getter and its entry, a record of a collection, and the collector's times."""
    for word, word_size in (("I", 4), ("Q", 8)):
        def memory(index, total, end, word=word):
            code = b"\x8b\x05" + struct.pack("<I", 26 if word == "Q" else CODE + 32) + b"\xc3\0"
            entry = struct.pack(f"<4{word}", 1, CODE, CODE + 8, 1).ljust(32, b"\0")
            share = struct.unpack("<I", struct.pack("<f", total / (end - 9000) * 100))[0]
            fields = [index, 0, 0, 0, 0, 300, 0, share, 0, 0, 64, *[0] * 17, 64, 0]
            record = struct.pack(f"<30{word}8x", *fields)
            times = struct.pack("<4Q", end - 300, end, total, 9000)
            return code + b"GetExceptionCount".ljust(24, b"\0") + times + entry + record

        yield bytes([word_size == 8]) + memory(1, 300, 50_000_000) + memory(3, 900, 99_999_900)


def dotnet_locks(_):
    """Thread 44 enters a monitor of thread 48, and has an object in its frame."""
    for word_size, version in ((4, 8), (8, 7), (8, 8)):
        memory = ClrMemory(CODE, word_size)
        words, add = memory.words, memory.add
        shop = memory.type(memory.shop, 1, 0)
        instance = add(struct.pack("<4xI", 0x08000001) + words(shop)) + 8
        thread = add(bytes(256))
        holder = words(thread, 48) if version >= 8 else words(thread)
        monitor = add(struct.pack("<II", 0x41, 1) + holder + b"\1\0\0\0\1\0\0\x80")
        globals_ = add(words(add(words(add(words(0, 0, monitor, instance))))))
        item = words(monitor, monitor) + struct.pack("<Ii", 0, -1) + words(0)
        stack = add(item + words(thread, instance))
        frame = add(words(instance, 0))
        fields = words(stack, 0, 1, 44, add(bytes(8)), add(bytes(8)), stack)
        memory.put(thread + word_size + 8, fields)
        offsets = (at - CODE for at in (memory.tax, stack, frame, frame + 8, globals_))
        yield struct.pack("<BB5H", word_size == 8, version, *offsets) + memory.data


def java_walker(_):
    chance = random.Random(0)
    yield from (bytes([first]) for first in range(0, 64, 4))
    yield from (chance.randbytes(size) for size in (42, 45, 54) for _ in range(7))


def java_locks(_):
    chance = random.Random(0)
    yield from (bytes([first]) for first in range(0, 80, 16))
    yield from (chance.randbytes(321) for _ in range(20))


def node_walker(_):
    chance = random.Random(0)
    yield bytes(161)
    yield from (chance.randbytes(161) for _ in range(20))


def trace(pointer_size):
    shop = Shop(pointer_size=pointer_size, is_wow64=pointer_size == 8)
    shop.interval(0.001)
    shop.assembly(PID, r"C:\shop\Shop.dll")
    shop.method(PID, JIT, 0x100, "Shop.Checkout")
    shop.work(JIT + 8, 2, in_driver=True)
    shop.define_key(0x77, [APP + 0x11])
    shop.file_name(0x500, r"C:\shop\log")
    shop.file_call(etl.READ, TID, 0x70, 0x600, 0x500)
    shop.issue(TID, 0x70)
    shop.stall(APP + 1, 0.01, etl.EXECUTIVE)
    shop.complete(TID, 0x70, 0x500, 4096, 0.01)
    shop.file_call_end(0x70)
    shop.end_rundown(PID)
    return shop


def etl_files(folder):
    for pointer_size, compression in [(4, 0), (8, 0), (8, 2), (8, 3), (8, 4)]:
        yield trace(pointer_size).write(folder / "etl", 1024, compression).read_bytes()
    compact = CompactShop()
    for seconds in (0, 0.002, 0.02):
        compact.stall(APP + 1, seconds, etl.DELAY)
        compact.flush()
    yield compact.write(folder / "etl", 1024).read_bytes()


def zip_files(_):
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        for is_large in (False, True):
            with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
                for name in ("shop.etl", "symbols/shop.pdb"):
                    with archive.open(name, "w", force_zip64=is_large) as file:
                        file.write(name.encode() * 9)
            yield data.getvalue()


NAMES = [b"JS:*parse /srv/app.js:12:5", b"py::parse:/app.py", b"Shop.checkout"]


def perf_map(_):
    yield b"".join(b"%x 400 %s\n" % (CODE + 0x300 * at, name) for at, name in enumerate(NAMES))


def native_locks(_):
    held = b"1: FLOCK  ADVISORY  WRITE 8 fe:00:99 0 EOF\n"
    locks = held + b"1: -> FLOCK  ADVISORY  WRITE 7 fe:00:99 0 EOF\n"
    others = (b"1000-2000 rw-s 0 00:01 5 /x\nTgid:\t8\nNSpid:\t8\t9\nThreads:\t1\nino:\t99\nlock:\t"
              + held)
    for call, words in [
        (b"202 0x1000 0x80 0x2", (2, 0, 7, 1)),
        (b"202 0x1000 0x0 0x2", (2, 0, 9, 1, 128)),
        (b"202 0x1008 0x189 0x3", (3, 0, 3, 1, 0, 0, 7)),
        (b"202 0x1004 0x0 0x80000009", (129, 0x80000009, 1, 0, 0, 0, 8, 0, 8)),
        (b"73 0x3 0x2 0x0", ()),
        (b"72 0x3 0x26 0x1000", (1,)),
    ]:
        memory = struct.pack(f"<{len(words)}I", *words).ljust(56, b"\0")
        yield b"\0".join([call + b" 0x0 0x0 0x0 0x1000 0x9000", locks, others, memory])


def polled_sets(_):
    """poll and select for each word size, and socketcall."""
    for number in (7, 168):
        yield struct.pack("<HIiHH", number, 1, 0, 1, 0)
        yield struct.pack("<HI", number, 64) + b"".join(
            struct.pack("<iHH", -fd, 1, 0) for fd in range(64))
    for number in (23, 142, 102):
        yield struct.pack("<HI", number, 1024) + b"\2".ljust(256, b"\0")


def jitdump(_):
    data = struct.pack("<III28x", 0x4A695444, 1, 40)
    for at, name in enumerate(NAMES):
        body = struct.pack("<16xQQQ", CODE + 0x300 * at, 0x400, at) + name + b"\0\xc3"
        data += struct.pack("<IIQ", 0, 16 + len(body), 700 * at) + body
    yield data


def aot_methods(_):
    """The header of a real library, with the five tables that name its methods."""
    image = aot_library(10).read_bytes()
    header = re.search(rb"(?s)RTR\0.{10}\x18\x01", image).start()
    rows = [struct.unpack_from("<IIQQ", image, header + 16 + 24 * row) for row in range(34)]
    rows = [row for row in rows if row[0] in (301, 306, 308, 313, 327)]
    table, sections = image[header:header + 12] + struct.pack("<HBB", len(rows), 24, 1), b""
    for number, flags, start, end in rows:
        at = 16 + 24 * len(rows) + len(sections)
        sections += image[start:end]
        table += struct.pack("<IIQQ", number, flags, at, at + end - start)
    yield table + sections


def gc_pauses(_):
    """Each collector pauses a few times, and Go ends a cycle. The places are those of
    tests/unit/runtime/collector_fixture.h."""
    steps = b""
    for count in (1, 2, 4):
        end = 10**10 + count * 10**6
        counters = {0: count, 1: count * 10**5, 2: end - 10**5, 3: end,
                    14: count, 15: count * 10**6}
        words = {5: count + 1, 512: end, 514 + count - 1: 1000, 770 + count - 1: end, 1026: count}
        steps += b"".join(struct.pack("<BHQ", 2, *each) for each in counters.items())
        steps += b"".join(struct.pack("<BHQ", 0, *each) for each in words.items())
        steps += struct.pack("<BHQ", 49, 1027, end)
    return [bytes([collector]) + steps for collector in range(4)]


SEEDS = {"etl": etl_files, "zip": zip_files} | {
    make.__name__: make
    for make in (native_locks, polled_sets,
                 recording, pe, pdb, jitdump, perf_map, elf_symbols, elf_walker,
                 pe_walker, generated_walker, dotnet_walker, dotnet_names, java_walker,
                 dotnet_locks, gc_pauses,
                 java_locks, dotnet_counters, aot_methods, go_walker,
                 ruby_walker, node_walker, php_walker, python_frames)
}
