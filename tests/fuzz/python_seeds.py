"""The memory of a CPython process with one thread and two frames, as tests/fuzz/python_frames.c
takes it."""

import re
import struct

from support import ROOT

BASE, THREAD_POINTER, CODE_TYPE = 0x10000, 0x10800, 0x7000
ENTRY_OWNER, ASCII_STATE = 3, 0b1100100


def table_row(minor):
    table = (ROOT / "src/runtime/python/offsets.c").read_text()
    row = re.search(rf"{{{minor}, 8, false, {{(.*?)}}}}", table, re.S)[1]
    return {name: int(value) for name, value in re.findall(r"\.(\w+) = (\d+)", row)}


def python_memory(minor):
    """A version with _Py_DebugOffsets describes itself as having the layout of 3.12."""
    data, at = bytearray(0x1800), table_row(min(minor, 12))

    def put(address, **members):
        for name, value in members.items():
            form = {"frame_entry": "<B", "code_first_line": "<I"}.get(name, "<Q")
            if name in at:
                struct.pack_into(form, data, address - BASE + at[name], value)

    if minor > 12:
        at |= {"runtime_interpreters": 0x3F0, "frame_copy": 0, "code_copies": 0}
        del at["cframe_frame"]
        data[:8] = b"xdebugpy"
        for name, place in table_row(minor).items():
            struct.pack_into("<Q", data, place, at[name])
    interpreter, thread, cframe, code, name, lines = (BASE + 0x900 + 0x200 * n for n in range(6))
    leaf, entry = BASE + 0x1600, BASE + 0x580
    put(BASE, runtime_interpreters=interpreter)
    put(interpreter, interpreter_threads=thread)
    put(thread, thread_id=THREAD_POINTER, thread_frame=cframe if "cframe_frame" in at else leaf)
    put(cframe, cframe_frame=leaf, cframe_previous=cframe + 0x100)
    instruction = code + at["code_instructions"] + 2 if minor >= 11 else 2
    put(leaf, frame_code=code, frame_instruction=instruction, frame_previous=entry)
    put(entry, frame_code=code, frame_instruction=instruction, frame_entry=ENTRY_OWNER)
    struct.pack_into("<Q", data, code - BASE, 1)
    put(code, object_type=CODE_TYPE, object_size=8, code_first_line=7, code_name=name,
        code_file=name, code_lines=lines)
    text = b"/usr/lib/python3.11/site-packages/a/b.py"
    put(name, string_length=len(text), string_state=ASCII_STATE)
    struct.pack_into(f"{len(text)}s", data, name - BASE + at["string_ascii"], text)
    put(lines, object_size=6, bytes_contents=0x02F002E800D8)
    return bytes(data)


def python_frames(_):
    for minor in range(8, 16):
        yield bytes([minor - 8, 0, 8]) + python_memory(minor)
