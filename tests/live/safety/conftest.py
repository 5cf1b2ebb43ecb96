import re
from pathlib import Path

import pytest

from support.processes import wait_until
from support.stacks import LIBRARY, MAIN, THREAD, call

# Every stack of steady.c. The signal's handler may interrupt `receive` anywhere.
SERVE = f"serve(?:;spin|;{call('epoll_wait', 'epoll_create1', 'random')})?"
RECEIVE = f"receive(?:;spin|;{call('usleep')})?(?:;[^;]*(?:restore|sigreturn)[^;]*(?:;count)?)?"
STEADY = f"{THREAD};(?:{SERVE}|{RECEIVE}|send_signals{LIBRARY})|{MAIN}{LIBRARY}"


def kernel_objects(pid):
    """The BPF maps and links that a process holds. Its programs keep the maps loaded, and are left
    out because stackout also opens those of other processes, to read their names."""
    texts = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            texts.append(path.read_text())
        except (FileNotFoundError, ProcessLookupError):
            continue
    return set(re.findall(r"^(map|link)_id:\s+(\d+)", "".join(texts), re.M))


class Steady:
    """A running steady.c."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def ask(self):
        before = self.process.outputs()[0]
        self.process.go()
        answer = wait_until(lambda: self.process.outputs()[0][len(before):], "the service's answer")
        return {key: int(value) for key, value in re.findall(r"(\w+) (\d+)", answer)}

    def expect_unharmed(self):
        __tracebackhide__ = True
        first = self.ask()
        wait_until(lambda: self.ask()["rounds"] > first["rounds"] + 5, "the service to go on")
        last = self.ask()
        assert last["interrupted"] == 0 and last["received"] == last["sent"] > 0


@pytest.fixture
def steady(build, launch):
    return lambda width=64: Steady(launch(build("steady.c", bits=width), user="daemon"))
