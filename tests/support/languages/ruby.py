"""Ruby's builds, and the commands of its workloads."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

from ..conda import conda_prefix
from ..programs import ROOT, require

WORKLOADS = ROOT / "tests" / "workloads" / "languages" / "ruby"
# conda-forge's builds. That of 3.2 has no YJIT.
RELEASES = {"3.1": "3.1.2", "3.2": "3.2.2", "3.3": "3.3.6", "3.4": "3.4.8", "4.0": "4.0.6"}


def ruby(build="debian") -> Path:
    """`build` is "debian", a key of RELEASES, or a release."""
    if build == "debian":
        return Path(require("ruby"))
    return conda_prefix(f"ruby={RELEASES.get(build, build)}", "linux-64") / "bin" / "ruby"


def layouts() -> dict[int, SimpleNamespace]:
    """stackout's table, by versions such as 301. Each has its newest row."""
    def group(fields):
        return SimpleNamespace(**{k: int(v, 0) for k, v in re.findall(r"\.(\w+) = (\w+)", fields)})

    rows = (ROOT / "src/runtime/ruby/layouts.c").read_text().split("{.version = ")[1:]
    return {
        int(row[:3]): SimpleNamespace(
            **{name: group(text) for name, text in re.findall(r"\.(\w+) = \{(.*?)\}", row, re.S)})
        for row in rows
    }


def copy_workload(folder, name) -> str:
    path = Path(shutil.copy(WORKLOADS / name, folder))
    path.chmod(0o644)
    return str(path)


def shares_command(folder, build="debian") -> list[str]:
    return [str(ruby(build)), copy_workload(folder, "shares.rb")]


def service_command(folder, port, depth=40, options="") -> list[str]:
    """Puma with two workers of four threads. `options` are Ruby's."""
    return [
        require("env"), f"DEPTH={depth}", f"RUBYOPT={options}", require("puma"), "--quiet",
        "--environment", "production", "--workers", "2", "--threads", "4:4", "--dir", str(folder),
        "--bind", f"tcp://127.0.0.1:{port}", copy_workload(folder, "config.ru"),
    ]
