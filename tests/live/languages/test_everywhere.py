"""What holds for every language: other accounts, containers, --system, the agent, ps and doctor."""

import importlib
import json
import re
import shlex

import pytest

from support import full, require, run
from support.recorder import STARTED, Recording

from ..agent.conftest import agent, folder  # noqa: F401

# What `ps` and `doctor` call each.
LANGUAGES = {
    "go": ("go", "Go"), "python": ("python", "Python"), "node": ("node", "JavaScript"),
    "php": ("php", "PHP"), "ruby": ("ruby", "Ruby"),
}
WORK = r".*(?:fifty|thirty|twenty)(?:_\[[ij]\])?"


def languages(*quick, among=LANGUAGES):
    return pytest.mark.parametrize("language", [
        name if name in quick else full(name) for name in among])


@pytest.fixture
def command(language, scratch):
    module = importlib.import_module(f"support.languages.{language}")
    return [str(word) for word in module.shares_command(scratch)]


def expect_work(stacks, samples=300):
    stacks.expect_whole(samples, cut=0.01)
    stacks.expect_share(stacks.through(WORK), 0.9)


@languages(*LANGUAGES)
def test_under_another_account_in_a_container(command, launch, record, scratch, public):
    """The workload's files are in a root and on a file system that the host cannot see."""
    root = public / f"root-{scratch.name}"
    root.mkdir()
    script = """mount --rbind / "$0" && mount -t tmpfs none "$0$1" && mv "$1"/* "$0$1" && shift &&
                exec chroot --userspec=daemon:daemon "$0" "$@" """
    unshare = [require("unshare"), "--mount", "--pid", "--net", "--fork"]
    process = launch(*unshare, "sh", "-c", script, root, scratch, *command)
    expect_work(record(process).stacks)


@languages("python")
def test_the_whole_system(command, stackout, scratch):
    """One copy runs already, and the other starts during the recording."""
    path = scratch / "system.stackout"
    record = shlex.join(map(str, [stackout.path, "record", "--system", "-F", 1999, "-o", path]))
    script = f"""
        start() {{ {shlex.join(command)} >$1 & until grep -qs ready $1; do sleep 0.05; done; }}
        work() {{ goal=$(($(cut -d' ' -f14 /proc/$1/stat) + 50))
                  until [ $(cut -d' ' -f14 /proc/$1/stat) -ge $goal ]; do sleep 0.1; done; }}
        start early; early=$!
        {record} 2>errors & recorder=$!
        until grep -qs '{STARTED}' errors || ! kill -0 $recorder; do sleep 0.05; done
        start late; late=$!
        work $late; kill $recorder; wait $recorder; code=$?; echo $early $late; exit $code"""
    namespace = [require("unshare"), "--pid", "--fork", "--kill-child", "--mount-proc"]
    early, late = run(*namespace, "bash", "-c", script, cwd=scratch).stdout.split()[-2:]
    recording = Recording(stackout, path)
    expect_work(recording.folded("--process", early))
    recording.folded("--process", late).through(WORK).expect_whole(300, cut=0.01)


@languages("python")
def test_each_file_of_the_agent_has_names(command, launch, agent, folder):  # noqa: F811
    process = launch(*command, user="daemon")
    running = agent("-p", process.pid, "-F", 999)
    folder.wait_for_more(3)
    running.stop()
    for recording in folder.each()[:2]:
        expect_work(recording.stacks, samples=20)


@languages("python")
def test_ps_and_doctor_know_it(command, launch, stackout, language):
    key, title = LANGUAGES[language]
    process = launch(*command)
    rows = json.loads(stackout("ps", "--format", "json").stdout)["processes"]
    assert [row["runtime"] for row in rows if row["pid"] == process.pid] == [key]
    checks = stackout("doctor", "--engine", "bpf", "-p", process.pid).stdout
    assert f"{title}'s frames are walked" in checks and not re.search("^NO", checks, re.M)


@languages("python", among=["python", "php", "ruby"])
def test_the_perf_engine_gives_native_frames_and_says_why(command, launch, record, language):
    recording = record(launch(*command), engine="perf")
    [warning] = re.findall(".*cannot copy.*", recording.result.stderr)
    assert LANGUAGES[language][1] in warning and "bpf engine" in warning
    recording.stacks.expect_whole()
    assert not recording.stacks.through(WORK).total
