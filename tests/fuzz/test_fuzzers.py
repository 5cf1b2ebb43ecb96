"""Runs each libFuzzer target briefly from a fixed seed, and on the inputs that once failed it.

With --full each also runs for $STACKOUT_FUZZ_SECONDS, and keeps what it learns in the cache.
"""

import os
import re
from pathlib import Path

import pytest

from support import CACHE, ROOT, full, run
from support.fixtures import launch  # noqa: F401
from support.languages import node
from support.runtimes import build_java, jdk

from .seeds import SEEDS

HERE = Path(__file__).parent
BUILD = ROOT / "build" / "fuzz"
SECONDS = int(os.environ.get("STACKOUT_FUZZ_SECONDS", 20))


def stop_jvm(launch, folder):  # noqa: F811
    """Its one carrier thread holds a virtual thread, whose chunks ZGC has moved."""
    flags = ["-XX:+UseZGC", "-Xmx128m", "-Djdk.virtualThreadScheduler.parallelism=1"]
    classes = build_java(folder, "Virtual.java")
    jvm = launch(jdk(25) / "bin/java", *flags, "-cp", classes, "Virtual", "pinned")
    jvm.suspend()
    names = Path(f"/proc/{jvm.pid}/task").glob("*/comm")
    [carrier] = (path.parent.name for path in names if path.read_text().startswith("ForkJoinPool"))
    return {"FUZZ_JVM": str(jvm.pid), "FUZZ_THREAD": carrier, "FUZZ_FUNCTION": "Virtual.north1"}


@pytest.mark.parametrize("seconds", [0, full(SECONDS)], ids=["brief", "long"])
@pytest.mark.parametrize("name", sorted(source.stem for source in HERE.glob("*.c")))
def test_no_input_fails(name, seconds, tmp_path, launch):  # noqa: F811
    corpus = CACHE / "corpus" / name if seconds else tmp_path / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name](tmp_path)):
        (corpus / f"seed-{number}").write_bytes(seed)
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    if name == "java_walker":
        environment |= stop_jvm(launch, tmp_path)
    if name == "java_locks":
        classes = build_java(tmp_path, "locks/Deadlocks.java")
        jvm = launch(jdk(25) / "bin/java", "-XX:+UseZGC", "-Xmx64m", "-cp", classes, "Deadlocks")
        jvm.suspend()
        environment["FUZZ_JVM"] = str(jvm.pid)
    if name == "node_walker":
        # Of those that are installed or fetched, only 24 has every kind of table.
        build, tier = ("24", "maglev") if seconds else ("debian", "turbofan")
        script = [node.WORKLOADS / "backtrace.cjs", tmp_path / "backtrace.json", tier]
        process = launch(*node.command(build), "--allow-natives-syntax", "--sparkplug",
                         "--always-sparkplug", *script)
        process.suspend()
        environment["FUZZ_NODE"] = str(process.pid)
    effort = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=200"]
    limits = ["-timeout=60", "-malloc_limit_mb=1024", "-close_fd_mask=3"]
    result = run(BUILD / "tests" / "fuzz" / f"fuzz_{name}", *effort, *limits,
                 f"-artifact_prefix={BUILD}/{name}-", corpus, *HERE.glob(f"found/{name}"),
                 env=environment, timeout=seconds + 600, check=False)
    assert result.returncode == 0, result.stderr[-6000:]
    outcome = re.search(r"#\d+\s+DONE +cov: (\d+).*", result.stderr)
    print(name, outcome[0])
    assert int(outcome[1]) > 100, "the seeds do not get past the first checks"
