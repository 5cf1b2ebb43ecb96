"""The table of Ruby's layouts, against what the packages say. Those of 4.0 say nothing."""

import sys

import pytest

from support import ROOT, full, run
from support.languages.ruby import layouts, ruby

# RJIT describes some of the structures to itself.
RJIT_FIELDS = {
    "rb_execution_context_struct": {
        "context.stack": "vm_stack", "context.stack_size": "vm_stack_size", "context.frame": "cfp",
        "context.tag": "tag", "context.thread": "thread_ptr", "turn.interrupts": "interrupt_flag"},
    "rb_thread_struct": {
        "thread.ractor": "ractor", "thread.context": "ec", "thread.mutex": "locking_mutex",
        "turn.native": "nt"},
    "rb_control_frame_t": {
        "frame.pc": "pc", "frame.iseq": "iseq", "frame.env": "ep",
        "frame.jit_return": "jit_return"},
    "rb_iseq_struct": {"iseq.body": "body"},
    "rb_iseq_constant_body": {
        "body.size": "iseq_size", "body.code": "iseq_encoded", "body.path": "location",
        "body.lines": "insns_info"},
    "rb_callable_method_entry_struct": {"method.definition": "def", "method.owner": "owner"},
    "rb_method_definition_struct": {
        "definition.function": "body", "definition.id": "original_id",
        "definition.serial": "method_serial"},
}


@pytest.mark.parametrize("version", ["debian", full("3.1"), full("3.2")])
def test_a_row_is_what_the_header_of_mjit_gives(version):
    row = run(sys.executable, ROOT / "scripts" / "ruby_layout.py", ruby(version)).stdout
    assert ".version" in row and row in (ROOT / "src/runtime/ruby/layouts.c").read_text()


@pytest.mark.full
@pytest.mark.parametrize("version", ["3.3", "3.4"])
def test_a_row_agrees_with_rjit(version):
    layout = layouts()[int(version.replace(".", "0"))]
    fields = [(name, structure, member)
              for structure, members in RJIT_FIELDS.items() for name, member in members.items()]
    script = "".join(f"p RubyVM::RJIT::C.{s}.offsetof(:{member})\n" for _, s, member in fields)
    offsets = run(ruby(version), "--rjit", "-e", script).stdout.split()
    for (name, _, _), offset in zip(fields, offsets, strict=True):
        group, field = name.split(".")
        assert getattr(getattr(layout, group), field) == int(offset), name
