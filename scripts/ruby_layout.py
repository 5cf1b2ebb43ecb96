#!/usr/bin/python3
"""Prints one version's row of src/runtime/ruby/layouts.c.

    scripts/ruby_layout.py RUBY [SOURCES [PATCH]]

RUBY is the program of an installed Ruby. Up to 3.2 it comes with a header for MJIT, which declares
the VM's structures. For a later one, SOURCES is a folder with the internal headers of that version:
vm_core.h, and those that it includes, such as the generated id.h. PATCH is the first patch
release that the row is for, if an earlier one has another layout.
"""

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

Version = tuple[int, ...]

INTERNAL_HEADERS = ["internal.h", "vm_core.h", "iseq.h", "ractor_core.h", "internal/class.h"]
BODY = "struct rb_iseq_constant_body"
CLASS = "struct RClass_and_rb_classext_t"

# A bit-field has no offset, so this sets it and looks for the bit.
PRELUDE = """
int printf(const char *, ...);
#define AT(type, member) __builtin_offsetof(type, member)
#define BIT_AT(type, member) ({ \\
    union { type fields; unsigned char bytes[sizeof(type)]; } probe = {.bytes = {0}}; \\
    probe.fields.member = 1; \\
    unsigned bit = 0; \\
    while (!(probe.bytes[bit / 8] >> bit % 8 & 1)) bit++; \\
    bit; })
"""


def offsets(structure: str, **members: str) -> dict[str, str]:
    return {name: f"AT({structure}, {member})" for name, member in members.items()}


def imemo(kind: str) -> str:
    return f"RUBY_T_IMEMO | imemo_{kind} << RUBY_FL_USHIFT"


def describe(version: Version) -> dict[str, dict[str, str]]:
    """A C expression for each field of `struct ruby_layout`."""
    lock = "threads.gvl" if version < (3, 2) else "threads.sched"
    holder = "owner" if version < (3, 2) else "running"
    queue = "native_thread_data.node.gvl" if version < (3, 2) else "sched.node.readyq"
    layout = {
        "context": offsets("rb_execution_context_t", stack="vm_stack", stack_size="vm_stack_size",
                           frame="cfp", tag="tag", thread="thread_ptr"),
        "thread": offsets("rb_thread_t", ractor="ractor", context="ec", queue_node=queue,
                          mutex="locking_mutex"),
        "ractor": {"gvl": f"AT(rb_ractor_t, {lock})",
                   "gvl_size": f"sizeof(((rb_ractor_t *)0)->{lock})",
                   "holder": f"AT(rb_ractor_t, {lock}.{holder})"},
        "frame": {"size": "sizeof(rb_control_frame_t)"}
        | offsets("rb_control_frame_t", pc="pc", iseq="iseq", env="ep", jit_return="jit_return"),
        "iseq": {"type": imemo("iseq")} | offsets("rb_iseq_t", body="body"),
        "body": offsets(BODY, size="iseq_size", code="iseq_encoded", path="location.pathobj",
                        label="location.label", first_line="location.first_lineno",
                        lines="insns_info.body", line_count="insns_info.size",
                        line_index="insns_info.succ_index_table")
        | {"line_size": "sizeof(struct iseq_insn_info_entry)"},
        "svar": {"type": imemo("svar")} | offsets("struct vm_svar", method="cref_or_me"),
        "method": {"type": imemo("ment")}
        | offsets("rb_callable_method_entry_t", definition="def", owner="owner"),
        "definition": offsets("rb_method_definition_t", function="body.cfunc.func",
                              id="original_id", serial="method_serial"),
        "object": {"old": "RUBY_FL_PROMOTED"},
        "string": {"on_heap": "RSTRING_NOEMBED"}
        | offsets("struct RString", length="as.heap.len" if version < (3, 3) else "len",
                  pointer="as.heap.ptr", bytes="as.embed.ary"),
        "array": {"embedded": "RARRAY_EMBED_FLAG", "length_mask": "RARRAY_EMBED_LEN_MASK"}
        | offsets("struct RArray", length="as.heap.len", pointer="as.heap.ptr", items="as.ary"),
        "symbols": {"last_operator": "tLAST_OP_ID"},
    }
    if version < (3, 2):
        layout["string"]["length_mask"] = "RSTRING_EMBED_LEN_MASK"
    if version >= (3, 3):
        layout["turn"] = {
            "interrupts": "AT(rb_execution_context_t, interrupt_flag)",
            "wakeups": "PENDING_INTERRUPT_MASK | TRAP_INTERRUPT_MASK",
            "native": "AT(rb_thread_t, nt)",
            "condition": "AT(struct rb_native_thread, cond.readyq)",
            "condition_size": "sizeof(rb_nativethread_cond_t)",
        }
    if version >= (3, 4):
        layout["body"] |= offsets(BODY, parent="parent_iseq", attributes="builtin_attrs")
        layout["body"]["traces_as_c"] = "BUILTIN_ATTR_C_TRACE"
        layout["owner"] = {
            "singleton": "RUBY_FL_SINGLETON",
            "permanent_bit": f"BIT_AT({CLASS}, classext.permanent_classpath)",
        } | offsets(CLASS, name="classext.classpath",
                    attached="classext.as.singleton_class.attached_object")
    return layout


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def evaluate(expressions: list[str], headers: list[str], folders: list[str]) -> list[int]:
    source = "".join(f'#include "{header}"\n' for header in headers) + PRELUDE
    calls = "".join(f'printf("%lu\\n", (unsigned long)({text}));\n' for text in expressions)
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder) / "probe"
        probe.with_suffix(".c").write_text(f"{source}int main(void) {{\n{calls}}}\n")
        # The headers define functions that call into the VM, which the linker must drop.
        output_of("gcc", "-w", "-O1", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections",
                  *(f"-I{path}" for path in folders), probe.with_suffix(".c"), "-o", probe)
        return [int(line) for line in output_of(probe).split()]


def make_row(ruby: str, sources: str = "", patch: str = "0") -> str:
    query = "puts RUBY_VERSION, RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir')"
    release, *folders = output_of(ruby, "-rrbconfig", "-e", query).splitlines()
    version = tuple(int(part) for part in release.split(".")[:2])
    if sources:
        headers, folders = INTERNAL_HEADERS, [os.path.abspath(sources), *folders]
    elif version < (3, 3):
        headers = [f"rb_mjit_min_header-{release}.h"]
    else:
        sys.exit(f"Ruby {release} installs no internal headers: give a folder that has them")
    layout = describe(version)
    expressions = [text for fields in layout.values() for text in fields.values()]
    values = iter(evaluate(expressions, headers, folders))
    lines = [f"    {{.version = {version[0]}{version[1]:02}, .first_patch = {patch},"]
    for group, fields in layout.items():
        # The NULs keep each field on one line.
        text = ", ".join(f".{name}\0=\0{format_value(next(values))}" for name in fields)
        lines += textwrap.wrap(f".{group} = {{{text}}},", 100, initial_indent=" " * 5,
                               subsequent_indent=" " * (len(group) + 10))
    return "\n".join(lines).replace("\0", " ").removesuffix(",") + "},"


def format_value(value: int) -> str:
    return hex(value) if value >= 1024 else str(value)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3, 4):
        sys.exit(__doc__)
    print(make_row(*sys.argv[1:]))
