"""A table of ways to fail. Each gives the true cause, a remedy and its exit code."""

import json
import re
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
    "no engine at all": (f"{{confine}} kill {NO_KERNEL_ENGINES},ptrace {{record}} -p {{busy}}", 1,
                         "(?s)bpf: a seccomp.*perf: a seccomp.*ptrace: a seccomp", "doctor"),
    "no /proc": ("unshare -m sh -c 'mount -t tmpfs none /proc; {record} -p {busy}'", 1,
                 "/proc does not show", "mount -t proc"),
    "another namespace's /proc": ("unshare -pf {record} -- true", 1, "another PID namespace",
                                  "mount -t proc"),
    "ptrace on the system": ("unshare -pf --mount-proc {record} --engine ptrace --system", 1,
                             "every process", "name one service"),
    "too few files": ("prlimit --nofile=8 {record} --engine bpf -p {busy}", 1, "open files",
                      "ulimit -n"),
    "an idle target": ("{record} -p {idle}", 1, "it was idle", "under load"),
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


@pytest.mark.parametrize("action, calls, chosen", [
    ("refuse", "bpf", "perf"), full("refuse", NO_KERNEL_ENGINES, "ptrace"),
    full("kill", "bpf", "perf"), ("kill", NO_KERNEL_ENGINES, "ptrace")])
def test_the_fallback_says_why(build, launch, record, action, calls, chosen):
    wrap = [build("confine.c"), action, calls]
    recording = record(launch(build("service.c")), engine=None, wrap=wrap)
    recording.stacks.expect(SERVICE)
    assert recording.summary["engine"] == chosen
    for call in calls.split(","):
        assert re.search(f"using the {chosen} engine, not .*forbids the {call} ", recording.log())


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
