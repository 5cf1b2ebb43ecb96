"""stackout.exe as a Windows program: what it imports and declares."""

import re
from pathlib import Path

from support import require, run


INTRUSIVE = """CreateRemoteThread RtlCreateUserThread NtCreateThreadEx WriteProcessMemory
    WriteVirtualMemory VirtualAllocEx VirtualProtectEx VirtualFreeEx SetThreadContext
    SetContextThread QueueUserAPC QueueApcThread SetWindowsHook DebugActiveProcess
    DebugBreakProcess NtMapViewOfSection""".split()


def inspect(program, option):
    return run(require("llvm-readobj"), option, program).stdout


def imports(program):
    libraries = re.findall(r"Name: (\S+)(.*?)\n}", inspect(program, "--coff-imports"), re.S)
    return {
        (library.lower(), function)
        for library, rest in libraries
        for function in re.findall(r"Symbol: (\S*)", rest)
    }


def test_it_loads_on_server_2008(stackout_exe):
    known = set()
    for line in Path(__file__).with_name("server_2008.txt").read_text().splitlines():
        if re.fullmatch(r"\S+\.dll:", line):
            library = line[:-1]
        elif not line.startswith("#"):
            known |= {(library, function) for function in line.split()}
    found = imports(stackout_exe)
    assert ("kernel32.dll", "ReadProcessMemory") in found
    assert not sorted(found - known), "see the top of server_2008.txt"
    headers = inspect(stackout_exe, "--file-headers")
    assert re.search(r"MajorSubsystemVersion: 6\s+MinorSubsystemVersion: 0", headers)
    assert "DYNAMIC_BASE" in headers and "NX_COMPAT" in headers


def test_it_names_no_function_that_changes_another_process(stackout_exe, tmp_path):
    """The name of one that is looked up at run time would be in the file as well."""
    run(require("llvm-strip"), "-o", tmp_path / "bare.exe", stackout_exe)
    content = (tmp_path / "bare.exe").read_bytes()
    assert b"NtQuerySystemInformation" in content
    assert [name for name in INTRUSIVE if name.encode() in content] == []


def test_its_manifest_and_version(wine, stackout_exe):
    resources = inspect(stackout_exe, "--coff-resources")
    assert "MANIFEST" in resources and "VERSIONINFO" in resources
    content = stackout_exe.read_bytes()
    assert b'level="asInvoker"' in content
    version = wine(stackout_exe, "--version").stdout.split()[1]
    assert f"FileVersion\0\0{version}\0".encode("utf-16-le") in content


def test_it_gives_no_advice_for_linux(stackout_exe, tmp_path):
    run(require("llvm-strip"), "-o", tmp_path / "bare.exe", stackout_exe)
    advice = rb"[ -~]*(?:\bsudo\b|ulimit|kill -[A-Z]|/proc/|sysctl|systemctl|chmod|apt-get)[ -~]*"
    texts = re.findall(rb"[ -~]{8,}", (tmp_path / "bare.exe").read_bytes())
    assert any(b"Run as administrator" in text for text in texts)
    assert [text for text in texts if re.fullmatch(advice, text)] == []
