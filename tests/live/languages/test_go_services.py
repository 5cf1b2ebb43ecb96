"""Real services in Go under load: Debian's stripped etcd and Prometheus, and a server of ours."""

import json
import urllib.parse
import urllib.request

import pytest

from support import require, run
from support.languages.go import service_command
from support.processes import wait_until
from support.servers import free_port

pytestmark = pytest.mark.full

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def answers(url, body=None):
    try:
        return DIRECT.open(url, body and json.dumps(body).encode(), timeout=30).status == 200
    except OSError:
        return False


@pytest.fixture
def load(launch, scratch):
    def load(url, body=None, connections=4):
        script = scratch / "request.lua"
        script.write_text(f'wrk.method = "POST"\nwrk.body = [[{json.dumps(body)}]]' if body else "")
        launch(require("wrk"), "-t1", f"-c{connections}", "-d300", "-s", script, url, ready=None)

    return load


def stripped(name):
    assert ".symtab" not in run(require("readelf"), "-S", require(name)).stdout
    return require(name)


def expect_exact(recording):
    recording.stacks.expect_whole(samples=1000, cut=0.002)
    # Only the few C functions of cgo have no names.
    unnamed = recording.stacks.through(r"(?:etcd|prometheus|service)\+0x\w+")
    assert not unnamed.matching(r"runtime\.goexit;(?!.*runtime\.asmcgocall).*").total, unnamed


def hottest(recording):
    return recording.report("--view", "bottom-up")["rows"][0]["function"]


@pytest.fixture
def etcd(launch, scratch):
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    server = launch(stripped("etcd"), "--data-dir", scratch / "data",
                    "--listen-client-urls", client, "--advertise-client-urls", client,
                    "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
                    "--initial-cluster", f"default={peer}", ready=None)
    wait_until(lambda: answers(f"{client}/v3/kv/put", {"key": "a2V5"}), "etcd to answer")
    return server, client


def test_etcd_under_writes(etcd, load, profile):
    server, url = etcd
    load(f"{url}/v3/kv/put", {"key": "a2V5", "value": "dmFsdWU="}, connections=16)
    recording = profile(server, seconds=1.5)
    expect_exact(recording)
    saving = recording.stacks.through(r".*/wal\.\(\*WAL\)\.Save")
    assert 0 < saving.through(r".*\(\*raftNode\)\.start\.func1").total == saving.total


def test_etcd_hashing_passwords(etcd, load, profile):
    server, url = etcd
    user = {"name": "alice", "password": "secret"}
    assert answers(f"{url}/v3/auth/user/add", user)
    load(f"{url}/v3/auth/user/changepw", user)
    recording = profile(server, seconds=1)
    expect_exact(recording)
    assert hottest(recording) == "golang.org/x/crypto/blowfish.encryptBlock"


def test_prometheus_matching_labels(launch, scratch, load, profile):
    address = f"127.0.0.1:{free_port()}"
    (scratch / "config").write_text("")
    server = launch(stripped("prometheus"), "--config.file", scratch / "config",
                    "--storage.tsdb.path", scratch / "data", "--web.listen-address", address,
                    ready=None)
    wait_until(lambda: answers(f"http://{address}/-/ready"), "Prometheus to answer")
    labelled = f'label_replace(vector(1), "text", "{"a" * 3000}", "", "")'
    query = f'label_replace({labelled}, "copy", "$1", "text", "((a?)?(a?)?){{40}}(.*.*)*b")'
    load(f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}")
    recording = profile(server, seconds=1.5)
    expect_exact(recording)
    assert hottest(recording) == "github.com/grafana/regexp.(*machine).add"
    matching = recording.stacks.through(r".*/regexp\.\(\*machine\)\.add")
    matching.expect_share(matching.through(r".*/promql\.funcLabelReplace"), 0.999)


def test_our_server(launch, scratch, load, profile):
    port = free_port()
    server = launch(*service_command(scratch, port))
    load(f"http://127.0.0.1:{port}/")
    recording = profile(server, seconds=1)
    expect_exact(recording)
    assert hottest(recording) == "main.planted"
    planted = recording.stacks.matching(r".*main\.planted")
    planted.expect(
        r"runtime\.goexit;net/http\.\(\*conn\)\.serve;net/http\.serverHandler\.ServeHTTP;"
        r"net/http\.HandlerFunc\.ServeHTTP;main\.main\.func1;(?:main\.descend;){34}main\.planted")
