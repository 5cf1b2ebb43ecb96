"""A table of ways to fail. Each gives the true cause, a remedy and its exit code."""

import json
import re
import resource
import shlex
import shutil

import pytest

from offline.safety.test_failures import expect_failure
from support import full, require, run
from support.chains import SERVICE
from support.processes import status, unique_name, wait_until

NOBODY = "setpriv --reuid nobody --regid nogroup --clear-groups"
NO_CAPABILITIES = "setpriv --bounding-set=-all"
NO_KERNEL_ENGINES = "bpf,perf_event_open"

# The command, its exit code, the cause and the remedy.
WAYS = {
    "a zombie": ("{record} -p {zombie}", 1, "zombie", "stackout ps"),
    "no program": ("{record} -- {text}", 1, "Permission denied", "may execute"),
    "another account": (f"{NOBODY} {{record}} -p {{busy}}", 1, "runs as daemon", "sudo"),
    "root without SYS_PTRACE": (f"{NO_CAPABILITIES} {{record}} -p {{busy}}", 1,
                                "even root is refused", "SYS_PTRACE"),
    "bpf without root": (f"{NOBODY} {{record}} --engine bpf -- true", 1, "not permitted", "sudo"),
    "bpf without capabilities": (f"{NO_CAPABILITIES} {{record}} --engine bpf -- true", 1,
                                 "not permitted", "BPF and PERFMON"),
    "bpf in a user namespace": ("unshare -r {record} --engine bpf -- true", 1, "user namespace",
                                "on the host"),
    "calls without root": (f"{NOBODY} {{record}} -a calls -- true", 1, "need root", "sudo"),
    "seccomp refuses bpf": ("{confine} refuse bpf {record} --engine bpf -p {busy}", 1,
                            "seccomp filter forbids the bpf ", "profile"),
    "seccomp kills for perf": ("{confine} kill perf_event_open {record} --engine perf -p {busy}", 1,
                               "seccomp filter forbids the perf_event_open ", "profile"),
    "seccomp forbids reading": ("{confine} refuse process_vm_readv {record} --engine ptrace -p "
                                "{busy}", 1, "forbids the process_vm_readv ", "profile"),
    "no safe engine": (f"{{confine}} kill {NO_KERNEL_ENGINES} {{record}} -p {{busy}}", 1,
                       "(?s)bpf: a seccomp.*perf: a seccomp.*ptrace: not chosen.*short counts",
                       "(?s)--cap-add.*--engine ptrace"),
    "seccomp kills for ptrace": ("{confine} kill ptrace {record} --engine ptrace -p {busy}", 1,
                                 "seccomp filter forbids the ptrace ", "profile"),
    "no /proc": ("unshare -m sh -c 'mount -t tmpfs none /proc; {record} -p {busy}'", 1,
                 "/proc does not show", "mount -t proc"),
    "another namespace's /proc": ("unshare -pf {record} -- true", 1, "another PID namespace",
                                  "mount -t proc"),
    "ptrace on the system": ("unshare -pf --mount-proc {record} --engine ptrace --system", 1,
                             "every process", "name one service"),
    "too few files": ("prlimit --nofile=8 {record} --engine bpf -p {busy}", 1, "open files",
                      "ulimit -n"),
    "an idle target": ("{record} -q -p {idle}", 1, "used no CPU time", "--view states"),
    "a stopped target": ("{record} -p {stopped}", 1, "it is stopped", "kill -CONT"),
    "a short command": ("{record} -F 1 -- true", 1, "exited before", "more work"),
    "no folder": ("{stackout} record -p {busy} -o /{unique}/out", 1, "No such file", "with -o"),
    "the file exists": ("{stackout} record -p {busy} -o {text}", 1, "already exists",
                        "--force"),
    "a read-only disk": ("unshare -m sh -c 'mount -t tmpfs -o ro none {folder}; "
                         "{record} -p {busy}'", 1, "Read-only", "with -o"),
    "a full disk": ("unshare -m sh -c 'mount -t tmpfs -o size=4k none {folder}; head -c 4096 "
                    "/dev/zero >{folder}/full; {record} -p {busy}'", 1, "No space", "free some"),
}


@pytest.fixture(scope="module")
def program(optimised, public):
    """A copy that every account can run."""
    return shutil.copy(optimised, public / "optimised")


@pytest.fixture
def fill(build, launch, program, scratch):
    """Fills in a text's fields, and starts only the processes that it names."""

    def idle():
        process = launch(build("family.c"), "exit")
        wait_until(lambda: status(process.pid)[0] == "S", "it to block")
        return process

    def stopped():
        (process := idle()).suspend()
        return process

    def zombie():
        (process := idle()).go()
        wait_until(lambda: status(process.pid)[0] == "Z", "it to exit")
        return process

    makers = {"idle": idle, "stopped": stopped, "zombie": zombie,
              "busy": lambda: launch(build("service.c"), user="daemon")}
    (text_file := scratch / "notes").write_text("neither a program nor a recording\n")
    (folder := scratch / "out").mkdir()
    folder.chmod(0o777)
    fields = {"stackout": program, "record": f"{program} record -d 0.3 -o {folder}/out",
              "unique": unique_name(), "confine": build("confine.c"), "folder": folder,
              "text": text_file}
    return lambda text: text.format(
        **fields, **{name: make().pid for name, make in makers.items() if f"{{{name}}}" in text})


@pytest.mark.parametrize("way", WAYS)
def test_a_way_to_fail(fill, way):
    command, code, cause, remedy = WAYS[way]
    expect_failure(run(*shlex.split(fill(command)), check=False), code, fill(cause), remedy)


@pytest.mark.parametrize("action", ["refuse", full("kill")])
def test_the_fallback_says_why(build, launch, record, action):
    wrap = [build("confine.c"), action, "bpf"]
    recording = record(launch(build("service.c")), engine=None, wrap=wrap)
    recording.stacks.expect(SERVICE)
    assert recording.summary["engine"] == "perf"
    assert re.search("using the perf engine, not .*forbids the bpf ", recording.log())


@pytest.mark.parametrize("action", [full("refuse"), "kill"])
def test_ptrace_serves_a_sandbox_once_it_is_named(build, launch, record, action):
    wrap = [build("confine.c"), action, NO_KERNEL_ENGINES]
    recording = record(launch(build("service.c")), engine="ptrace", wrap=wrap)
    recording.stacks.expect(SERVICE)
    assert re.search("can harm the service: .*short counts", recording.result.stderr)


@pytest.mark.parametrize("engine", ["bpf", full("perf"), full("ptrace")])
def test_few_descriptors_never_pass_for_an_exit(fill, engine):
    command = fill(f"{{record}} --force --engine {engine} -p {{busy}}")
    codes = []
    for limit in (4, 7, 9, 11, 13, 16, 20, 24, 100):
        result = run("prlimit", f"--nofile={limit}", *shlex.split(command), check=False)
        codes.append(result.returncode)
        assert "exited" not in result.stderr
        assert result.returncode == 0 or "open files" in result.stderr, result.stderr
    assert codes[0] and not codes[-1]


def test_descriptors_that_run_out_end_the_recording_with_that_cause(build, launch, attach, program):
    recorder = attach("-p", launch(build("service.c")).pid, program=program)
    recorder.wait_for_samples()
    resource.prlimit(recorder.pid, resource.RLIMIT_NOFILE, (3, 3))
    recording = recorder.finish(check=False)
    expect_failure(recording.result, 1, "for lack of file descriptors", "ulimit -n")
    assert recording.stacks.through("serve").total and not recording.summary["damage"]


def test_a_bpf_load_without_memory_says_so(fill):
    command = shlex.split(fill("{record} --force --engine bpf -p {busy}"))
    messages = [run("prlimit", f"--as={megabytes << 20}", *command, check=False).stderr
                for megabytes in range(14, 40, 3)]
    failures = [message for message in messages if "loading the BPF program" in message]
    assert failures and all("Cannot allocate memory" in message for message in failures), messages


def examine(fill, command, code=0):
    result = run(*shlex.split(fill(command)), "--format", "json", check=False)
    assert result.returncode == code, result.stdout + result.stderr
    checks = json.loads(result.stdout)["checks"]
    assert all(row["remedy"] for row in checks if row["verdict"] == "problem"), checks
    return {row["subject"]: " ".join(filter(None, list(row.values())[1:])) for row in checks}


@pytest.mark.full
def test_the_doctor_finds_a_sound_machine_and_target(fill, scratch):
    (temporary := scratch / "tmp").mkdir()
    found = examine(fill, f"env TMPDIR={temporary} {{stackout}} doctor -p {{busy}}")
    for subject in ("privileges", "bpf", "perf", "ptrace", "target", "stacks", "symbols"):
        assert found[subject].startswith("ok "), found
    assert found.keys() >= {"perf_event_paranoid", "yama", "seccomp", "lockdown", "namespaces",
                            "hypervisor", "counters", "runtime"}
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("command, code, subject, finding", [
    full(f"{{confine}} kill {NO_KERNEL_ENGINES} {{stackout}} doctor -p {{busy}}", 1, "target",
         "problem .*no safe engine"),
    (f"{NOBODY} {{stackout}} doctor --engine bpf", 1, "privileges", "problem nobody lacks BPF"),
    ("{confine} kill bpf {stackout} doctor --engine perf", 0, "seccomp", "problem.*forbids bpf a"),
    ("unshare -r {stackout} doctor --engine bpf", 1, "namespaces", "problem in a user namespace"),
    full("{stackout} doctor --engine bpf -p {idle}", 0, "target", "ok .*idle"),
    ("{stackout} doctor --engine bpf -p {zombie}", 1, "target", "problem .*zombie"),
    full(f"{NOBODY} {{stackout}} doctor --engine ptrace -p {{busy}}", 1, "target",
         "problem .*sudo"),
])
def test_the_doctor_names_what_is_in_the_way(fill, command, code, subject, finding):
    assert re.match(finding, examine(fill, command, code)[subject])


@pytest.mark.full
def test_the_doctor_names_a_module_without_symbols(build, launch, fill):
    service = launch(build("service.c", "-s"))
    found = examine(fill, f"{{stackout}} doctor --engine bpf -p {service.pid}")
    assert re.match("problem .* in service .*debug file", found["symbols"])


@pytest.mark.parametrize("capabilities, chosen", [
    ("bpf perfmon sys_ptrace", "bpf"), full("perfmon sys_ptrace", "perf"),
    full("sys_ptrace", "ptrace")])
def test_the_fewest_capabilities(build, launch, record, unprivileged, capabilities, chosen):
    listed = ",".join(f"+{name}" for name in capabilities.split())
    wrap = [require("setpriv"), *NOBODY.split()[1:], f"--inh-caps={listed}",
            f"--ambient-caps={listed}"]
    service = launch(build("service.c"), user="daemon")
    recording = record(service, engine=chosen, wrap=wrap, program=unprivileged["program"])
    recording.stacks.expect(SERVICE)
