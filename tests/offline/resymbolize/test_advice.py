"""The summary's advice on names and on guessed frames fits the module and the target."""

import pytest

from support.synthetic.made_up import JIT, KERNEL, Module, Recording, frame, unnamed

PARTIAL_PDB, DAMAGED_PDB = 7, 8


def image(path, pdb=None, kind=0):
    return Module(path, kind, size=0x5000, build_id=bytes(20) if pdb else b"", debug_path=pdb or "")


@pytest.fixture
def summary(stackout, tmp_path):
    def report(*stacks, engine="suspend"):
        made = Recording()
        for stack in stacks:
            made.add(stack)
        path = made.save(tmp_path / "made.stackout", engine=engine)
        return " ".join(stackout("report", path).stdout.split())

    return report


@pytest.mark.parametrize("module, advice", [
    (image(r"C:\Windows\System32\ntdll.dll", "ntdll.pdb"), "run: stackout symbolize"),
    (image(r"C:\Windows\System32\drivers\ntfs.sys", "ntfs.pdb", KERNEL), "run: stackout symbolize"),
    (image(r"C:\Shop\coreclr.dll", r"D:\a\coreclr.pdb"), "run: stackout symbolize"),
    (image(r"C:\jdk\bin\server\jvm.dll", r"D:\jdk\jvm.pdb"), "get the JDK's debug symbols"),
    (image(r"C:\Windows\System32\drivers\scan.sys", r"D:\scan.pdb", KERNEL), "get the PDB from"),
    (image(r"C:\Windows\System32\nvapi64.dll", r"C:\dvs\nvapi64.pdb"), "get the PDB from"),
    (image(r"C:\Shop\libstdc++-6.dll"), "the recording names no PDB"),
    (image(r"C:\Windows\assembly\NativeImages_v4\System.ni.dll", "System.ni.pdb"), "make the PDB"),
    (Module("/usr/lib/libc.so.6", build_id=b"1234"), "get the debug file or package"),
    (Module("/usr/bin/shop"), "record a build that is not stripped"),
    (Module("[kernel]", KERNEL), None),
    (Module("[vdso]", build_id=b"1234"), None),
])
def test_by_module(summary, module, advice):
    text = summary([unnamed(module, 0x1000)])
    name = module.path.replace("\\", "/").split("/")[-1]
    assert f"for {name}, {advice}" in text if advice else f"for {name}" not in text
    assert ("microsoft" in text) == (advice or "").startswith("run:")
    assert ("debug file" if module.size else "PDB") not in text


@pytest.mark.parametrize("cause, advice", [(PARTIAL_PDB, "/DEBUG:FULL"), (DAMAGED_PDB, "copy the")])
def test_by_cause(summary, cause, advice):
    text = summary([unnamed(image(r"C:\shop.exe", "shop.pdb"), 0x1000, cause=cause)])
    assert advice in text and "get the PDB" not in text


def test_none_once_the_pdb_has_been_read(stackout, orders, recording):
    made = Recording()
    made.add([unnamed(orders.module, 0x1FFF)])
    assert "get the PDB" in stackout("report", made.save(recording)).stdout
    stackout("symbolize", recording, "--symbols", orders.pdb.parent)
    text = stackout("report", recording).stdout
    assert "no symbol covers them" in text and "get the PDB" not in text


def test_pdbs_mend_only_stacks_through_32_bit_images(summary):
    def stack(folder, callee):
        start = frame("RtlUserThreadStart", image(rf"C:\Windows\{folder}\ntdll.dll"))
        return [start, frame("main", image(r"C:\node.exe"), guessed=True), frame("work", callee)]

    assert "For 32-bit code" in summary(stack("SysWOW64", image(r"C:\shop.dll")))
    generated = stack("SysWOW64", Module("[jit]", JIT))
    text = summary(stack("System32", image(r"C:\shop.dll")), generated)
    assert "those stacks are approximate" in text and "32-bit" not in text
