"""Each refusal gives the cause, what Windows said, and a remedy."""

import json

import pytest

DENIED = "(error 5)"


@pytest.fixture
def refuse(wine, stackout_exe, tmp_path):
    """Gives the lines of the error of `stackout.exe record`, which must leave no file."""

    def refuse(*arguments, wrap=(), code=1):
        path = tmp_path / "refused.stackout"
        result = wine(*wrap, stackout_exe, "record", "-o", path, "-d", 1, *arguments, check=False)
        assert (result.returncode, result.stdout) == (code, ""), result.stderr
        assert not path.exists()
        return result.stderr.splitlines()

    return refuse


def test_a_process_that_denies_access(actions, launch, refuse):
    pid = launch(actions, "shield").windows_pid
    for target in (["-p", pid], ["--process", "actions"]):
        cause, step, remedy = refuse(*target)
        assert f"actions.exe (pid {pid}): even an administrator is refused" in cause
        assert DENIED in step and "access list" in remedy


def test_without_elevation(actions, launch, refuse):
    pid = launch(actions, "shield").windows_pid
    cause, step, remedy = refuse("-p", pid, wrap=[actions, "limited"])
    assert "not elevated" in cause and DENIED in step and "Run as administrator" in remedy


def test_a_worker_that_cannot_be_read_is_not_taken_for_an_idle_pool(build, launch, refuse, iis):
    iis('<add name="Shop" />')
    launch(build("actions.c", name="w3wp.exe", flags=("-municode",)), "shield", "-ap", "Shop")
    cause, step, _ = refuse("--app-pool", "Shop")
    assert "cannot attach to w3wp.exe" in cause and DENIED in step


@pytest.mark.parametrize(
    "facts, cause, remedy",
    [
        ("protected elevated", "it is a protected process", "--engine etw"),
        ("protected", "it is a protected process", "as administrator"),
        ("system", r"it runs as NT AUTHORITY\SYSTEM and you are SHOP\alice", "as administrator"),
        ("elevated", "lacks the right to debug programs", "SeDebugPrivilege"),
    ],
)
def test_what_wine_cannot_stage(wine, windows_tool, facts, cause, remedy):
    lines = wine(windows_tool("explain_refusal"), *facts.split()).stdout.splitlines()
    assert cause in lines[0] and DENIED in lines[1] and remedy in lines[2]


@pytest.mark.parametrize("start, state", [("demand", "stopped"), ("disabled", "disabled")])
def test_a_service_that_does_not_run(build, install, refuse, start, state):
    name = install(build("orders.c"), "start=", start, start=False)
    lines = refuse("--service", name)
    assert lines[0] == f"stackout: cannot attach to service {name}: it is {state}"
    assert lines[-1] == f"  start it with: net start {name}"
    assert ("sc.exe config" in lines[-2]) == (state == "disabled")


@pytest.mark.parametrize(
    "encoding, declared",
    [("utf-8", "UTF-8"), ("utf-8-sig", "UTF-8"), ("utf-16", "UTF-16"), ("utf-16", "UTF-8")],
)
def test_an_unknown_pool(iis, refuse, encoding, declared):
    """A real file takes the parser many reads. Only the children of the list are pools."""
    schedule = "<recycling><add name='Süß €' value='03:00:00'/></recycling><!-- -->\n" * 2000
    iis(f"<add name='Shop'>{schedule}</add> <!-- <add name='Old'/> -->"
        "<add autoStart='1' name='B&#252;ro'/>", encoding, declared)
    cause, known, _ = refuse("--app-pool", "Old")
    assert "there is no such pool" in cause and known.endswith("lists Shop, Büro")


@pytest.mark.parametrize(
    "pools, doctype, fault",
    [
        ("<add name='Shop'></remove>", "", "line 3 is not well-formed XML"),
        ("<add name='&a;'/>", "<!DOCTYPE configuration [<!ENTITY a 'Shop'>]>", "it has a DTD"),
        ("<add name='Shop'/>", "<!DOCTYPE configuration SYSTEM 'pools.dtd'>", "it has a DTD"),
    ],
    ids=["malformed", "entity", "external"],
)
def test_a_configuration_that_is_not_read(iis, refuse, pools, doctype, fault):
    iis(pools, doctype=doctype)
    cause, step, _ = refuse("--app-pool", "Shop")
    assert "IIS's pools cannot be read" in cause and fault in step


@pytest.mark.parametrize(
    "target, cause, step",
    [
        (["-p", 999996], "there is no such process", "(error 87)"),
        (["--process", "absent"], "there is no such process", "no running program has that name"),
        (["--service", "absent"], "there is no such service", "(error 1060)"),
        (["--service", "MountMgr"], "it is a driver", "has no process"),
        (["--app-pool", "Shop"], "IIS is not installed", "applicationHost.config"),
        (["--", "absent"], "there is no such program", "on the PATH"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_target_that_is_not_there(refuse, target, cause, step):
    lines = refuse(*target)
    assert len(lines) == 3 and cause in lines[0] and step in lines[1]


def test_a_cgroup(refuse):
    assert "--app-pool" in refuse("--cgroup", "a", code=2)[1]


def test_the_doctor(wine, stackout_exe, actions, launch):
    pid = launch(actions, "shield").windows_pid
    result = wine(stackout_exe, "doctor", "-p", pid, "--format", "json", check=False)
    checks = {row["subject"]: row for row in json.loads(result.stdout)["checks"]}
    assert result.returncode == 1 and {"privileges", "hypervisor", "suspend"} <= checks.keys()
    assert checks["etw"]["verdict"] == checks["target"]["verdict"] == "problem"
    assert "access list" in checks["target"]["remedy"]
