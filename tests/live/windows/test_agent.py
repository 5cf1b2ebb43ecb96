"""The agent as a Windows service."""

import pytest

from support.consumers.pyroscope import Pyroscope
from support.processes import unique_name, wait_until
from support.recorder import Recording
from support.synthetic.shop_trace import APP, Shop
from support.wine import windows_path


@pytest.mark.full
def test_it_is_installed_follows_a_restart_pushes_and_is_removed(
        build, install, wine, stackout, stackout_exe, ps, restart, tmp_path, cleanup):
    server = Pyroscope().start()
    cleanup.callback(server.close)
    server.answer = lambda _: len(server.tries) == 1 and (503, {"Retry-After": 3}, "busy")
    target, name = install(build("orders.c")), unique_name()
    (tmp_path / "token").write_text("secret\r\n", "utf-16")
    own = [stackout_exe, "agent", "--service-name", name]
    flags = ["--service", target, "--dir", "my profiles", "--interval", 1, "--engine", "suspend",
             "--push", server.url, "--token-file", "token", "--tenant", "a", "--install",
             "--trigger-cpu", 5, "--trigger-after", 1, "--trigger-duration", 1]
    cleanup.callback(wine, *own, "--uninstall", check=False)
    wine(*own, *flags, cwd=tmp_path)
    assert "--uninstall" in wine(*own, *flags, cwd=tmp_path, check=False).stderr

    profile = server.wait_for(2)
    assert (profile.name, profile.headers["Authorization"]) == (target, "Bearer secret")
    assert " parse " in profile.raw and server.tries[1].arrival - server.tries[0].arrival >= 3
    folder = Recording(stackout, tmp_path / "my profiles")
    detailed = Recording(stackout, folder.path / "triggered")
    wait_until(lambda: detailed.folded("--metric", "wait", check=False).total, "the trigger")
    pid = restart(target)
    wait_until(lambda: pid in folder.pids(), "the new process")

    refusal = wine(stackout_exe, "agent", "--uninstall", "--service-name", target, check=False)
    assert "it is not stackout's" in refusal.stderr
    wine(*own, "--uninstall")
    assert not ps(service=name) and not list(folder.path.glob("*.part"))
    log = (folder.path / "stackout-agent.log").read_text()
    assert "it answered 503: busy" in log and log.endswith(" stopped\n")
    on_windows = wine(stackout_exe, "export", windows_path(folder.path), "--since",
                      "2000-01-01T00:00Z", "--format", "folded").stdout
    assert on_windows.count("\n") == len(folder.stacks.stacks)


def test_a_service_that_cannot_run_is_not_left_installed(wine, stackout_exe, tmp_path):
    own = [stackout_exe, "agent", "--service-name", unique_name()]
    result = wine(*own, "--app-pool", "Shop", "--dir", windows_path(tmp_path), "--install",
                  check=False)
    assert result.returncode == 1 and "see its log" in result.stderr, result.stderr
    assert "IIS is not installed" in (tmp_path / "stackout-agent.log").read_text()
    assert wine(*own, "--uninstall", check=False).returncode == 1


@pytest.mark.full
def test_etw_across_intervals(build, launch, etw, stackout, tmp_path):
    target = launch(build("rates.c"), "idle").windows_pid
    shop = Shop(target)
    shop.write(etw.folder / "opening.etl")
    folder = Recording(stackout, tmp_path / "profiles")
    launch(etw.program, "agent", "-p", target, "--dir", windows_path(folder.path), "--interval", 1,
           env=etw.env, ready="with the etw engine")
    for total in (30, 60):
        shop.records.clear()
        shop.work(APP + 0x10, count=30)
        etw.replay(shop.write)
        wait_until(lambda: len([path for path in folder.path.glob("*.stackout") if
                                Recording(stackout, path).folded(check=False).total]) >= total / 30,
                   "a file with the samples")
    assert folder.summary["samples"] == 60
