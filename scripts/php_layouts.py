#!/usr/bin/python3
"""Writes the offsets of PHP's structures to src/runtime/php/layout_table.c.

    scripts/php_layouts.py FOLDER...

Each folder holds the headers of one version, as `php-config --include-dir` names it. The rows of
other versions are kept.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "src"
TABLE = SOURCES / "runtime/php/layout_table.c"

FIELDS = {
    "api": "ZEND_MODULE_API_NO",
    "word_size": "sizeof(void *)",
    "closure_flag": "ZEND_ACC_CLOSURE",
    "current_frame": "offsetof(zend_executor_globals, current_execute_data)",
    "frame_opline": "offsetof(zend_execute_data, opline)",
    "frame_function": "offsetof(zend_execute_data, func)",
    "frame_this": "offsetof(zend_execute_data, This.value)",
    "frame_call_info": "offsetof(zend_execute_data, This.u1.type_info)",
    "frame_previous": "offsetof(zend_execute_data, prev_execute_data)",
    "function_flags": "offsetof(zend_function, common.fn_flags)",
    "function_name": "offsetof(zend_function, common.function_name)",
    "function_scope": "offsetof(zend_function, common.scope)",
    "function_op_count": "offsetof(zend_op_array, last)",
    "function_ops": "offsetof(zend_op_array, opcodes)",
    "function_file": "offsetof(zend_op_array, filename)",
    "op_extended_value": "offsetof(zend_op, extended_value)",
    "op_line": "offsetof(zend_op, lineno)",
    "op_opcode": "offsetof(zend_op, opcode)",
    "op_size": "sizeof(zend_op)",
    "class_name": "offsetof(zend_class_entry, name)",
    "string_type": "offsetof(zend_string, gc.u.type_info)",
    "string_length": "offsetof(zend_string, len)",
    "string_text": "offsetof(zend_string, val)",
    "generator_frame": "offsetof(zend_generator, execute_data)",
    "generator_parent": "offsetof(zend_generator, node.parent)",
}

# The configuration is that of a 64-bit build, whichever size is asked for.
PROBE = """
#include <php_config.h>
#undef SIZEOF_SIZE_T
#undef SIZEOF_LONG
#define SIZEOF_SIZE_T __SIZEOF_SIZE_T__
#define SIZEOF_LONG __SIZEOF_LONG__
#include <php_version.h>
#include <zend_API.h>
#include <zend_generators.h>
#include <zend_vm_opcodes.h>

#include "runtime/php/layout.h"

#if PHP_VERSION_ID < 80400
_Static_assert(ZEND_VM_LAST_OPCODE < PHP_FRAMELESS_ICALL_0, "an opcode would be mistaken");
#define ZEND_FRAMELESS_ICALL_0 PHP_FRAMELESS_ICALL_0
#define ZEND_FRAMELESS_ICALL_3 PHP_FRAMELESS_ICALL_3
#endif
%(checks)s

int main(void)
{
    printf("    /* PHP %%d.%%d */\\n    {", PHP_MAJOR_VERSION, PHP_MINOR_VERSION);
%(prints)s
}
"""


def constant_checks() -> list[str]:
    """PHP_X in layout.h stands for ZEND_X, or for X itself in zend_types.h."""
    names = re.findall(r"^    PHP_(\w+) =", (TABLE.parent / "layout.h").read_text(), re.M)
    theirs = [name if name.startswith(("IS_", "GC_")) else f"ZEND_{name}" for name in names]
    return [f'_Static_assert(PHP_{a} == {b}, "{b} differs");' for a, b in zip(names, theirs)]


def row_of(headers: Path, bits: int) -> str:
    prints = [f'printf(".{name} = %d, ", (int){value});' for name, value in FIELDS.items()]
    source = PROBE % {"checks": "\n".join(constant_checks()), "prints": "\n".join(prints)}
    folders = [headers, headers / "main", headers / "Zend", headers / "TSRM", SOURCES]
    with tempfile.TemporaryDirectory() as folder:
        command = ["gcc", f"-m{bits}", "-w", "-D_GNU_SOURCE", *(f"-I{path}" for path in folders)]
        command += ["-x", "c", "-", "-o", f"{folder}/probe"]
        subprocess.run(command, input=source, text=True, check=True)
        title, fields = subprocess.check_output([f"{folder}/probe"], text=True).split("{")
    lines = ["     "]
    for field in re.findall(r"\S+ = \d+,", fields):
        if len(lines[-1]) + len(field) > 98:
            lines.append("     ")
        lines[-1] += field + " "
    return title + "{" + "\n".join(line.rstrip() for line in lines).strip(" ,") + "},\n"


def rows_of(headers: Path) -> list[str]:
    return [row_of(headers, 64), row_of(headers, 32)]


def keyed(rows: list[str]) -> dict[tuple[str, ...], str]:
    return {tuple(re.findall(r"\.(?:api|word_size) = (\d+)", row)): row for row in rows}


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    old = TABLE.read_text() if TABLE.exists() else ""
    rows = keyed(re.findall(r"^    /\* PHP .*?},\n", old, re.M | re.S))
    for folder in sys.argv[1:]:
        rows |= keyed(rows_of(Path(folder)))
    TABLE.write_text(
        "/* Written by scripts/php_layouts.py. */\n"
        '#include "runtime/php/layout.h"\n\n'
        "/* clang-format off */\n"
        "const struct php_layout php_layouts[] = {\n"
        + "".join(row for _, row in sorted(rows.items()))
        + "    {0},\n};\n/* clang-format on */\n"
    )


if __name__ == "__main__":
    main()
