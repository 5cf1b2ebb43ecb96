"""Checks the rules that keep src/ in layers. Run it from the checkout, with the files to check.

- A folder includes only itself and the folders before it in LAYERS.
- Only the front ends print to the standard streams or exit.
- A portable file includes only portable headers, and a file for one system none of the other's.
- Only src/arch includes x86's headers, and only src/arch/x86 names its registers and ELF numbers.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

LAYERS = """base os model arch format unwind process symbol runtime capture track recording collect
    import analysis report export agent doctor cli vtune""".split()

# The two command lines. The entry point is in no library, and chooses between them.
FRONT_ENDS = {"cli", "vtune"}
ENTRY_POINT = PurePosixPath("cli/main.c")

# Out of memory, it cannot build an error to return.
MAY_PRINT = {"base/heap.c"}

SYSTEM_FOLDERS = {
    "linux": {"linux", "elf", "bpf", "uprobes", "perf", "ptrace"},
    "windows": {"windows", "etw", "suspend"},
}

# ISO C, and what MinGW-w64 and our libraries add to it on both systems.
PORTABLE_HEADERS = set(
    """assert.h ctype.h errno.h float.h inttypes.h limits.h locale.h math.h signal.h stdalign.h
    stdarg.h stdatomic.h stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h time.h wchar.h
    wctype.h getopt.h pthread.h strings.h zlib.h""".split()
)

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)', re.MULTILINE)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
PRINT_OR_EXIT = re.compile(
    r"(?<![\w.])(?<!->)(?:stdout\b|stderr\b|STDOUT_FILENO|STDERR_FILENO"
    r"|(?:v?printf|puts|putchar|perror|v?errx?|v?warnx?|exit|_Exit|quick_exit|abort)(?=\s*\())"
)

X86_HEADER = re.compile(r"arch/x86/.*|cpuid\.h|\w*intrin\.h|Zydis/.*")
X86_NAME = re.compile(
    r"""\bREGISTER_(?:[ABCD]X|[SD]I|BP|R\d+)\b
    # The members of pt_regs, user_regs_struct and CONTEXT. `sp` and `ip` are neutral.
    |(?:\.|->)(?:(?:orig_)?[reRE]?(?:[abcd]x|[sd]i|bp)|[reRE][si]p|[rR](?:[89]|1[0-5]))\b
    |\bREG_[RE](?:[ABCD]X|[SD]I|[BSI]P|[89]|1[0-5])\b
    |\b(?:pt_regs|user_regs_struct|WOW64_CONTEXT|EM_X86_64|EM_386)\b
    |\b(?:PERF_REG_X86_|R_X86_64_|R_386_|ZYDIS_|Zydis)\w+""",
    re.VERBOSE,
)


def system_of(path: PurePosixPath) -> str | None:
    """The one system that the file is for, or None if it is portable."""
    for system, folders in SYSTEM_FOLDERS.items():
        if path.name.split(".")[0].endswith(f"_{system}") or folders & set(path.parts):
            return system
    return None


def include_fault(path: PurePosixPath, bracket: str, header: str) -> str | None:
    included = PurePosixPath(header)
    layer = included.parts[0]
    ours = layer in LAYERS and len(included.parts) > 1
    if ".." in included.parts:
        return f"includes {header}; name a header by its path from src/"
    if ours and path != ENTRY_POINT and LAYERS.index(layer) > LAYERS.index(path.parts[0]):
        return f"includes {header}, but {layer} is built on {path.parts[0]}"
    if path.parts[0] != "arch" and X86_HEADER.fullmatch(header):
        return f"includes {header}, which is for x86 alone; use a header of src/arch"
    if system_of(path) and system_of(included) in (system_of(path), None):
        return None
    if system_of(included) or (bracket == "<" and header not in PORTABLE_HEADERS):
        return f"includes {header}, which is not portable; it belongs in a file for its system"
    return None


def faults(path: PurePosixPath, text: str) -> Iterator[tuple[int, str]]:
    """Gives the offset and the description of each fault. `path` starts below src/."""
    if path.parts[0] not in LAYERS:
        yield 0, "lies in no known layer; add its folder to LAYERS in scripts/check_layers.py"
        return
    for match in INCLUDE.finditer(text):
        if fault := include_fault(path, match[1], match[2]):
            yield match.start(), fault
    code = COMMENT_OR_LITERAL.sub(lambda match: " " * len(match[0]), text)
    if path.parts[:2] != ("arch", "x86"):
        for match in X86_NAME.finditer(code):
            yield match.start(), f"names {match[0]}, but only src/arch/x86 knows the processor"
    if path.parts[0] not in FRONT_ENDS and str(path) not in MAY_PRINT:
        # _exit is allowed: it is how a forked child ends when its exec has failed.
        for match in PRINT_OR_EXIT.finditer(code):
            yield match.start(), f"uses {match[0]}, but only src/cli and src/vtune print or exit"


def main(names: list[str]) -> int:
    status = 0
    for name in names:
        text = Path(name).read_text(encoding="utf-8")
        for offset, fault in faults(PurePosixPath(name).relative_to("src"), text):
            line = text.count("\n", 0, offset) + 1
            print(f"{name}:{line}: {fault}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
