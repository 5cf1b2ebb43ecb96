"""Writes src/runtime/python/offsets.c from the headers of each version of CPython.

    python3 scripts/python_offsets.py > src/runtime/python/offsets.c

It needs micromamba, and the compilers that `scripts/setup test` installs. A new version of CPython
takes a line in RELEASES, and a look at src/runtime/python/layout.c.
"""

import importlib
import re
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
conda_prefix = importlib.import_module("support.conda").conda_prefix

RELEASES = {8: "3.8.20", 9: "3.9.23", 10: "3.10.19", 11: "3.11.13", 12: "3.12.14", 13: "3.13.16",
            14: "3.14.8", 15: "3.15.1"}
FIRST_WITH_DEBUG_OFFSETS = 13

# The compiler for each system and word size.
COMPILERS = {
    ("linux-64", 8): ["gcc"],
    ("linux-64", 4): ["gcc", "-m32"],
    ("win-64", 8): ["x86_64-w64-mingw32-gcc", "-DMS_WIN64"],
    ("win-64", 4): ["i686-w64-mingw32-gcc"],
}
WORD_SIZED = ["LONG", "SIZE_T", "VOID_P", "UINTPTR_T", "PTHREAD_T"]


def of_structures(minor: int) -> dict[str, str]:
    frame = "_PyInterpreterFrame" if minor >= 11 else "PyFrameObject"
    fields = {
        "runtime_interpreters": "_PyRuntimeState, interpreters.head",
        "runtime_gil": "_PyRuntimeState, ceval.gil" if minor < 12 else "",
        "interpreter_next": "PyInterpreterState, next",
        "interpreter_threads":
            "PyInterpreterState, " + ("threads.head" if minor >= 11 else "tstate_head"),
        "interpreter_gil": "PyInterpreterState, ceval.gil" if minor >= 12 else "",
        "thread_next": "PyThreadState, next",
        "thread_interpreter": "PyThreadState, interp",
        "thread_id": "PyThreadState, thread_id",
        "thread_frame": "PyThreadState, " + ("cframe" if minor >= 11 else "frame"),
        "cframe_frame": "_PyCFrame, current_frame" if minor >= 11 else "",
        "cframe_previous": "_PyCFrame, previous" if minor >= 11 else "",
        "thread_free_frames": "PyThreadState, datastack_top" if minor >= 11 else "",
        "frame_previous": f"{frame}, " + ("previous" if minor >= 11 else "f_back"),
        "frame_code": f"{frame}, f_code",
        "frame_instruction": f"{frame}, " + ("prev_instr" if minor >= 11 else "f_lasti"),
        "frame_entry": {11: f"{frame}, is_entry", 12: f"{frame}, owner"}.get(minor, ""),
        "code_file": "PyCodeObject, co_filename",
        "code_name": "PyCodeObject, " + ("co_qualname" if minor >= 11 else "co_name"),
        "code_lines": "PyCodeObject, " + ("co_linetable" if minor >= 10 else "co_lnotab"),
        "code_first_line": "PyCodeObject, co_firstlineno",
        "code_instructions": "PyCodeObject, co_code_adaptive" if minor >= 11 else "",
        "object_type": "PyObject, ob_type",
        "object_size": "PyVarObject, ob_size",
        "bytes_contents": "PyBytesObject, ob_sval",
        "string_length": "PyASCIIObject, length",
        "string_state": "PyASCIIObject, state",
    }
    values = {name: f"offsetof({member})" for name, member in fields.items() if member}
    return values | {"string_ascii": "sizeof(PyASCIIObject)"}


def of_debug_offsets(minor: int) -> dict[str, str]:
    fields = {
        "runtime_interpreters": "runtime_state.interpreters_head",
        "interpreter_next": "interpreter_state.next",
        "interpreter_threads": "interpreter_state.threads_head",
        "interpreter_gil": "interpreter_state.ceval_gil",
        "thread_next": "thread_state.next",
        "thread_interpreter": "thread_state.interp",
        "thread_id": "thread_state.thread_id",
        "thread_frame": "thread_state.current_frame",
        "frame_previous": "interpreter_frame.previous",
        "frame_code": "interpreter_frame.executable",
        "frame_instruction": "interpreter_frame.instr_ptr",
        "frame_entry": "interpreter_frame.owner",
        "frame_copy": "interpreter_frame.tlbc_index" if minor >= 14 else "",
        "code_file": "code_object.filename",
        "code_name": "code_object.qualname",
        "code_lines": "code_object.linetable",
        "code_first_line": "code_object.firstlineno",
        "code_instructions": "code_object.co_code_adaptive",
        "code_copies": "code_object.co_tlbc" if minor >= 14 else "",
        "object_type": "pyobject.ob_type",
        "object_size": "bytes_object.ob_size",
        "bytes_contents": "bytes_object.ob_sval",
        "string_length": "unicode_object.length",
        "string_state": "unicode_object.state",
        "string_ascii": "unicode_object.asciiobject_size",
    }
    return {name: f"offsetof(_Py_DebugOffsets, {path})" for name, path in fields.items() if path}


def measure(release: str, platform: str, word_size: int) -> dict[str, int]:
    minor = int(release.split(".")[1])
    values = (of_debug_offsets if minor >= FIRST_WITH_DEBUG_OFFSETS else of_structures)(minor)
    prefix = conda_prefix(f"python={release}", platform)
    include = next(prefix.glob("include/**/Python.h")).parent
    source = ["#define Py_BUILD_CORE 1", "#include <pyconfig.h>"]
    if (platform, word_size) == ("linux-64", 4):
        source += [f"#undef SIZEOF_{name}\n#define SIZEOF_{name} 4" for name in WORD_SIZED]
        source += ["#undef HAVE_GCC_UINT128_T"]
    source += ["#include <Python.h>", "#include <stddef.h>", "#include <frameobject.h>"]
    headers = ["pystate", "runtime", "interp", "frame"]
    source += [f"#include <pycore_{name}.h>" for name in headers
               if (include / f"internal/pycore_{name}.h").exists()]
    source += [f"const unsigned value_{name} = {value} + 1;" for name, value in values.items()]
    command = [*COMPILERS[platform, word_size], "-w", "-S", "-o-", "-xc", "-"]
    command += [f"-I{include}", f"-I{include}/internal", f"-I{include}/internal/mimalloc"]
    assembly = subprocess.run(command, input="\n".join(source), text=True, check=True,
                              stdout=subprocess.PIPE).stdout
    found = dict(re.findall(r"value_(\w+):\s+\.long\s+(\d+)", assembly))
    return {name: int(found[name]) - 1 for name in values}


def row(minor: int, release: str, platform: str, word_size: int) -> str:
    fields = [f".{name} = {value}" for name, value in measure(release, platform, word_size).items()]
    is_windows = str(platform == "win-64").lower()
    lines = [f"    {{{minor}, {word_size}, {is_windows}, {{"]
    for field in fields:
        if len(lines[-1]) + len(field) > 95:
            lines.append("       ")
        lines[-1] += f" {field},"
    return "\n".join(lines) + " }},\n"


def table(releases: dict[int, str]) -> str:
    text = ('/* Written by scripts/python_offsets.py. Do not edit it. */\n'
            '#include "runtime/python/offsets.h"\n\n/* clang-format off */\n'
            "const struct python_release python_releases[] = {\n")
    for minor, release in releases.items():
        builds = list(COMPILERS)[:1 if minor >= FIRST_WITH_DEBUG_OFFSETS else None]
        text += "".join(row(minor, release, *build) for build in builds)
    return text + "    {0},\n};\n/* clang-format on */\n"


if __name__ == "__main__":
    print(table(RELEASES), end="")
