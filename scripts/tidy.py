"""Runs clang-tidy on the files named, from the top of the checkout. The first argument is a cache.

A file that passed is not checked again until its flags, a file that it includes, clang-tidy, its
settings or this script change. No key holds the path of the checkout, so clones share the cache.
"""

import fnmatch
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WINDOWS = "--target=x86_64-w64-mingw32"
CHECKOUT = os.getcwd()


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@functools.cache
def build_flags(preset: str) -> dict[str, list[str]]:
    """The flags of each file that CMake compiles, without the compiler and `-o OBJECT -c FILE`."""
    entries = json.loads(Path("build", preset, "compile_commands.json").read_text())
    return {os.path.relpath(row["file"]): shlex.split(row["command"])[1:-4] for row in entries}


def flags_of(file: str) -> list[str]:
    def is_like(*patterns: str) -> bool:
        return any(fnmatch.fnmatch(file, pattern) for pattern in patterns)

    if is_like("*.bpf.c"):
        headers = f"-I/usr/include/{output_of('gcc', '-print-multiarch').strip()}"
        return ["-target", "bpf", "-O2", "-g", "-D__TARGET_ARCH_x86", "-Wall", "-Isrc", headers]
    if file in build_flags("sanitize"):
        return build_flags("sanitize")[file]
    if file in build_flags("windows"):
        return [*build_flags("windows")[file], WINDOWS]
    # The tests and the benchmark compile the rest.
    flags = ["-D_GNU_SOURCE", "-Wall", "-Wextra", "-Isrc"]
    flags.append("-std=c++17" if is_like("*.cpp") else "-std=gnu17")
    if is_like("tests/offline/resymbolize/*"):
        flags += [WINDOWS, "-DTAX=1"]
    elif is_like("tests/workloads/windows/*", "bench/*_windows.c"):
        flags.append(WINDOWS)
    return flags


@functools.cache
def digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def key_of(file: str, flags: list[str], version: str) -> str:
    rule = output_of("clang", *flags, "-w", "-M", file).replace("\\\n", " ")
    inputs = [".clang-tidy", "scripts/tidy.py", *shlex.split(rule)[1:]]
    text = json.dumps([version, flags, inputs, [digest(path) for path in inputs]])
    return hashlib.sha256(text.replace(CHECKOUT, ".").encode()).hexdigest()


def findings(cache: Path, version: str, file: str) -> str:
    flags = flags_of(file)
    try:
        passed = cache / key_of(file, flags, version)
    except subprocess.CalledProcessError as error:
        return f"cannot preprocess {file}:\n{error.stderr}"
    if not passed.exists():
        command = ["clang-tidy", "--quiet", file, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            return f"{result.stdout}{result.stderr}clang-tidy failed on {file}\n"
        passed.touch()
    return ""


def main(cache: Path, files: list[str]) -> bool:
    cache.mkdir(parents=True, exist_ok=True)
    # Its other lines name the processor.
    [version] = (line for line in output_of("clang-tidy", "--version").splitlines()
                 if "version" in line)
    has_failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for text in pool.map(functools.partial(findings, cache, version), files):
            print(text, end="", flush=True)
            has_failed |= bool(text)
    return has_failed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
