"""Symbol servers, played by one on loopback, and asked by the builds for both systems."""

import base64
import http.server
import socket
import threading

import pytest

from support.synthetic.made_up import Recording
from support.wine import windows_path

from .handler import QuietHandler
from .orders import NAMED, cabinet


class Handler(QuietHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, headers, body = self.server.answers.get(self.path, self.server.otherwise)
        if self.server.login not in (None, self.headers["Authorization"]):
            status, headers, body = 401, {"WWW-Authenticate": 'Basic realm="symbols"'}, b""
        self.answer(status, body, headers)


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answers, server.login = [], {}, None
        server.otherwise = (404, {}, b"no such file")
        server.url = f"http://127.0.0.1:{server.server_port}/symbols"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def path(orders):
    return f"/symbols/Orders.pdb/{orders.key}/Orders.pdb"


@pytest.fixture(params=["linux", "windows"])
def export(request, export, recording, cache):
    if request.param == "linux":
        return export
    wine, program = map(request.getfixturevalue, ["wine", "stackout_exe"])
    # Wine sets LOCALAPPDATA itself when a process starts.
    setting = f"set LOCALAPPDATA={windows_path(cache.parents[1])}&"
    return lambda *flags: wine("cmd", "/c", *setting.split(), program, "export", recording,
                               "--format", "folded", *flags)


def files_in(cache):
    return [file for file in cache.rglob("*") if file.is_file()]


def test_only_on_request_and_then_from_the_cache(export, server, orders, path, folder, cache,
                                                 monkeypatch):
    server.answers[path] = (200, {}, orders.pdb.read_bytes())
    monkeypatch.setenv("_NT_SYMBOL_PATH", f"srv*{folder}*{server.url}/")
    assert "serve" not in export("--symbols", folder, "--debuginfod").stdout
    assert not server.requests
    assert export("--symbol-server", "env").stdout == NAMED
    assert files_in(cache) == [cache / "Orders.pdb" / orders.key / "Orders.pdb"]
    assert export("--symbols", folder).stdout == NAMED
    assert server.requests.count(path) == 1


def test_redirect_to_a_compressed_file_behind_a_password(export, server, orders, path):
    server.login = "Basic " + base64.b64encode(b"ann:s@cret").decode()
    server.answers[path[:-1] + "_"] = (302, {"Location": "/blob?id=1"}, b"moved")
    server.answers["/blob?id=1"] = (200, {}, cabinet(orders.pdb.read_bytes()))
    result = export("--symbol-server", server.url.replace("//", "//ann:s%40cret@"))
    assert result.stdout == NAMED


def test_what_is_wrong_is_not_kept(export, server, orders, other, path, cache):
    whole = orders.pdb.read_bytes()
    for answer, message in [
        ((200, {}, other.pdb.read_bytes()), f"{other.key}, not {orders.key}"),
        ((200, {}, b"<html>Sign in</html>"), f"ignoring http://127.0.0.1:{server.server_port}"),
        ((200, {"Content-Length": len(whole) + 1}, whole), "giving up"),
        ((200, {"Content-Length": 5 << 30}, b""), "over the limit of 4 GB"),
        ((302, {"Location": path}, b""), "giving up"),
        ((302, {"Location": f"file://{orders.pdb}"}, b""), "giving up"),
    ]:
        server.answers[path] = answer
        result = export("--symbol-server", server.url)
        assert message in result.stderr and "serve" not in result.stdout, answer[:2]
        assert not files_in(cache)


def test_a_failing_server_is_given_up_once(export, server, orders, recording):
    made = Recording()
    for number in range(5):
        made.add(orders.stack(path=f"{number}.dll", debug_path=f"{number}.pdb"))
    made.save(recording)
    server.otherwise = (503, {}, b"")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{deaf.getsockname()[1]}"
        said = export("--symbol-server", f"http://ann:secret@{dead}", "--symbol-server", server.url)
    assert len(server.requests) == 1 and said.stderr.count("giving up") == 2
    assert f"server http://{dead}: " in said.stderr and "the status 503" in said.stderr
    assert "secret" not in said.stderr


def test_a_name_cannot_alter_the_url(export, server, orders, recording):
    orders.save(recording, debug_path="../../%2e%2e#a b@é.pdb")
    name = "%252e%252e%23a%20b%40%C3%A9.pdb"
    server.answers[f"/symbols/{name}/{orders.key}/{name}"] = (200, {}, orders.pdb.read_bytes())
    assert export("--symbol-server", server.url).stdout == NAMED


def test_the_cache_is_private(stackout, server, orders, path, recording, cache):
    server.answers[path] = (200, {}, orders.pdb.read_bytes())
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    said = stackout("report", recording, "--symbol-server", server.url).stderr
    assert "other users can write to" in said and not server.requests
    cache.rmdir()
    stackout("report", recording, "--symbol-server", server.url)
    assert {entry.stat().st_mode & 0o777 for entry in [cache, *cache.rglob("*")]} == {0o700, 0o600}
