"""Real builds from conda-forge, which micromamba installs once, in the cache."""

import fcntl
import json
import re
import shutil
import subprocess
from pathlib import Path

from .programs import CACHE, require

# Built by MSVC, and shipped with its PDBs.
WINDOWS_PYTHON = "python=3.12.14"


def restore_binaries(prefix: Path) -> None:
    """On Linux, micromamba writes the prefix into Windows binaries, which shifts their bytes."""
    for record in (prefix / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        for entry in package["paths_data"]["paths"]:
            name = entry["_path"]
            is_changed = entry.get("sha256") != entry.get("sha256_in_prefix")
            original = Path(package["link"]["source"]) / name
            if is_changed and name.endswith((".dll", ".exe", ".pdb", ".pyd")) and original.exists():
                (prefix / name).unlink()
                shutil.copy(original, prefix / name)


def conda_prefix(spec: str, platform: str = "win-64", alone: bool = False) -> Path:
    """The folder that holds the packages in `spec`, and unless they run `alone`, all they need."""
    folder = CACHE / "conda"
    prefix = folder / re.sub(r"[^\w.]+", "-", f"{spec}-{platform}")
    done = prefix / ".installed"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            command = [require("micromamba"), "create", "--yes", "--quiet", "--no-pyc"]
            command += ["--override-channels", "--channel", "conda-forge", "--platform", platform]
            command += ["--no-deps"] if alone else []
            shutil.rmtree(prefix, ignore_errors=True)
            subprocess.run([*command, "--prefix", prefix, *spec.split()], check=True, timeout=600)
            restore_binaries(prefix)
            done.touch()
    return prefix
