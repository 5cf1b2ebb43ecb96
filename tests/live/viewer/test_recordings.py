"""The page of real recordings, and the command under other accounts."""

import os
import shutil

import pytest

from live.calls.conftest import counting
from support import full, run
from support.page import agreement
from support.processes import wait_until
from support.synthetic import made_up


@pytest.mark.parametrize("mode", [full("lock"), "convoy", full("fsync")])
def test_the_waits_of_a_real_process(view, record_waits, disk, mode):
    page = view(record_waits(mode, disk / "log").path)
    agreement.waits(page)
    agreement.threads(page)
    if mode == "fsync":
        agreement.io(page)
    else:
        assert "refill_cache" in agreement.locks(page)["cache_lock"]
    agreement.stacks(page, metric="off-cpu", frames="user-plus-one")


def test_the_calls_of_a_real_process(view, build, attach):
    program = build("counted.cpp", "-g", "-ldl")
    flags = counting("known::*", "jumper", "landing")
    page = view(attach(*flags, "-F", 9999, "--", program, "at-once").finish().path)
    agreement.calls(page)
    agreement.stacks(page)
    agreement.lines(page)


def test_it_opens_on_a_desktop_but_never_as_root(stackout, scratch):
    opener, opened = scratch / "xdg-open", scratch / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" >> {opened}\n')
    opener.chmod(0o755)
    program = shutil.copy(stackout.path, scratch)
    recording = made_up.shop().save(scratch / "shop.stackout")

    def view(name, *flags, display=":9", user="nobody"):
        env = os.environ | {"PATH": str(scratch), "DISPLAY": display, "WAYLAND_DISPLAY": ""}
        return run(program, "view", recording, "-o", scratch / name, *flags, env=env,
                   user=user).stderr

    assert "should not run as root" in view("a.html", user="root")
    assert "no desktop" in view("b.html", display="")
    view("c.html", "--no-open")
    view("d.desktop")
    view("e.html")
    wait_until(lambda: opened.exists() and opened.read_text(), "the browser")
    assert opened.read_text() == f"{scratch}/e.html\n"
