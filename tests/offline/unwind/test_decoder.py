"""The x86 decoder, checked against Zydis at each instruction of real libraries."""

import pytest

from support import require, run


@pytest.mark.parametrize("width, library", [
    ("-m64", "libc.so.6"),  # with AVX-512, BMI and transactions
    ("-m32", "libc.so.6"),
    ("-m64", "libm.so.6"),  # with x87, FMA and FMA4
])
def test_lengths_flow_and_written_registers_match_zydis(tool, width, library):
    path = run(require("gcc"), width, f"-print-file-name={library}").stdout.strip()
    *differences, compared = run(tool("compare_decoder"), path).stdout.splitlines()
    assert differences == []
    assert int(compared) > 50000


def test_no_opcode_has_a_wrong_length_or_writes_a_register_unnoticed(tool):
    *differences, compared = run(tool("compare_decoder"), "--opcodes").stdout.splitlines()
    assert differences == []
    assert int(compared) > 50000
