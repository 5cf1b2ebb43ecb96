"""The check that holds the source to its layers."""

import sys

import pytest

from support import ROOT, run


def check_layers(folder, name, text):
    path = folder / "src" / name
    path.parent.mkdir(parents=True)
    path.write_text(f"/* A file. */\n\n{text}\n")
    script = ROOT / "scripts" / "check_layers.py"
    return run(sys.executable, script, f"src/{name}", cwd=folder, check=False)


@pytest.mark.parametrize(
    "name, text, finding",
    [
        ("base/a.c", '#include "model/frame.h"', "a.c:3: includes model/frame.h"),
        ("symbol/elf/a.h", "# include <cli/table.h>", "cli is built on symbol"),
        ("base/a.c", '#include "../cli/table.h"', "by its path from src/"),
        ("stray/a.c", "", "no known layer"),
        ("export/a.c", "#include <sys/mman.h>", "not portable"),
        ("export/a.c", '#include "os/linux/descriptor.h"', "not portable"),
        ("export/a.c", '#include "format/elf/elf_file.h"', "not portable"),
        ("export/a.c", 'printf("%d", 1);', "a.c:3: uses printf"),
        ("export/a.c", "putc('\"', stderr); putc('\"', file);", "uses stderr"),
        ("os/a_linux.c", "exit (1);", "uses exit"),
        ("unwind/a.c", "values[REGISTER_BP] = 0;", "a.c:3: names REGISTER_BP"),
        ("arch/a.h", "id = REGISTER_R13;", "names REGISTER_R13"),
        ("capture/ptrace/a.c", "top = saved->rsp;", "names ->rsp"),
        ("capture/bpf/a.bpf.h", "call = saved->orig_ax;", "names ->orig_ax"),
        ("capture/suspend/a.c", "address = context.Rip;", "names .Rip"),
        ("capture/perf/a.c", "mask = 1 << PERF_REG_X86_IP;", "names PERF_REG_X86_IP"),
        ("format/elf/a.c", "is_known = machine == EM_386;", "names EM_386"),
        ("unwind/elf/a.c", "kind = ZYDIS_MNEMONIC_RET;", "names ZYDIS_MNEMONIC_RET"),
        ("runtime/a.c", '#include "arch/x86/decoder.h"', "for x86 alone"),
        ("capture/a_linux.c", "#include <cpuid.h>", "for x86 alone"),
    ],
)
def test_the_layer_check_finds(tmp_path, name, text, finding):
    result = check_layers(tmp_path, name, text)
    assert result.returncode == 1
    assert finding in result.stdout


@pytest.mark.parametrize(
    "name, text",
    [
        ("model/a.c", '#include <stdio.h>\n#include "base/map.h"\n#include "model/frame.h"'),
        ("os/a_linux.c", "#include <sys/mman.h>"),
        ("symbol/elf/a.c", '#include <elf.h>\n#include "os/linux/descriptor.h"'),
        ("cli/a.c", 'puts("done"); exit(0);'),
        ("export/a.c", 'fprintf(file, "exit(1)"); /* puts() */ sink->exit(1); on_exit(1);'),
        ("unwind/a.c", "caller.sp = values[REGISTER_FP]; /* REGISTER_BP */ caller.ip = at->dirty;"),
        ("arch/a.h", '#include "arch/x86/registers.h"'),
        ("arch/x86/linux/a.c", "values[REGISTER_AX] = saved->rax;"),
    ],
)
def test_the_layer_check_allows(tmp_path, name, text):
    result = check_layers(tmp_path, name, text)
    assert (result.returncode, result.stdout) == (0, "")
