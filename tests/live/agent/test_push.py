"""Pushing to a stand-in for Pyroscope."""

import base64
import email.utils
import threading
import time

import pytest

from support import full, require, run
from support.chains import SERVICE
from support.consumers.pyroscope import HOST, Pyroscope, failure
from support.processes import wait_until


@pytest.fixture
def server():
    server = Pyroscope()
    yield server
    server.close()


@pytest.fixture
def push(agent, service, server):
    return lambda *flags: agent("-p", service.pid, "-F", 499, "--push", server.url, *flags)


def expect_each_once(server, folder):
    """With all of its samples."""
    profiles = sorted(server.profiles, key=lambda profile: profile.began)
    counts = [recording.count_samples() for recording in folder.each()]
    assert [sum(profile.counts) for profile in profiles] == list(filter(None, counts)) != []
    assert len({profile.began for profile in profiles}) == len(profiles)


def test_a_profile(push, server, folder):
    server.start()
    running = push("--label", "zone=eu west&é=1", "--tenant", "team-a")
    profile = server.wait_for(2)
    running.stop()
    assert (profile.name, profile.labels) == ("service", {"host": HOST, "zone": "eu west&é=1"})
    assert profile.end - profile.start == 1
    assert profile.headers["X-Scope-OrgID"] == "team-a" and not profile.headers["Authorization"]
    assert " parse " in profile.raw and "process:[service]" in profile.raw
    assert "thread:" not in profile.raw
    expect_each_once(server, folder)


def test_without_the_flag_it_has_no_way_to_send(agent, service, folder):
    running = agent("-p", service.pid)
    folder.wait_for_more(1)
    assert "libcurl" not in open(f"/proc/{running.pid}/maps").read()
    assert "socket" not in run("ls", "-l", f"/proc/{running.pid}/fd").stdout


@pytest.mark.parametrize("kills", [0, full(3)])
def test_an_outage(push, server, folder, kills):
    running = push()
    folder.wait_for_more(3)
    assert running.outputs()[1].count("profiles wait in the folder") == 1
    if kills:
        running.kill()
    server.start()
    for _ in range(kills):
        # The server takes one profile, and the kill comes when it has refused the next. A kill
        # between its answer and the marker on disk would repeat a profile.
        goal = len(server.profiles) + 1
        server.answer = lambda _, goal=goal: len(server.profiles) >= goal and (503, {}, "")
        running = push().expect("it answered 503")
        running.kill()
        assert len(server.profiles) == goal
    if kills:
        server.answer = lambda _: None
        running = push()
    waiting = len(list(folder.path.glob(".agent/*.sent"))) + 3
    wait_until(lambda: len(list(folder.path.glob(".agent/*.sent"))) >= waiting, "the backlog")
    running.stop()
    expect_each_once(server, folder)


def test_nothing_from_before_the_flag_is_sent(agent, push, service, server, folder):
    server.start()
    running = agent("-p", service.pid, "-F", 499)
    service.work(0.1)
    running.stop()
    earlier = len(folder.files())
    running = push()
    server.wait_for(1)
    assert "--backfill" in running.stop()
    assert len(server.tries) <= len(folder.files()) - earlier
    assert len(list(folder.path.glob(".agent/*.local"))) == earlier


def test_a_long_interval_is_split(agent, service, server):
    agent("-p", service.pid, "--push", server.url, interval="1h", ready="a file every 600 s")


@pytest.mark.full
def test_a_gateway_that_fails_again_and_again_sets_nothing_aside(push, server, folder):
    running = push()
    folder.wait_for_more(1)
    running.stop()
    restart = time.time()

    def old_tries():
        return sum(request.start < restart - 1 for request in server.tries)

    server.start().answer = lambda request: request.start < restart - 1 and (502, {}, "")
    running = push()
    wait_until(lambda: old_tries() >= 8 * len(
        {request.start for request in server.tries if request.start < restart - 1} or [0]), "tries")
    running.stop()
    assert not list(folder.path.glob(".agent/*.rejected"))


@pytest.mark.full
@pytest.mark.parametrize("refusal, state", [
    (failure("resource_exhausted", "push rate limit (4.0 MiB) exceeded"), "unsent"),
    ((500, {}, ""), "rejected")], ids=["rate limit", "failure"])
def test_a_backlog_that_is_refused_delays_no_current_profile(push, server, folder, refusal, state):
    running = push()
    folder.wait_for_more(1)
    running.stop()
    stem, restart = folder.files()[0].stem, time.time()
    server.start().answer = lambda request: request.start < restart - 1 and refusal
    running = push()
    wait_until(lambda: sum(request.start < restart - 1 for request in server.tries) >= 5 and
               (folder.path / ".agent" / f"{stem}.{state}").exists(), "five refusals")
    server.wait_for(len(server.profiles) + 2)
    running.stop()
    assert len(list(folder.path.glob(".agent/*.unsent"))) <= 2
    starts = [profile.start for profile in server.profiles if profile.start > restart + 1]
    assert starts == sorted(starts)


@pytest.mark.full
@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after(push, server, form):
    def answer(_):
        date = email.utils.formatdate(time.time() + 4, usegmt=True)
        if len(server.tries) == 1:
            return 429, {"Retry-After": "2" if form == "seconds" else date}, ""

    server.start().answer = answer
    push()
    assert server.wait_for(1).arrival - server.tries[0].arrival >= 2
    wait_until(lambda: server.tries[0].body in [one.body for one in server.profiles], "the first")


@pytest.mark.full
@pytest.mark.parametrize("status, text", [
    (500, ""), (401, ""), (404, ""), (307, ""), (422, '{"message":"failed unavailable: x"}'),
    (422, '{"message":"failed resource_exhausted: push rate limit"}')])
def test_what_is_not_the_profiles_fault_is_tried_again(push, server, folder, status, text):
    server.start().answer = lambda _: len(server.tries) < 4 and (status, {"Location": "/a"}, text)
    running = push()
    server.wait_for(3)
    assert f"it answered {status}" in running.stop()
    expect_each_once(server, folder)
    first, second, third, fourth = (request.arrival for request in server.tries[:4])
    assert second - first >= 0.25 and third - second >= 0.5 and fourth - third >= 1


@pytest.mark.parametrize("status", [400, full(413), full(422)])
def test_a_rejected_profile_is_set_aside(push, server, folder, status):
    text = "too \x1b[1mlarge: invalid_argument: samples"
    server.start().answer = lambda _: len(server.tries) == 1 and (status, {}, text)
    running = push()
    server.wait_for(1)
    assert r"too \x1b[1mlarge" in running.stop()
    running = push()
    server.wait_for(len(server.profiles) + 1)
    running.stop()
    assert len(server.tries) == len(server.profiles) + 1
    [marker] = folder.path.glob(".agent/*.rejected")
    began = time.strftime("%Y%m%dT%H%M%S", time.gmtime(server.tries[0].start))
    assert marker.stem.startswith(began) and f"{status}: too" in marker.read_text()


@pytest.mark.full
def test_a_server_that_hangs_delays_neither_sampling_nor_the_end(push, server, folder, cleanup):
    cleanup.callback((release := threading.Event()).set)
    server.start().answer = lambda _: release.wait(600) and (503, {}, "")
    running = push()
    folder.wait_for_more(5)
    running.stop()
    release.set()
    assert len(server.tries) == 1 and folder.summary["lost_samples"] == 0
    for recording in folder.each()[:5]:
        recording.stacks.expect(SERVICE, samples=20)


@pytest.mark.full
def test_a_slow_answer_is_waited_for(push, server, folder):
    server.start().answer = lambda _: len(server.tries) == 1 and time.sleep(40)
    running = push()
    server.wait_for(2)
    running.stop()
    assert len({request.began for request in server.tries}) == len(server.tries)


@pytest.mark.full
def test_a_large_one_goes_in_pieces_that_are_not_repeated(agent, build, launch, server, folder):
    workload = launch(build("unique_stacks.c"))
    flags = ["-p", workload.pid, "--push", server.url, "--backfill"]
    running = agent("-p", workload.pid, "-F", 9999, interval=60)
    workload.work(4)
    running.stop()
    workload.suspend()
    server.start().answer = lambda _: server.profiles and (503, {}, "")
    running = agent(*flags)
    running.expect("503").kill()
    server.answer = lambda _: None
    agent(*flags)
    first = folder.each()[0]
    wait_until((folder.path / ".agent" / f"{first.path.stem}.sent").exists, "all the pieces")
    assert len({profile.began for profile in server.profiles}) == len(server.profiles) > 1
    assert sum(sum(profile.counts) for profile in server.profiles) == first.summary["samples"]


@pytest.mark.full
@pytest.mark.parametrize("encoding, end", [
    ("utf-8", "\n"), ("utf-8-sig", ""), ("utf-16", " \r\n")])
def test_secrets_come_from_files(push, server, tmp_path, encoding, end):
    server.start()
    (secret := tmp_path / "secret").write_text(f"pä:ss{end}", encoding)
    running = push("--user", "me", "--password-file", secret)
    expected = f"Basic {base64.b64encode('me:pä:ss'.encode()).decode()}"
    assert server.wait_for(1).headers["Authorization"] == expected
    assert "pä" not in running.stop()
    secret.write_text(f"old{end}", encoding)
    push("--token-file", secret)
    assert server.wait_for(len(server.profiles) + 1).headers["Authorization"] == "Bearer old"
    (fresh := tmp_path / "fresh").write_text("new")
    fresh.replace(secret)
    assert server.wait_for(len(server.profiles) + 2).headers["Authorization"] == "Bearer new"


@pytest.mark.full
def test_tls(agent, service, push, server, folder, tmp_path):
    pem = tmp_path / "server.pem"
    run(require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
        "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem)
    server.start(pem)
    push().expect("certificate").stop()
    assert not server.tries
    running = push("--ca-file", pem)
    server.wait_for(1)
    running.stop()
    running = agent("-p", service.pid, "--push", server.url, "--ca-file", "-", ready=None)
    running.popen.stdin.write(pem.read_bytes())
    running.popen.stdin.close()
    server.wait_for(len(server.profiles) + 2)
    running.stop()
    expect_each_once(server, folder)
