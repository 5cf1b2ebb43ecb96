"""PHP's own frames, in scripts and in servers."""

import collections
import json
import os
import re
import signal
import sys
import urllib.request
from pathlib import Path

import pytest

from support import ROOT, full, require, run
from support.bounds import approx_share, max_count, min_count
from support.conda import conda_prefix
from support.languages import php
from support.processes import children, status, wait_until
from support.replay.samples import CPU, read_samples
from support.servers import free_port

BUILDS = ("debian", *php.CONDA_VERSIONS, *php.OTHER_BUILDS)


def cases(*quick, modes=tuple(php.MODES)):
    """Each build in each mode. Only Debian's runs without --full, and only in the `quick` ones."""
    pairs = [(build, mode) for build in BUILDS for mode in modes
             if build != "7.4" or mode in ("plain", "opcache")]
    return pytest.mark.parametrize("variant, mode", [
        pair if pair[0] == "debian" and pair[1] in quick else full(*pair) for pair in pairs])


def php_frames(sample):
    """Root first, and without the JIT's code in a sample that has nothing else of PHP's."""
    frames = (frame for frame in reversed(sample.frames) if frame.module == "[php]")
    return [frame for frame in frames if frame.function != "JIT code"]


def chain(sample):
    return ";".join(frame.function or "?" for frame in php_frames(sample))


def expect_few(found, samples, share):
    counts = collections.Counter((sample.end, chain(sample)[-200:]) for sample in found)
    assert len(found) <= max_count(share, len(samples)), (len(samples), counts.most_common(8))


def expect_whole(samples, cut=0.01):
    assert len(samples) > 100
    expect_few([sample for sample in samples if sample.end != "whole"], samples, cut)
    expect_few([sample for sample in samples if "?" in chain(sample)], samples, cut)


def expect_chains(samples, *chains):
    """Each sample has the start of one of the chains, or the end of that if it is cut. Its
    innermost frame may lack a name."""
    starts = {";".join(one.split(";")[:count]) for one in chains for count in range(99)}
    starts |= {f"{start};?" for start in starts}
    seen = collections.Counter(chain(sample) for sample in samples if sample.end == "whole")
    assert not {one: count for one, count in seen.items() if one not in starts}
    ends = {start.split(";", count)[-1] for start in starts for count in range(99)}
    assert not {chain(sample) for sample in samples} - ends
    return seen


@pytest.fixture
def samples_of(tool):
    """Those that have a stack."""

    def samples_of(recording):
        samples = read_samples(tool("list_samples"), recording.path)
        return [s for s in samples if s.frames and s.frames[0].module != "[unsampled]"]

    return samples_of


@pytest.fixture
def script(launch, scratch):
    return lambda name, *build: launch(*php.script_command(scratch, name, *build))


@pytest.fixture
def serve(launch):
    """Starts a server, and then wrk on it."""

    def serve(command, port, path="/", **options):
        def answers():
            assert server.running(), server.outputs()
            try:
                return urllib.request.urlopen(url).read()
            except OSError:
                return False

        server, url = launch(*command, ready=None, **options), f"http://127.0.0.1:{port}{path}"
        wait_until(answers, "the server")
        launch(require("wrk"), "-t1", "-c2", "-d300s", url, ready=None)
        return server

    return serve


SHARES = {r"Shop\fifty": 0.5, r"Shop\Cart->thirty": 0.3, r"Shop\Cart::twenty": 0.2}


def expect_shares(samples):
    expect_whole(samples, cut=0.001)
    seen = expect_chains(samples, *(rf"{{main}};Shop\turn;{name}" for name in [*SHARES, "mt_rand"]))
    for name, share in SHARES.items():
        count = seen[rf"{{main}};Shop\turn;{name}"]
        assert count / len(samples) == approx_share(share, len(samples))


@cases("tracing")
def test_shares(script, attach, samples_of, variant, mode):
    process = script("shares.php", variant, mode)
    # 7,000 samples make the bound 3 points.
    samples = samples_of(attach("-p", process.pid, "-F", 9999).gather(7000).stop())
    expect_shares(samples)
    kind = "compiled" if mode in ("tracing", "function") else "interpreted"
    expect_few([s for s in samples if php_frames(s)[-1].kind != kind], samples, 0.05)


@pytest.mark.full
@pytest.mark.parametrize("mode", php.MODES)
def test_shares_with_the_ptrace_engine(script, profile, samples_of, mode):
    process = script("shares.php", "debian", mode)
    expect_shares(samples_of(profile(process, "--engine", "ptrace", seconds=3)))


def backtrace(process):
    """What the workload printed, as (function, file, line), root first. Each of PHP's entries has a
    function, and the place in its caller."""
    entries = json.loads(process.outputs()[0].splitlines()[0])
    source = (php.WORKLOADS / "blocked.php").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "fgets" in text)
    place, frames = (process.popen.args[-1], line), [("fgets", "", 0)]
    for entry in entries:
        name = entry.get("class", "").partition("\0")[0] + entry.get("type", "") + entry["function"]
        if name == "require":
            name = f"require('{Path(place[0]).name}')"
        frames.append((name, *place))
        place = entry.get("file", ""), entry.get("line", 0)
    return [("{main}", *place), *reversed(frames)]


def wait_of(process, attach, samples_of, *arguments):
    wait_until(lambda: status(process.pid)[0] == "S", "the script to block")
    recording = attach("-p", process.pid, "--analysis", "waits", "-d", 0.2, *arguments).finish()
    return max(samples_of(recording), key=lambda sample: sample.weight)


@cases("plain", "function")
def test_a_blocked_script_has_its_own_backtrace(script, attach, samples_of, variant, mode):
    process = script("blocked.php", variant, mode)
    sample = wait_of(process, attach, samples_of)
    assert [frame.locations[0] for frame in php_frames(sample)] == backtrace(process)


@pytest.mark.full
def test_callbacks_lie_among_the_native_frames_in_their_order(script, attach, samples_of):
    """This build has its symbols, and no fibers, which would hide the first stack."""
    sample = wait_of(script("blocked.php", "8.0", "plain"), attach, samples_of)
    order = r"Shop\inner zif_usort|php_usort zend_call_function Shop\{closure} eval implode " \
        "zif_implode class@anonymous->__toString array_map zif_array_map zend_call_function " \
        r"array_map zif_array_map zend_call_function Shop\in_fiber Shop\block fgets zif_fgets"
    names = iter(reversed(sample.functions))
    assert all(any(name in wanted.split("|") for name in names) for wanted in order.split())
    assert sample.end == "whole" and "execute_ex" not in sample.functions


SHAPES = [
    "by_callback;array_map;in_callback;spin",
    "by_internal;array_map;sha1",
    "by_generator;delegate;in_generator;spin",
    "by_iterator;Generator->next;in_iterator;spin",
    "by_other_iterator;Generator->send;in_iterator;spin",
    "by_throw;in_throw;spin",
    "by_new",
    "by_magic;Magic->__call;spin",
    "by_magic;Magic->__get;spin",
    "by_magic;Magic->__destruct;spin",
]
LATER_SHAPES = {
    (8, 0): "by_attribute;ReflectionAttribute->newInstance;Tag->__construct;spin",
    (8, 1): "by_fiber;Fiber->resume;in_fiber;spin",
}
BRIEF_SHAPES = [
    "Magic->__destruct;spin",  # a frame leaves the list before its variables are freed
    "by_throw;in_throw;Exception->__construct",
    "by_attribute;ReflectionFunction->__construct",
    "by_attribute;ReflectionFunctionAbstract->getAttributes",
    "by_fiber;Fiber->__construct",
    "by_fiber;Fiber->isTerminated",
    "by_fiber;Fiber->start;in_fiber;spin",
    "by_fiber;Fiber->start;in_fiber;Fiber::suspend",
    "by_fiber;Fiber->resume;in_fiber;Fiber::suspend",
]


@cases("opcache")
def test_no_frame_is_wrong_as_calls_begin_and_end(script, record, samples_of, variant, mode):
    samples = samples_of(record(script("shapes.php", variant, mode), rate=9999, seconds=0.5))
    # A stack is cut halfway through a switch of fibers.
    expect_whole([s for s in samples if "zend_fiber_switch_context" not in s.functions])
    wanted = SHAPES + [one for first, one in LATER_SHAPES.items() if php.version(variant) >= first]
    seen = expect_chains(samples, *(f"{{main}};{shape}" for shape in wanted + BRIEF_SHAPES))
    assert all(any(shape.removesuffix(";spin") in one for one in seen) for shape in wanted)
    for sample in (s for s in samples if re.search("(in_callback|__construct);spin", chain(s))):
        assert sample.functions[sample.functions.index("spin") + 2] == "zend_call_function"
    # The frames of a fiber's resumer come before the fiber's native ones, and no others do.
    roots = [s for s in samples if s.end == "whole" and s.frames[-1].module == "[php]"]
    assert all(re.match(r"{main};by_fiber;Fiber->(start|resume)", chain(s)) for s in roots)
    assert not [s for s in roots if "_start" in s.functions]
    others = [s for s in samples if s.end == "whole" and s.frames[-1].module != "[php]"]
    assert {sample.functions[-1] for sample in others} == {"_start"}


@cases("plain", modes=("plain", "opcache"))
def test_the_innermost_line_is_the_one_that_runs(script, profile, samples_of, variant, mode):
    samples = samples_of(profile(script("lines.php", variant, mode), seconds=0.3))
    lines = collections.Counter(php_frames(sample)[-1].locations[0][::2] for sample in samples)
    for line in (6, 7):
        assert lines["two_loops", line] >= min_count(0.35, len(samples))
    assert lines["two_loops", 6] + lines["two_loops", 7] >= min_count(0.98, len(samples))


def expect_own_jobs(samples, named):
    """A job's names, file and line must all have the number that its depth gives."""
    jobs = [s for s in samples if re.search(r"(step\d\d|run\d\d|\?;\?)$", chain(s))]
    assert len(jobs) > 100
    for sample in jobs:
        for depth, frame in enumerate(php_frames(sample)):
            if frame.function in (None, "{main}", "nest"):
                continue
            function, file, line = frame.locations[0]
            number = depth - function.startswith("step")
            assert function in (f"Job{number}::run{number}", f"step{number}"), chain(sample)
            assert Path(file).stem == str(number) and line in (number, 0)
    expect_few([sample for sample in jobs if "?" in chain(sample)], jobs, 1 - named)
    return jobs


@cases("plain", "opcache")
def test_code_that_each_request_frees(serve, profile, samples_of, scratch, variant, mode):
    port = free_port()
    command = php.script_command(scratch, "churn.php", variant, mode)
    command[-1:-1] = ["-q", "-S", f"127.0.0.1:{port}"]
    # With opcache, a name is lost if a reset comes before it is read.
    period, named = (1, 0.999) if mode == "plain" else (60, 0.02)
    samples = samples_of(profile(serve(command, port, f"/?period={period}")))
    jobs = expect_own_jobs(samples, named)
    assert len({chain(sample) for sample in jobs}) > 5


@cases("plain", modes=("plain", "opcache"))
def test_code_that_a_script_frees(script, profile, samples_of, variant, mode):
    samples = samples_of(profile(script("closures.php", variant, mode)))
    expect_whole(samples)
    jobs = [sample for sample in samples if re.search(r"via.*{closure", chain(sample))]
    assert len(jobs) > len(samples) / 2
    for sample in jobs:
        function, _, line = php_frames(sample)[-1].locations[0]
        number = re.search(r"via(\d\d)", chain(sample))[1]
        # From 8.4, a closure is named by its line and not by its namespace.
        assert re.search(rf"job{number}|:{number}}}", function) and line in (int(number), 0)


def expect_planted(recording, samples, depth=40):
    samples = [s for s in samples if s.kind == CPU and s.process.startswith(("php", "apache"))]
    expect_whole(samples)
    layer = r"Shop\Middleware->handle;Shop\Middleware->guard;Shop\Middleware->Shop\{closure};"
    layers = "{main};" + layer * ((depth - 2) // 3) + r"Shop\Controller->handle;"
    seen = expect_chains(samples, layers + r"Shop\planted", layers + "json_encode",
                         r"{main};Shop\Middleware->__construct", "{main};getenv")
    assert seen[layers + r"Shop\planted"] > len(samples) / 2
    assert recording.report("--view", "bottom-up")["rows"][0]["function"] == r"Shop\planted"
    return samples


@pytest.mark.parametrize("mode", ["opcache", full("plain"), full("tracing"), full("function")])
def test_fpm_whose_workers_are_replaced(serve, profile, samples_of, scratch, mode):
    port = free_port()
    server = serve(php.service_command(scratch, port, mode=mode, requests=100), port)
    recording = profile(server, seconds=1.5)
    samples = expect_planted(recording, samples_of(recording))
    assert len({sample.pid for sample in samples}) > 3


@pytest.mark.full
@pytest.mark.parametrize("mode", ["plain", "opcache"])
def test_fpm_whose_workers_serve_one_request_each(serve, profile, samples_of, scratch, mode):
    port = free_port()
    server = serve(php.service_command(scratch, port, mode=mode, requests=1), port)
    samples = [s for s in samples_of(profile(server, seconds=2)) if s.process.startswith("php")]
    expect_whole(samples)
    assert sum(chain(sample).endswith("planted") for sample in samples) > 100


@pytest.mark.full
@pytest.mark.parametrize("mode", ["plain", "opcache", "tracing"])
def test_apache_across_a_graceful_restart(serve, attach, samples_of, scratch, mode):
    port = free_port()
    server = serve(php.apache_command(scratch, port, mode), port, "/service.php",
                   env={"PHP_INI_SCAN_DIR": "", "DEPTH": "40"})
    recorder = attach("-p", server.pid, "-F", 1999)
    server.work(1)
    old = set(children(server.pid))
    os.kill(server.pid, signal.SIGUSR1)
    wait_until(lambda: not old & set(children(server.pid)), "the workers to be replaced")
    server.work(4)
    recording = recorder.stop()
    samples = samples_of(recording)
    # Until the parent is read again, within a second, its workers begin with a stale plan.
    restart = max(sample.time for sample in samples if sample.pid in old)
    samples = expect_planted(recording, [
        s for s in samples if s.end != "runtime_frames" or abs(s.time - restart) > 1.2e9])
    assert sum(s.pid not in old and chain(s).endswith("planted") for s in samples) > 1000


@pytest.mark.full
@pytest.mark.parametrize("mode", ["plain", "tracing"])
def test_a_command_that_stackout_starts(attach, samples_of, scratch, mode):
    recorder = attach("--", *php.shares_command(scratch, mode=mode))
    recorder.wait_for_samples("--function", r"Shop\fifty")
    samples = samples_of(recorder.stop(check=False))
    expect_chains(samples, *(rf"{{main}};Shop\turn;{name}" for name in [*SHARES, "mt_rand"]))
    first = next(index for index, sample in enumerate(samples) if chain(sample))
    expect_whole(samples[first:], cut=0.001)


@pytest.mark.full
@pytest.mark.parametrize("mode", ["plain", "tracing", "function"])
def test_the_perf_engine_gives_native_stacks_and_one_line(script, profile, samples_of, mode):
    recording = profile(script("shares.php", "debian", mode), "--engine", "perf")
    assert recording.result.stderr.count("cannot copy the PHP frames") == 1
    expect_whole(samples := samples_of(recording), cut=0.001)
    assert not any(map(chain, samples))


@pytest.mark.full
def test_an_unknown_version_gives_native_stacks_and_one_line(launch, profile):
    old = conda_prefix("php=7.3", "linux-64") / "bin/php"
    recording = profile(launch(old, "-n", php.WORKLOADS / "shares.php"))
    assert recording.result.stderr.count("stackout knows PHP 7.4 to 8.5") == 1
    recording.stacks.expect_whole()
    assert recording.stacks.through("execute_ex").total == recording.stacks.total


@pytest.mark.full
@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
@pytest.mark.parametrize("seed", range(3))
def test_garbage_is_survived(script, profile, preloading, engine, seed):
    process = script("shapes.php", "debian", "tracing")
    env = preloading("runtimes/garble.c") | {"GARBLE": f"{seed} 20"}
    recording = profile(process, "--engine", engine, env=env, seconds=2)
    assert re.search(r"garbled [1-9]\d* reads", recording.result.stderr)
    assert recording.stacks.total > 100 and process.running()


def test_ps_knows_it(script, stackout):
    process = script("lines.php", "debian", "plain")
    assert re.search(rf"(?m)^ *{process.pid} .* php ", stackout("ps").stdout)


@pytest.mark.parametrize("variant", ["debian", *map(full, php.CONDA_VERSIONS)])
def test_the_table_has_the_offsets_of_the_headers(variant, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT / "scripts")])
    layouts = __import__("php_layouts")
    config = require("php-config") if variant == "debian" else f"{php.program(variant)}-config"
    for row in layouts.rows_of(Path(run(config, "--include-dir").stdout.strip())):
        assert row in layouts.TABLE.read_text()
