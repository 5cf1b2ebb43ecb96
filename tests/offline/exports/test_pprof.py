"""What `go tool pprof` finds beside the costs."""

import gzip
import re

from support import require, run
from support.synthetic.made_up import LIBC, LIBZ, MAIN_THREAD, Module, Recording, frame, unnamed

from support.consumers import export_readers as readers
from support.synthetic.export_recordings import PERIOD, at


def test_header(export, mixed):
    path = export(mixed, "pprof", "--time", "2:3", "--time", "4:4.5")
    assert b"nanoseconds" in gzip.decompress(path.read_bytes())
    raw = readers.pprof(path, "-raw")
    assert f"PeriodType: cpu nanoseconds\nPeriod: {PERIOD}\n" in raw
    assert "samples/count cpu/nanoseconds[dflt]" in raw
    assert re.search(r"^Time: 2023-11-1\d \d\d:\d\d:22 .*\nDuration: 1.5s", raw, re.M)
    assert "Comment: Target: shop (pid 100)\n" in raw
    assert "Comment: Lost: 3 samples\n" in raw


def test_mappings_and_locations(export, mixed):
    raw = readers.pprof(export(mixed, "pprof"), "-raw")
    rows = re.findall(r"^(\d+): (0x\w+)/0x\w+/0x0 (\S+) (\w*) (\S+)$", raw, re.M)
    assert rows[0] == ("1", "0x0", "/usr/bin/shop", bytes(range(1, 21)).hex(), "[FN][FL][LN][IN]")
    assert {path: build for _, _, path, build, _ in rows[1:]} == {
        "/usr/lib/libc.so.6": "ab" * 20, "[kernel]": "", "/srv/shop.jar": "",
        "C:\\shop\\tax.dll": "030201000504070608090A0B0C0D0E0F1A"}
    assert re.search(r": 0x1220 M=1 hash /src/hash.h:3\b.*\n +parse /src/parse.c:9\b", raw)
    assert re.search(r": 0xffffffff81000010 M=\d sys_write ", raw)
    number, start = next(row[:2] for row in rows if "libc" in row[2])
    assert f": {int(start, 16) + 0x3110:#x} M={number} write " in raw


def test_a_module_without_names_does_not_claim_to_have_them(export, tmp_path):
    recording = Recording()
    recording.add(["main", frame("qsort", LIBC), unnamed(LIBC, 0x3000), unnamed(LIBZ, 0x2010)])
    raw = readers.pprof(export(recording.save(tmp_path / "x"), "pprof"), "-raw", "-symbolize=none")
    assert dict(re.findall(r"^\d+: 0x\S+ \S*/(\S+) +(\S*)$", raw, re.M)) == {
        "shop": "[FN]", "libc.so.6": "[FN]", "libz.so.1": ""}


def test_labels_choose_samples(export, mixed):
    path = export(mixed, "pprof")
    for label, flags in [("thread=^compression", "--thread 101"), ("tid=101", "--thread 101"),
                         ("process=helper", "--process 200"), ("pid=100", "--process shop")]:
        assert (readers.pprof_costs(path, f"-tagfocus={label}") ==
                readers.pprof_costs(export(mixed, "pprof", *flags.split())))
    counts = readers.pprof_costs(path, "-sample_index=samples")
    assert sum(own for own, _ in counts.values()) == 900


def test_labels_of_waits(export, mixed):
    path = export(mixed, "pprof", "--metric", "wait")
    for label, function, time in [("kind=lock", "serve", 1.5e9),
                                  ("target=cache_lock", "main", 1.5e9),
                                  ("target=/data/log", "work", 0.501e9), ("idle=.", "work", 6e9)]:
        assert readers.pprof_costs(path, f"-tagfocus={label}")[function] == (0, time)


def test_addresses_lead_to_the_programs_instructions(export, tmp_path):
    source = tmp_path / "sum.c"
    source.write_text("int sum(int a) { return a + 77; }\nint main(int a) { return sum(a); }\n")
    for kind in ("-pie", "-no-pie"):
        program = tmp_path / f"sum{kind}"
        run(require("gcc"), "-O0", "-fPIE", kind, source, "-o", program)
        listing = run(require("objdump"), "-d", program).stdout
        address = int(re.search(r"^ *(\w+):.*add +\$0x4d,", listing, re.M)[1], 16)
        recording = Recording()
        recording.add([at(address, "sum", Module(str(program)))], 5, MAIN_THREAD)
        path = export(recording.save(tmp_path / "x"), "pprof")
        assert re.search(r"5ms +5ms +\w+: (?i:addl?) +\$0x4d", readers.pprof(path, "-disasm=sum"))


def test_a_weight_beyond_the_format_is_refused(stackout, tmp_path):
    recording = Recording()
    recording.add(["main"], weight=2**63)
    old = tmp_path / "old.pb.gz"
    old.write_text("kept")
    result = stackout("export", recording.save(tmp_path / "x"), "--format", "pprof", "-o", old,
                      check=False)
    assert (result.returncode, old.read_text()) == (1, "kept")
    assert "63 bits" in result.stderr
