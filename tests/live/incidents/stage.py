"""Starts a service in a cgroup of its own, puts load on it, and asks stackout what is wrong."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

from support.cgroups import DiskCgroup, QuotaCgroup
from support.processes import wait_until
from support.programs import ROOT
from support.servers import fetch, free_port

WORKLOADS = ROOT / "tests/workloads/incidents"


class Stage:
    def __init__(self, launch, build, attach, stackout, cleanup):
        self.build, self.attach, self.stackout = build, attach, stackout
        self.launch_outside = launch
        self.cleanup = cleanup
        # On a real disk, which /tmp may not be.
        self.folder = Path(cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="stackout-test-", dir="/var/tmp")))
        self.folder.chmod(0o777)
        self.cgroup = cleanup.enter_context(QuotaCgroup())
        self.cgroup.outweigh_others()  # or the other tests would be its noisy neighbours
        self.port = free_port()
        self.server = None

    def launch(self, *command, user=None, **options):
        """Starts a process of the service."""
        as_user = ["setpriv", f"--reuid={user}"] if user else []
        return self.launch_outside(*self.cgroup.wrap(), *as_user, *command, **options)

    def serve(self, *command, **options):
        """Starts an HTTP server on `port`, and waits for its first answer."""
        self.server = self.launch(*command, ready=None, **options)
        fetch(self.port)

    def start_peer(self):
        """Gives the address of workloads/incidents/peer.py."""
        port = free_port()
        self.launch_outside(sys.executable, WORKLOADS / "peer.py", port)
        return f"http://127.0.0.1:{port}"

    def load(self, path, clients=4, pause=0.02):
        url = f"http://127.0.0.1:{self.port}{path}"
        return self.launch_outside(sys.executable, WORKLOADS / "clients.py", url, clients, pause)

    def slow_the_disk(self, reads):
        """Allows the server that many reads a second."""
        cgroup = DiskCgroup(self.folder, reads)
        self.cleanup.callback(cgroup.remove)
        members = cgroup.path / "cgroup.procs"
        # PostgreSQL's processes have sessions of their own, and exit once they miss their parent.
        self.cleanup.callback(wait_until, lambda: not members.read_text(), "the service to end")
        self.cleanup.callback(self.server.kill)
        members.write_text(str(self.server.pid))

    def wait_for_hang(self):
        """Until a request has had no answer for a second."""
        def hangs():
            with contextlib.suppress(TimeoutError):
                return not fetch(self.port, timeout=1)
            return True

        wait_until(hangs, "the service to hang")

    def record(self, *flags, seconds=2):
        """Gives the findings of one recording."""
        recorder = self.attach("-p", self.server.pid, "-d", seconds, *flags)
        recording = recorder.finish(check=False)
        print(recording.result.stdout, recording.result.stderr)
        return recording.summary["findings"]

    def record_waits(self, **options):
        return self.record("-a", "waits", **options)

    def dump(self):
        result = self.stackout("dump", "-p", self.server.pid, "--format", "json")
        return json.loads(result.stdout)["findings"]
