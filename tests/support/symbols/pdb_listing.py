"""Works out what lies at an address from llvm-pdbutil's listing of a PDB.

llvm-symbolizer cannot serve alone: version 14 misses some of MSVC's inlined calls, and often gives
an inlined call the line of its next run of code.
"""

import re
from collections import defaultdict

PROCEDURE = re.compile(
    r"S_[GL]PROC32 .*? `(.*)`\n.*end = (\d+), addr = (\d+):(\d+), code size = (\d+)\n"
)
SITE = re.compile(r"S_INLINESITE_END|inlinee = (\w+) \((.*)\), parent.*\n((?: {9,}\w\w+ .*\n)*)")
LINES = re.compile(r"^(?:(\S.*) \(.*\)\n)?  (\w+):(\w+)-(\w+).*\n((?: +\w+ \w{8}.*\n)+)", re.M)


def by_module(listing):
    parts = re.split(r"^ *Mod (\d+) \|.*\n", listing, flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


def runs_of(annotations):
    """Gives (start, end, lines after the function's first) for each run of an inlined call."""
    line, opened = 0, None
    for row in annotations.splitlines():
        if found := re.search(r" line (-?\d+)", row):
            line = int(found[1])
        for is_end, offset in re.findall(r"code (end )?(0x\w+)", row):
            if opened:
                yield opened[0], int(offset, 16), opened[1]
            opened = None if is_end else (int(offset, 16), line)


class Procedure:
    def __init__(self, name, start, size, body, first_lines, rows):
        self.name, self.start, self.size = name, start, size
        self.body, self.first_lines, self.rows = body, first_lines, rows

    def line_at(self, address):
        before = [row for row in self.rows if row[0] <= address]
        _, file, line = max(reversed(before), key=lambda row: row[0], default=(0, "", 0))
        return ("", 0) if line in (0, 0xFEEFEE, 0xF00F00) else (file, line)

    def calls_at(self, address):
        """The inlined calls as (name, line), innermost first. Long names are cut short."""
        calls, depth = [], 0
        for index, name, annotations in SITE.findall(self.body):
            depth += 1 if index else -1
            if depth < len(calls):
                break
            if index and depth == len(calls) + 1:
                calls += [
                    (name.removesuffix("..."), self.first_lines[index] + line)
                    for start, end, line in runs_of(annotations)
                    if start <= address - self.start < end
                ][:1]
        return calls[::-1]


def list_procedures(image):
    sections = [0, *image.sections]
    lines, inlinees = by_module(image.pdbutil("-l")), by_module(image.pdbutil("--il"))
    for module, symbols in by_module(image.pdbutil("--symbols")).items():
        pairs = re.findall(r"^ *(0x\w+) \| +(\d+)", inlinees.get(module, ""), re.M)
        first_lines = {index: int(line) for index, line in pairs}
        tables, file = defaultdict(list), ""
        for new_file, section, start, end, table in LINES.findall(lines.get(module, "")):
            file, base = new_file or file, sections[int(section, 16)]
            tables[range(base + int(start, 16), base + int(end, 16))] += [
                (base + int(offset, 16), file, int(line) if line.isdigit() else 0)
                for line, offset in re.findall(r"(\w+) (\w{8})", table)
            ]
        for match in PROCEDURE.finditer(symbols):
            name, end, section, offset, size = match.groups()
            body = symbols[match.end():symbols.index(f"{end} | S_END", match.end())]
            start = sections[int(section)] + int(offset)
            # In assembly, a table may begin before its function.
            rows = next((rows for extent, rows in tables.items() if start in extent), [])
            yield Procedure(name, start, int(size), body, first_lines, rows)
