"""Runs each libFuzzer target briefly from a fixed seed, and on the inputs that once failed it.

With $FUZZ_SECONDS each runs that long, and keeps what it learns in build/fuzz/corpus.
"""

import os
import re
from pathlib import Path

import pytest

from support import ROOT, require, run
from support.fixtures import launch  # noqa: F401
from support.runtimes import build_java

from .seeds import SEEDS

HERE = Path(__file__).parent
BUILD = ROOT / "build" / "fuzz"
SECONDS = int(os.environ.get("FUZZ_SECONDS", 0))


@pytest.mark.parametrize("name", sorted(source.stem for source in HERE.glob("*.c")))
def test_no_input_fails(name, tmp_path, launch):  # noqa: F811
    corpus = BUILD / "corpus" / name if SECONDS else tmp_path / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name](tmp_path)):
        (corpus / f"seed-{number}").write_bytes(seed)
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    if name == "java_walker":
        jvm = launch(require("java"), "-cp", build_java(tmp_path, "Blocked.java"), "Blocked")
        jvm.suspend()
        environment["FUZZ_JVM"] = str(jvm.pid)
    effort = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", "-runs=500"]
    limits = ["-timeout=60", "-malloc_limit_mb=1024", "-close_fd_mask=3"]
    result = run(BUILD / "tests" / "fuzz" / f"fuzz_{name}", *effort, *limits,
                 f"-artifact_prefix={BUILD}/{name}-", corpus, *HERE.glob(f"found/{name}"),
                 env=environment, timeout=SECONDS + 600, check=False)
    assert result.returncode == 0, result.stderr[-6000:]
    outcome = re.search(r"#\d+\s+DONE +cov: (\d+).*", result.stderr)
    print(name, outcome[0])
    assert int(outcome[1]) > 100, "the seeds do not get past the first checks"
